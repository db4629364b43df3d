"""How many more copies of a workload fit, and what runs out first."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from msgspec import Struct

from scheduler import limits
from scheduler.analysis.capacity.answers import Answer, Baseline, CitedRun, unmodelled_features, why_pending
from scheduler.analysis.capacity.pod_order import are_interchangeable
from scheduler.analysis.capacity.pools import affected_in
from scheduler.analysis.occupancy import FreeResources, unfinished_pods
from scheduler.analysis.uncertainty import NO_ANSWER
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest, object_key
from scheduler.model.pods import Pod, Template, workload_name
from scheduler.model.result import Result
from scheduler.model.scheduling_groups import gang_key
from scheduler.scenario.schema import Clone, Copies, Scenario
from scheduler.simulation.inputs import prepare
from scheduler.simulation.run import Progress
from scheduler.snapshot.notes import UNREAD
from scheduler.snapshot.submission import copies_of
from scheduler.workloads.plans import sum_resources

_GROWTH = 8
_LARGER_COUNTS_TRIED = 8
_OTHER_PREFIXES = ("a", "n", "zz")
_QUESTION = (
    "How many copies can be submitted now, beside the pods that are already pending, so that all their pods are placed "
    "and no other workload has more pods evicted or left pending than without them?"
)

Workload = str | Sequence[Manifest]
"""The `namespace/name` of a workload in the cluster, or the manifests of a new one."""


class Capacity(Answer, kw_only=True):
    """Its `message` says why no more fit, and its `runs` are those with `fits` copies and with one more."""

    fits: int | None
    """None if the answer is withheld."""
    runs_out: str
    """A resource, `queue NAME`, `ResourceQuota NAMESPACE/NAME`, `nodes` if none could ever hold a pod, or empty where
    another rule stops it."""
    pods_per_copy: int
    depends_on_ties: bool
    """Whether that many copies failed to fit in any of a few runs with other seeds and names."""


class _Attempt(Struct):
    scenario: Scenario
    result: Result
    copies: list[list[Pod]]
    harm: str

    @property
    def unplaced(self) -> list[Pod]:
        return [pod for pod in chain(*self.copies) if not self.result.placements.get(pod.key)]

    @property
    def whole(self) -> int:
        return sum(all(self.result.placements.get(pod.key) for pod in copy) for copy in self.copies)

    @property
    def fits(self) -> bool:
        return not self.harm and self.whole == len(self.copies)


def capacity(
    cluster: Cluster,
    setup: Setup,
    workload: Workload,
    *,
    scenario: Scenario | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Capacity:
    """A run with `fits` copies placed all their pods at no other pod's cost, and a run with one more did not."""
    baseline = Baseline.of(cluster, setup, scenario, seed, progress)
    add = _with_copies(baseline, workload)
    pods = new_pods(baseline, add(1))
    interchangeable = are_interchangeable(baseline, add(1), pods)
    fitting = _Attempt(baseline.scenario, baseline.today, [], "")
    fitting, first_failing = _search(baseline, add, pods, fitting, None, interchangeable=interchangeable)
    fitting, failing = _search_beyond(baseline, add, pods, fitting, first_failing)
    attempts = [fitting, failing] if failing else [fitting]
    answer = Capacity(
        question=_QUESTION,
        fits=None,
        message=NO_ANSWER,
        runs_out="",
        pods_per_copy=len(pods),
        depends_on_ties=False,
        withheld=_withheld(baseline, fitting, failing),
        unmodelled=unmodelled_features(attempt.result for attempt in attempts),
    )
    if answer.withheld:
        return answer
    answer.fits = fits = len(fitting.copies)
    answer.runs = [CitedRun.of(_title(attempt), attempt.scenario) for attempt in attempts]
    if failing is None:
        answer.message = f"At least so many fit: more would pass the limit of {limits.REPLICAS.most:,} pods."
        return answer
    answer.message, answer.runs_out = _why(failing, FreeResources(baseline.cluster, fitting.result), pods)
    if first_failing and len(first_failing.copies) < fits:
        answer.message += f" Not every smaller number fits: with {len(first_failing.copies):,}, {first_failing.harm}"
    if fits and not interchangeable and (failures := _failures_on_other_seeds(baseline, fitting)):
        answer.depends_on_ties = True
        answer.message += (
            f" It depends on how ties fall: in {failures} of {len(_OTHER_PREFIXES)} runs with other seeds and names, "
            f"{fits:,} did not fit."
        )
    return answer


def _withheld(baseline: Baseline, fitting: _Attempt, failing: _Attempt | None) -> list[str]:
    reasons = []
    for attempt in filter(None, (fitting, failing)):
        # If the copies do not all fit, holding some of them back would not make them fit.
        about = baseline.pods if attempt is failing else None
        affected = affected_in(baseline, attempt.scenario, attempt.result, about)
        reasons += affected.reasons_about(pod.key for pod in chain(*attempt.copies))
    # Harm is measured against today's run, so doubt about the copies' node pool in that run counts too.
    today, largest = affected_in(baseline, baseline.scenario, baseline.today), failing or fitting
    room = FreeResources(baseline.cluster, baseline.today)
    for template in {pod.template for pod in largest.copies[0]} if today.reasons else ():
        names = (room.nodes.names[row] for row in room.open_to(template).nonzero()[0])
        reasons += today.reasons if today.everything or any(name in today.nodes for name in names) else []
    return list(dict.fromkeys(reasons))


def _failures_on_other_seeds(baseline: Baseline, fitting: _Attempt) -> int:
    """How many runs of as many copies fail with other seeds and names, which order workloads of the same second."""
    failures, scenario = 0, fitting.scenario
    for step, prefix in enumerate(_OTHER_PREFIXES, 1):
        for copies in fitting.scenario.add_copies[len(baseline.scenario.add_copies) :]:
            scenario = baseline.extended(add=copies_of(copies.manifests, range(1, copies.count + 1), f"{prefix}-copy"))
        failures += not _attempt(replace(baseline, seed=baseline.seed + step), scenario, len(fitting.copies[0])).fits
    return failures


def _title(attempt: _Attempt) -> str:
    count = len(attempt.copies)
    return f"With {count:,} more {'copy' if count == 1 else 'copies'}"


def _search(
    baseline: Baseline,
    add: Callable[[int], Scenario],
    pods: list[Pod],
    fitting: _Attempt,
    failing: _Attempt | None,
    *,
    interchangeable: bool = False,
) -> tuple[_Attempt, _Attempt | None]:
    """An attempt that fits, and the next larger, which does not. That one is None if the pod limit came first."""
    most, room = _max_copies(baseline, pods), FreeResources(baseline.cluster, baseline.today)
    kinds = Counter(pod.template for pod in pods)
    # The most copies that free resources could hold, if each kind of pod had them to itself.
    ceiling = min(int(_slots(room, template).min(0).sum()) // needed for template, needed in kinds.items())
    guesses: list[int] | None = None
    # Of interchangeable pods, every number below one that fits does too, so the larger steps need no run.
    leap_from = ceiling // _GROWTH**2 if interchangeable else ceiling
    while True:
        low = len(fitting.copies)
        if failing is None:
            if low and low == most:
                return fitting, None
            step = ceiling + 1 if leap_from < low <= ceiling else low * _GROWTH
            count = max(min(step, ceiling + 1 if low <= ceiling else most, most), 1)
        elif (high := len(failing.copies)) == low + 1:
            return fitting, failing
        else:
            # The number of whole copies in the first failed run is nearly always the answer, which two more runs prove.
            guesses = guesses or [failing.whole, failing.whole + 1]
            count = next((guess for guess in guesses if low < guess < high), (low + high) // 2)
        attempt = _attempt(baseline, add(count), len(pods))
        fitting, failing = (attempt, failing) if attempt.fits else (fitting, attempt)


def _search_beyond(
    baseline: Baseline, add: Callable[[int], Scenario], pods: list[Pod], fitting: _Attempt, failing: _Attempt | None
) -> tuple[_Attempt, _Attempt | None]:
    """Try larger counts: a few copies may displace a job where more do not, as when more keep a rival unadmitted."""
    if failing is None or failing.unplaced:
        return fitting, failing
    free = FreeResources(baseline.cluster, baseline.today).free
    wanted = sum_resources((pod.template.demand, 1) for pod in pods)
    by_resource = (int(free[name].clip(0).sum() // amount) for name, amount in wanted.items())
    top = min(_max_copies(baseline, pods), *by_resource)
    above = None
    for count in range(top, len(failing.copies), min((len(failing.copies) - top) // _LARGER_COUNTS_TRIED, -1)):
        attempt = _attempt(baseline, add(count), len(pods))
        if attempt.fits:
            return _search(baseline, add, pods, attempt, above)
        above = attempt
    return fitting, failing


def _max_copies(baseline: Baseline, pods: list[Pod]) -> int:
    """The most copies that the limit on a scenario's pods allows."""
    return (limits.REPLICAS.most - len(baseline.pods.keys() - unfinished_pods(baseline.snapshot).keys())) // len(pods)


def _attempt(baseline: Baseline, scenario: Scenario, size: int) -> _Attempt:
    added, result = new_pods(baseline, scenario), baseline.run(scenario)
    copies = [added[start : start + size] for start in range(0, len(added), size)]
    return _Attempt(scenario, result, copies, baseline.harm(result, {pod.key for pod in added}))


def _with_copies(baseline: Baseline, workload: Workload) -> Callable[[int], Scenario]:
    """A function from a number to the scenario that adds so many copies."""
    if isinstance(workload, str) and not _added_as(baseline, workload):
        return lambda count: baseline.extended(clone=[Clone(workload, count)])
    manifests = tuple(_added_as(baseline, workload) if isinstance(workload, str) else checked_manifests(workload))
    return lambda count: baseline.extended(add_copies=[Copies(count, manifests)])


def _added_as(baseline: Baseline, name: str) -> list[Manifest]:
    """The manifests of a workload that the scenario adds. `clone` knows only those of the snapshot."""
    key, had, parts = name if "/" in name else f"default/{name}", unfinished_pods(baseline.snapshot), set()
    for pod in baseline.pods.values():
        if pod.key not in had and key in (names := {pod.key, workload_name(pod), gang_key(pod)}):
            parts |= names
    added = baseline.scenario.all_added() if parts else []
    named = [manifest for manifest in added if "name" in manifest["metadata"]]
    return [manifest for manifest in named if "/".join(object_key(manifest)[1:]) in parts]


def checked_manifests(manifests: Sequence[Manifest]) -> Sequence[Manifest]:
    """Return a workload's manifests, after checking that we can create the pods of each kind."""
    for manifest in manifests:
        if manifest.get("kind") == UNREAD and not manifest.get("spec", {}).get("scales"):
            cause = "we cannot make this kind's pods; name a running one of the snapshot, or give its pods as a Job"
            raise InputError(cause, "workload", manifest["metadata"]["name"])
        if manifest.get("kind") == "Node":
            raise InputError("a Node is no part of a workload; add it with a scenario", "workload")
    return manifests


def new_pods(baseline: Baseline, scenario: Scenario) -> list[Pod]:
    """The pods that a scenario's workload adds, which must be the scheduler's to place."""
    try:
        changed, _ = prepare(baseline.snapshot, baseline.setup, scenario)
    except InputError as error:
        # The user gave a workload, not the scenario that adds it.
        place = error.place.removeprefix("add").removeprefix("clone").lstrip(".,: ")
        raise InputError(error.cause, "workload", place) from None
    pods = [pod for key, pod in unfinished_pods(changed).items() if key not in baseline.pods]
    if not pods:
        held = [why for name, why in changed.held.items() if name not in baseline.cluster.held]
        raise InputError(held[0] if held else "it makes no pods", "workload")
    for pod in pods:
        if pod.node:
            raise InputError(f"its pods name the node {pod.node}, so no scheduler places them", "workload")
        if pod.template.scheduler not in baseline.served:
            cause = f"its pods are for {pod.template.scheduler}, and this config is for {', '.join(baseline.served)}"
            raise InputError(cause, "workload", "schedulerName")
    return pods


def _slots(room: FreeResources, pod: Template) -> Any:
    """By resource and eligible node, how many pods like this one there is room for."""
    allowed = room.open_to(pod)
    return np.array([room.free[name][allowed].clip(0) // amount for name, amount in room.demand(pod).items()])


def _why(failed: _Attempt, room: FreeResources, pods: list[Pod]) -> tuple[str, str]:
    """Why one more copy does not fit, and what runs out. `room` is what the copies that fit leave free."""
    result, unplaced = failed.result, failed.unplaced
    if refused := next((pod.key for pod in unplaced if pod.key in result.refused), None):
        policy, reason = result.refused[refused], f"{result.pending[refused]}."
        if "exceeded quota:" in reason:
            return (
                f"{policy} runs out first. Of the next copy, the API server says: {reason.partition(': ')[2]}",
                policy,
            )
        return f"The API server refuses its pods. {reason}", ""
    # The shortest message is that of the pod that failed. The gang's other pods only quote it.
    pod = min(unplaced, key=lambda pod: len(result.pending.get(pod.key, "")), default=None)
    message = f"With one more, {failed.harm}"
    if pod is not None:
        message = f"Of the next copy, the scheduler says: {why_pending(result, pod)}"
    for template, needed in Counter(pod.template for pod in pods).items():
        slots, names = _slots(room, template), list(room.demand(template))
        if not slots.size:
            return f"No node that it may use is large enough, even when empty. {message}", "nodes"
        if slots.min(0).sum() < needed:
            short = names[int((slots == slots.min(0)).sum(1).argmax())]
            return f"{'The limit on pods a node' if short == 'pods' else short} runs out first. {message}", short
    job = result.jobs.get(gang_key(pod)) if pod else None
    if job and job.limit:
        return f"The quota of queue {job.limit} runs out first. {message}", f"queue {job.limit}"
    return message, ""
