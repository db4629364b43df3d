"""What a reviewer is shown beside the diff. It is worked out once, and never changes."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from console.packing import digest
from console.runs.comparison import Comparison
from scheduler.model.result import Finding

Kind = Literal[
    "error", "not modelled", "assumed", "not written", "regression", "unknown", "needs a restart", "other engine"
]
ERRORS_OF_A_CODE = 5


class Concern(Struct, frozen=True):
    """Something that the approver must acknowledge, by its id."""

    id: str
    kind: Kind
    text: str

    @classmethod
    def of(cls, kind: Kind, text: str) -> "Concern":
        return cls(digest([kind, text])[:16], kind, text)


class Dossier(Struct, kw_only=True):
    format: int = 1
    obstacles: list[str]
    """With any, the change cannot be approved."""
    concerns: list[Concern]
    comparison: Comparison | None
    """The revision's run against the live config's. None if the scheduler would refuse the live config."""

    @property
    def unknowns(self) -> list[Concern]:
        """With any, neither run can be called the better."""
        return [concern for concern in self.concerns if concern.kind == "unknown"]


def error_concerns(findings: list[Finding], live: list[Finding]) -> Iterator[Concern]:
    known = {each.message for each in live}
    counts: Counter[str] = Counter()
    for finding in findings:
        if finding.severity == "error":
            counts[finding.code] += 1
            if counts[finding.code] <= ERRORS_OF_A_CODE:
                also = " The live config has this error too." if finding.message in known else ""
                yield Concern.of("error", f"{finding.message} ({finding.code}){also}")
    for code, count in counts.items():
        if count > ERRORS_OF_A_CODE:
            yield Concern.of("error", f"The run's findings list {count - ERRORS_OF_A_CODE} more errors of {code}.")
