"""The outcome of a trial: a run with a cure against the run without it."""

from msgspec import Struct

import scheduler
from console.runs import outcomes, results
from console.runs.comparison import MOVES_KEPT, Move
from console.runs.models import Run
from console.serialisation import digest
from scheduler.model.result import Finding
from scheduler.simulation.metrics import CURE_METRICS, cure_metrics

_OTHER_ENGINE = "The two runs were made by different versions of the engine. Start the first again, then try the cure."


class Measure(Struct):
    name: str
    before: float
    after: float


class Verdict(Struct, kw_only=True):
    """One seed's runs side by side. Ties fall by chance, so a small difference may not last."""

    cured: bool | None
    """Whether the second run has fewer findings of the trial's code; None if that is not known, or it has none."""
    measures: list[Measure]
    new_findings: list[Finding]
    """Errors and warnings of a code that the first run lacks."""
    moved: int
    """Pods that changed node, were newly placed, or lost their node."""
    moves: list[Move]
    """The first 200."""
    withheld: list[str] = []
    """What could make either run wrong. If there is any, the measures prove nothing."""


def finding_id(finding: Finding) -> str:
    """Identifies a finding in a form, whatever order the page lists findings in."""
    return digest([finding.code, finding.message, finding.objects])[:16]


def verdict_of(first: Run, second: Run, code: str) -> Verdict | None:
    """None until both runs are done."""
    if not (first.is_done and second.is_done):
        return None
    runs = (first, second)
    before, after = map(measures_of, runs)
    old, new = (results.findings(run) for run in runs)
    old_codes, new_codes = ([finding.code for finding in findings] for findings in (old, new))
    moves = outcomes.moves(*map(results.outcome_of, runs))
    withheld = list({entry.feature: None for run in runs for entry in results.unmodelled(run) if entry.decisive})
    # A finding about the config alone does not depend on where the pods go, so nothing unmodelled affects it.
    is_known = not withheld or any(finding.code == code for finding in scheduler.lint_config(first.setup))
    if len({results.outcome_of(run).summary.engine for run in runs}) > 1:
        withheld, is_known = [*withheld, _OTHER_ENGINE], False
    return Verdict(
        cured=new_codes.count(code) < old_codes.count(code) if is_known and code in old_codes else None,
        withheld=withheld,
        measures=[
            Measure(name, before[name], after[name]) for name in CURE_METRICS if name in before and name in after
        ],
        new_findings=[finding for finding in new if finding.severity != "note" and finding.code not in old_codes],
        moved=len(moves),
        moves=moves[:MOVES_KEPT],
    )


def measures_of(run: Run) -> dict[str, float]:
    outcome = results.outcome_of(run)
    return cure_metrics(outcome.summary.metrics, outcomes.placements(outcome), results.nodes(run), results.events(run))
