"""The smallest changes that would place a pending pod or gang, each proved by a run."""

from bisect import bisect_left
from collections.abc import Callable

from msgspec import Struct

from scheduler.analysis.answers import NO_ANSWER
from scheduler.analysis.loosening import Kind, Ladder, ladders
from scheduler.analysis.plight import Plight, plight_of
from scheduler.analysis.withholding import reasons_to_withhold
from scheduler.config.setup import Setup
from scheduler.diagnosis.cures import with_cure
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.result import Cure, Result
from scheduler.simulation.running import Progress, simulate
from scheduler.snapshot.scenario import Scenario

_FEWEST_RUNS, _MOST_RUNS = 24, 120
_PODS_IN_ALL_RUNS = 3_000_000
_NAMED = 20


class Remedy(Struct, kw_only=True):
    kind: Kind
    cure: Cure
    placed: int
    """How many pods gain a node by it, those asked about among them."""
    displaced: int
    """How many pods that had a node are left without one, or evicted."""
    displaced_pods: list[str]
    """The first few."""


class Remedies(Struct, kw_only=True):
    subject: str
    message: str
    remedies: list[Remedy]
    """Those that displace no pod come first, and then the lesser kinds of change."""
    runs: int
    withheld: list[str] = []
    """What is not modelled, and could decide whether a change places it. No change that rests on it is offered."""


class _OutOfRunsError(Exception):
    pass


def remedies(
    cluster: Cluster,
    setup: Setup,
    subject: str,
    *,
    scenario: Scenario | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Remedies:
    """`subject` is a pending pod or a job that has not started, as `namespace/name`."""
    report = progress or (lambda done, total: None)
    before = simulate(cluster, setup, scenario=scenario, seed=seed, progress=lambda *_: report(0, 0)).result
    plight = plight_of(cluster, setup, scenario, before, subject)
    budget = min(max(_PODS_IN_ALL_RUNS // (len(cluster.pods) + 1), _FEWEST_RUNS), _MOST_RUNS)
    # A pod that is held back leaves the subject more room, so only what touches the subject's own job counts.
    own = {subject, *(pod.key for pod in plight.relatives)}
    if doubts := reasons_to_withhold(before, about=own):
        return Remedies(subject=subject, message=NO_ANSWER, remedies=[], runs=0, withheld=doubts)
    candidates, done = list(ladders(plight)), 0
    tried: dict[tuple[str, ...], Remedy | None] = {}

    def prove(kind: Kind, cure: Cure | None) -> Remedy | None:
        if cure is None or not (cure.documents or cure.scenario):
            return None
        if (key := (cure.scenario, *cure.documents.values())) not in tried:
            if len(tried) == budget:
                raise _OutOfRunsError
            cured, changes = with_cure(setup, scenario, cure)
            try:
                run = simulate(
                    cluster,
                    cured,
                    scenario=changes,
                    seed=seed,
                    diagnosed=False,
                    progress=lambda *_: report(done, len(candidates)),
                )
                remedy = _remedy(kind, cure, plight, run.result)
                reasons = reasons_to_withhold(run.result, about=own) if remedy else []
                doubts.extend(reasons)
                tried[key] = None if reasons else remedy
            except InputError:
                # The scheduler refuses the change, or it is past a limit of ours.
                tried[key] = None
        return tried[key]

    found, whole = [], True
    try:
        for ladder in candidates:
            report(done := done + 1, len(candidates))
            if (remedy := _lowest(ladder, prove)) and remedy not in found:
                found.append(remedy)
    except _OutOfRunsError:
        whole = False
    found.sort(key=lambda each: each.displaced > 0)
    message = NO_ANSWER if doubts and not found else _message(subject, found, whole)
    if doubts and found:
        message += " Other changes are left out, since something that is not modelled could undo them."
    withheld = list(dict.fromkeys(doubts))
    return Remedies(subject=subject, message=message, remedies=found, runs=len(tried), withheld=withheld)


def _lowest(ladder: Ladder, prove: Callable[[Kind, Cure | None], Remedy | None]) -> Remedy | None:
    """The first rung, or else the lowest that works, if the last does."""

    def at(rung: int) -> Remedy | None:
        return prove(ladder.kind, ladder.cure(rung))

    if first := at(0):
        return first
    if not at(ladder.top):
        return None
    high = 1
    while high < ladder.top and not at(high):
        high *= 2
    high = min(high, ladder.top)
    return at(bisect_left(range(high), True, lo=high // 2 + 1, key=lambda rung: at(rung) is not None))


def _remedy(kind: Kind, cure: Cure, plight: Plight, after: Result) -> Remedy | None:
    if not plight.is_over(after):
        return None
    before = plight.result
    evicted = {each.pod for each in after.evictions} - {each.pod for each in before.evictions}
    displaced = sorted(evicted | {pod for pod in after.pending if before.placements.get(pod)})
    placed = sum(bool(after.placements.get(pod)) for pod in before.pending)
    return Remedy(kind=kind, cure=cure, placed=placed, displaced=len(displaced), displaced_pods=displaced[:_NAMED])


def _message(subject: str, found: list[Remedy], whole: bool) -> str:
    cut = "" if whole else " The search stopped at its limit of runs, so there may be others."
    if not found:
        return f"No single change that was tried places {subject}. More than one thing may hold it back.{cut}"
    return f"{'Each of these changes' if len(found) > 1 else 'This change'} placed {subject} in a run.{cut}"
