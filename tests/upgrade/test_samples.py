"""What a release stored still opens, and the API still says of it all that it said."""

import pytest

from tests.support.served import Console
from tests.upgrade.sample import ENV, SAMPLES, restore

TOKENS = """
from console.clusters.connections import unseal
from console.clusters.models import Cluster
print([unseal(cluster, cluster.sealed_token).count(".") for cluster in Cluster.objects.all()])
"""


def cut_to(then, now):
    """Today's answer, without the fields that it has gained."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: cut_to(then[key], value) for key, value in now.items() if key in then}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(cut_to, then, now))
    return now


@pytest.mark.served
@pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_a_stored_database_opens_whole(sample, tmp_path):
    answers = restore(sample, tmp_path / "data")
    snapshot, revision = (
        next(answer["id"] for path, answer in answers.items() if path.startswith(noun))
        for noun in ("snapshots", "revisions")
    )

    with Console(tmp_path, env=ENV) as console:
        api = console.add_user("reader", "editor")
        today = {path: api.get(path).json() for path in answers}
        run = api.ended("runs", api.create("runs/", json={"snapshot": snapshot, "revision": revision, "seed": 1}))
        dots_in_tokens = console.manage("shell", "-v0", "-c", TOKENS)

    assert cut_to(answers, today) == answers
    assert run["state"] == "done", run["error"]
    assert dots_in_tokens.strip() == "[2]"
