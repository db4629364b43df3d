"""How many more copies of a workload fit, and what runs out first."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from msgspec import Struct

from scheduler import limits
from scheduler.analysis.answers import NO_ANSWER, Answer, CitedRun, features_of
from scheduler.analysis.occupancy import Ground, Progress, Room, pods_of, why_pending
from scheduler.analysis.pools import affected_in
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest
from scheduler.model.pods import Pod
from scheduler.model.result import Result
from scheduler.snapshot.controllers import workload_name
from scheduler.snapshot.draft import group_key, object_key
from scheduler.snapshot.kinds import UNREAD
from scheduler.snapshot.scenario import Clone, Copies, Scenario
from scheduler.snapshot.submitting import copies_of

_GROWTH = 8
_PROBES = 8
_OTHER_MARKS = ("a", "n", "zz")
_QUESTION = (
    "How many copies can be submitted now, beside the pods that are already pending, so that all their pods are placed "
    "and no other workload has more pods evicted or left pending than without them?"
)

Workload = str | Sequence[Manifest]
"""`namespace/name` of one in the cluster, or the manifests of a new one."""


class Capacity(Answer, kw_only=True):
    """Its `message` says why no more fit, and its `runs` are those with `fits` copies and with one more."""

    fits: int | None
    """None if it is withheld."""
    runs_out: str
    """A resource, `queue NAME`, `nodes` if none could ever hold a pod, or empty where another rule stops it."""
    pods_per_copy: int
    depends_on_ties: bool
    """Whether, in one of a few runs with other seeds and names, so many did not fit."""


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
    ground = Ground.of(cluster, setup, scenario, seed, progress)
    add = _with_copies(ground, workload)
    one = new_pods(ground, add(1))
    fitting, first_failing = _search(ground, add, one, _Attempt(ground.scenario, ground.today, [], ""))
    fitting, failing = _search_beyond(ground, add, one, fitting, first_failing)
    attempts = [fitting, failing] if failing else [fitting]
    answer = Capacity(
        question=_QUESTION,
        fits=None,
        message=NO_ANSWER,
        runs_out="",
        pods_per_copy=len(one),
        depends_on_ties=False,
        withheld=_withheld(ground, fitting, failing),
        unmodelled=features_of(attempt.result for attempt in attempts),
    )
    if answer.withheld:
        return answer
    answer.fits = fits = len(fitting.copies)
    answer.runs = [CitedRun.of(_title(attempt), attempt.scenario) for attempt in attempts]
    if failing is None:
        answer.message = f"At least so many fit: more would pass the limit of {limits.REPLICAS.most:,} pods."
        return answer
    answer.message, answer.runs_out = _why(failing, Room(ground.cluster, fitting.result), one)
    if first_failing and len(first_failing.copies) < fits:
        answer.message += f" Not every smaller number fits: with {len(first_failing.copies):,}, {first_failing.harm}"
    if fits and (unlucky := _unlucky(ground, fitting)):
        answer.depends_on_ties = True
        answer.message += (
            f" It depends on how ties fall: in {unlucky} of {len(_OTHER_MARKS)} runs with other seeds and names, "
            f"{fits:,} did not fit."
        )
    return answer


def _withheld(ground: Ground, fitting: _Attempt, failing: _Attempt | None) -> list[str]:
    reasons = []
    for attempt in filter(None, (fitting, failing)):
        # Copies that do not all fit would not if some were held back, either.
        affected = affected_in(ground, attempt.scenario, attempt.result, ground.pods if attempt is failing else None)
        reasons += affected.reasons_about(pod.key for pod in chain(*attempt.copies))
    # Harm is measured against today's run, which counts too if the copies' pool is the one in doubt there.
    today, largest = affected_in(ground, ground.scenario, ground.today), failing or fitting
    room = Room(ground.cluster, ground.today)
    for pod in _one_of_each(largest.copies[0]) if today.reasons else ():
        names = (room.nodes.names[row] for row in room.open_to(pod.template).nonzero()[0])
        reasons += today.reasons if today.everything or any(name in today.nodes for name in names) else []
    return list(dict.fromkeys(reasons))


def _unlucky(ground: Ground, fitting: _Attempt) -> int:
    """How many other runs of so many copies fail. Among workloads of one second, names and uids break ties too."""
    failures, scenario = 0, fitting.scenario
    for step, mark in enumerate(_OTHER_MARKS, 1):
        for copies in fitting.scenario.add_copies[len(ground.scenario.add_copies) :]:
            scenario = ground.extended(add=copies_of(copies.manifests, range(1, copies.count + 1), f"{mark}-copy"))
        failures += not _attempt(replace(ground, seed=ground.seed + step), scenario, len(fitting.copies[0])).fits
    return failures


def _title(attempt: _Attempt) -> str:
    count = len(attempt.copies)
    return f"With {count:,} more {'copy' if count == 1 else 'copies'}"


def _search(
    ground: Ground, add: Callable[[int], Scenario], one: list[Pod], fitting: _Attempt, failing: _Attempt | None = None
) -> tuple[_Attempt, _Attempt | None]:
    """An attempt that fits, and that with one copy more, which does not. None if the limit on pods came first."""
    most, ceiling = _most(ground, one), _ceiling(Room(ground.cluster, ground.today), one)
    guesses: list[int] | None = None
    while True:
        low = len(fitting.copies)
        if failing is None:
            if low and low == most:
                return fitting, None
            count = max(min(low * _GROWTH, ceiling + 1 if low <= ceiling else most, most), 1)
        elif (high := len(failing.copies)) == low + 1:
            return fitting, failing
        else:
            # As many as first came out whole is nearly always the answer, which two more runs then prove.
            guesses = guesses or [failing.whole, failing.whole + 1]
            count = next((guess for guess in guesses if low < guess < high), (low + high) // 2)
        attempt = _attempt(ground, add(count), len(one))
        fitting, failing = (attempt, failing) if attempt.fits else (fitting, attempt)


def _search_beyond(
    ground: Ground, add: Callable[[int], Scenario], one: list[Pod], fitting: _Attempt, failing: _Attempt | None
) -> tuple[_Attempt, _Attempt | None]:
    """A few copies may cost another job its place where more do not, as when they also keep a larger one unadmitted."""
    if failing is None or failing.unplaced:
        return fitting, failing
    free, wanted = Room(ground.cluster, ground.today).free, Counter[str]()
    for pod in one:
        wanted.update(pod.template.demand)
    top = min(_most(ground, one), *(int(free[name].clip(0).sum() // amount) for name, amount in wanted.items()))
    above = None
    for count in range(top, len(failing.copies), min((len(failing.copies) - top) // _PROBES, -1)):
        attempt = _attempt(ground, add(count), len(one))
        if attempt.fits:
            return _search(ground, add, one, attempt, above)
        above = attempt
    return fitting, failing


def _most(ground: Ground, one: list[Pod]) -> int:
    """The copies that the limit on a scenario's pods allows."""
    return (limits.REPLICAS.most - len(ground.pods.keys() - pods_of(ground.snapshot).keys())) // len(one)


def _attempt(ground: Ground, scenario: Scenario, size: int) -> _Attempt:
    made, result = new_pods(ground, scenario), ground.run(scenario)
    copies = [made[start : start + size] for start in range(0, len(made), size)]
    return _Attempt(scenario, result, copies, ground.harm(result, {pod.key for pod in made}))


def _with_copies(ground: Ground, workload: Workload) -> Callable[[int], Scenario]:
    """A function from a number to the scenario that adds so many copies."""
    if isinstance(workload, str) and not _added_as(ground, workload):
        return lambda count: ground.extended(clone=[Clone(workload, count)])
    manifests = tuple(_added_as(ground, workload) if isinstance(workload, str) else checked(workload))
    return lambda count: ground.extended(add_copies=[Copies(count, manifests)])


def _added_as(ground: Ground, name: str) -> list[Manifest]:
    """The manifests of a workload that the scenario adds. `clone` knows only those of the snapshot."""
    key, had, parts = name if "/" in name else f"default/{name}", pods_of(ground.snapshot), set()
    for pod in ground.pods.values():
        if pod.key not in had and key in (names := {pod.key, workload_name(pod), group_key(pod)}):
            parts |= names
    added = ground.scenario.all_added() if parts else []
    named = [manifest for manifest in added if "name" in manifest["metadata"]]
    return [manifest for manifest in named if "/".join(object_key(manifest)[1:]) in parts]


def checked(manifests: Sequence[Manifest]) -> Sequence[Manifest]:
    """Those of a workload, which must all be of kinds whose pods can be made."""
    for manifest in manifests:
        if manifest.get("kind") == UNREAD and not manifest.get("spec", {}).get("scales"):
            cause = "we cannot make this kind's pods; name a running one of the snapshot, or give its pods as a Job"
            raise InputError(cause, "workload", manifest["metadata"]["name"])
        if manifest.get("kind") == "Node":
            raise InputError("a Node is no part of a workload; add it with a scenario", "workload")
    return manifests


def new_pods(ground: Ground, scenario: Scenario) -> list[Pod]:
    """The pods that a scenario's workload adds, which must be the scheduler's to place."""
    changed = ground.with_workload(scenario)
    pods = [pod for key, pod in pods_of(changed).items() if key not in ground.pods]
    if not pods:
        held = [why for name, why in changed.held.items() if name not in ground.cluster.held]
        raise InputError(held[0] if held else "it makes no pods", "workload")
    for pod in pods:
        if pod.node:
            raise InputError(f"its pods name the node {pod.node}, so no scheduler places them", "workload")
        if pod.template.scheduler not in ground.served:
            cause = f"its pods are for {pod.template.scheduler}, and this config is for {', '.join(ground.served)}"
            raise InputError(cause, "workload", "schedulerName")
    return pods


def _ceiling(room: Room, pods: list[Pod]) -> int:
    """The most copies that free resources could hold, if each kind of pod had them to itself."""
    kinds = Counter(pod.template for pod in pods)
    return min(int(_slots(room, pod).min(0).sum()) // kinds[pod.template] for pod in _one_of_each(pods))


def _slots(room: Room, pod: Pod) -> Any:
    """By resource and by node that is open to it: how many such pods there is room for."""
    allowed = room.open_to(pod.template)
    return np.array([room.free[name][allowed].clip(0) // amount for name, amount in pod.template.demand.items()])


def _one_of_each(pods: list[Pod]) -> list[Pod]:
    return list({pod.template: pod for pod in pods}.values())


def _why(failed: _Attempt, room: Room, one: list[Pod]) -> tuple[str, str]:
    """A sentence, and what runs out. `room` is what the copies that fit leave."""
    result, unplaced = failed.result, failed.unplaced
    # A gang's other pods only point at the one that failed.
    pod = min(unplaced, key=lambda each: len(result.pending.get(each.key, "")), default=None)
    words = (
        f"With one more, {failed.harm}"
        if pod is None
        else f"Of the next copy, the scheduler says: {why_pending(result, pod)}"
    )
    kinds = Counter(each.template for each in one)
    for each in _one_of_each(one):
        slots, names = _slots(room, each), list(each.template.demand)
        if not slots.size:
            return f"No node that it may use is large enough, even when empty. {words}", "nodes"
        if slots.min(0).sum() < kinds[each.template]:
            short = names[int((slots == slots.min(0)).sum(1).argmax())]
            return f"{'The limit on pods a node' if short == 'pods' else short} runs out first. {words}", short
    job = result.jobs.get(group_key(pod)) if pod else None
    if job and job.limit:
        return f"The quota of queue {job.limit} runs out first. {words}", f"queue {job.limit}"
    return words, ""
