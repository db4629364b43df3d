"""Commented-out secrets whose lines are not told by their indentation."""

import pytest

from console.scenarios.comment_redaction import redact_comments


@pytest.mark.parametrize(
    "comment",
    [
        pytest.param('# args: ["--token",\n# "hunter2"]\n', id="list-goes-on-unindented"),
        pytest.param('# command: [\n# "sh", "hunter2"\n# ]\n', id="list-opens-alone"),
        pytest.param("#data:\n# pw: hunter2\n", id="one-space-of-indentation"),
    ],
)
def test_the_whole_value_is_masked_and_the_next_remark_stays(comment):
    redacted = redact_comments(f"{comment}#Why we do this\nafresh: all\n")

    assert "hunter2" not in redacted
    assert redacted.endswith("\n#Why we do this\nafresh: all\n")
    assert redact_comments(redacted) == redacted
