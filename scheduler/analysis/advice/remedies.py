"""The smallest changes that would place a pending pod or gang, each proved by a run."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from scheduler.analysis.advice.pending_workload import PendingWorkload, pending_workload
from scheduler.analysis.advice.relaxations import Relaxation, RemedyKind, relaxations
from scheduler.analysis.uncertainty import NO_ANSWER, reasons_to_withhold
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.findings.cures import with_cure
from scheduler.model.cluster import Cluster
from scheduler.model.result import Cure, Result
from scheduler.scenario.schema import Scenario
from scheduler.simulation.run import Progress, simulate

_MIN_RUNS, _MAX_RUNS = 24, 120
_PODS_IN_ALL_RUNS = 3_000_000
_MAX_NAMED = 20


class Remedy(Struct, kw_only=True):
    kind: RemedyKind
    cure: Cure
    placed: int
    """How many pods the change places, including those that were asked about."""
    displaced: int
    """How many pods that had a node are left without one, or evicted."""
    displaced_pods: list[str]
    """The first few of the displaced pods."""


class Remedies(Struct, kw_only=True):
    subject: str
    message: str
    remedies: list[Remedy]
    """Remedies that displace no pod come first, and then the less intrusive kinds."""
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
    pending = pending_workload(cluster, setup, scenario, before, subject)
    budget = min(max(_PODS_IN_ALL_RUNS // (len(cluster.pods) + 1), _MIN_RUNS), _MAX_RUNS)
    # Another pod that is held back only leaves more room, so only what affects the subject's own job counts.
    own = {subject, *(pod.key for pod in pending.relatives)}
    if doubts := reasons_to_withhold(before, about=own):
        return Remedies(subject=subject, message=NO_ANSWER, remedies=[], runs=0, withheld=doubts)
    candidates, done = list(relaxations(pending)), 0
    tried: dict[tuple[str, ...], Remedy | None] = {}
    rerun = partial(simulate, cluster, seed=seed, diagnosed=False, progress=lambda *_: report(done, len(candidates)))

    def prove(kind: RemedyKind, cure: Cure | None) -> Remedy | None:
        if cure is None or not (cure.documents or cure.scenario):
            return None
        if (key := (cure.scenario, *cure.documents.values())) not in tried:
            if len(tried) == budget:
                raise _OutOfRunsError
            cured, changes = with_cure(setup, scenario, cure)
            try:
                after = rerun(cured, scenario=changes).result
                remedy = _remedy(kind, cure, pending, after)
                reasons = reasons_to_withhold(after, about=own) if remedy else []
                doubts.extend(reasons)
                tried[key] = None if reasons else remedy
            except InputError:
                # The scheduler refuses the change, or it exceeds one of our limits.
                tried[key] = None
        return tried[key]

    found, complete = [], True
    try:
        for relaxation in candidates:
            report(done := done + 1, len(candidates))
            if (remedy := _lowest(relaxation, prove)) and remedy not in found:
                found.append(remedy)
    except _OutOfRunsError:
        complete = False
    found.sort(key=lambda remedy: remedy.displaced > 0)
    message = NO_ANSWER if doubts and not found else _message(subject, found, complete)
    if doubts and found:
        message += " Other changes are left out, since something that is not modelled could undo them."
    withheld = list(dict.fromkeys(doubts))
    return Remedies(subject=subject, message=message, remedies=found, runs=len(tried), withheld=withheld)


def _lowest(relaxation: Relaxation, prove: Callable[[RemedyKind, Cure | None], Remedy | None]) -> Remedy | None:
    """The remedy at step 0 or else, if the top step works, at the lowest step that does."""

    def at(step: int) -> Remedy | None:
        return prove(relaxation.kind, relaxation.cure(step))

    if first := at(0):
        return first
    if not at(relaxation.top):
        return None
    high = 1
    while high < relaxation.top and not at(high):
        high *= 2
    high = min(high, relaxation.top)
    return at(bisect_left(range(high), True, lo=high // 2 + 1, key=lambda step: at(step) is not None))


def _remedy(kind: RemedyKind, cure: Cure, pending: PendingWorkload, after: Result) -> Remedy | None:
    if not pending.is_placed_in(after):
        return None
    before = pending.result
    evicted = {eviction.pod for eviction in after.evictions} - {eviction.pod for eviction in before.evictions}
    displaced = sorted(evicted | {pod for pod in after.pending if before.placements.get(pod)})
    placed = sum(bool(after.placements.get(pod)) for pod in before.pending)
    return Remedy(kind=kind, cure=cure, placed=placed, displaced=len(displaced), displaced_pods=displaced[:_MAX_NAMED])


def _message(subject: str, found: list[Remedy], complete: bool) -> str:
    cut = "" if complete else " The search stopped at its limit of runs, so there may be others."
    if not found:
        return f"No single change that was tried places {subject}. More than one thing may hold it back.{cut}"
    return f"{'Each of these changes' if len(found) > 1 else 'This change'} placed {subject} in a run.{cut}"
