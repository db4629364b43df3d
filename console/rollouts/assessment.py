"""What a reviewer sees beside the diff. It is computed once, when the change is prepared, and stored."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from console.runs.comparison import Comparison
from console.serialisation import digest
from scheduler.model.result import Finding

ConcernKind = Literal[
    "error", "not modelled", "assumed", "not written", "regression", "unknown", "needs a restart", "other engine"
]
MAX_ERRORS_PER_CODE = 5


class Concern(Struct, frozen=True):
    """Something that the approver must acknowledge, by its id."""

    id: str
    kind: ConcernKind
    text: str

    @classmethod
    def of(cls, kind: ConcernKind, text: str) -> "Concern":
        return cls(digest([kind, text])[:16], kind, text)


class ChangeAssessment(Struct, kw_only=True):
    format: int = 1
    obstacles: list[str]
    """A change with an obstacle cannot be approved."""
    concerns: list[Concern]
    comparison: Comparison | None
    """The revision's run against the live config's. None if the scheduler would refuse the live config."""

    @property
    def unknowns(self) -> list[Concern]:
        """If there are any, neither run can be called the better one."""
        return [concern for concern in self.concerns if concern.kind == "unknown"]


def error_concerns(findings: list[Finding], live: list[Finding]) -> Iterator[Concern]:
    known = {finding.message for finding in live}
    counts: Counter[str] = Counter()
    for finding in findings:
        if finding.severity == "error":
            counts[finding.code] += 1
            if counts[finding.code] <= MAX_ERRORS_PER_CODE:
                also = " The live config has this error too." if finding.message in known else ""
                yield Concern.of("error", f"{finding.message} ({finding.code}){also}")
    for code, count in counts.items():
        if count > MAX_ERRORS_PER_CODE:
            yield Concern.of("error", f"The run's findings list {count - MAX_ERRORS_PER_CODE} more errors of {code}.")
