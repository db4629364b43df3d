"""How many more copies of a workload fit, and what runs out first."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from msgspec import Struct

from scheduler import limits
from scheduler.analysis.occupancy import Ground, Progress, Room, pods_of, why_pending
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest
from scheduler.model.pods import GROUP_ANNOTATION, Pod
from scheduler.model.result import Result
from scheduler.snapshot import cloning, moving
from scheduler.snapshot.draft import Draft, group_key
from scheduler.snapshot.scenario import Clone, Scenario
from scheduler.snapshot.workloads import makes_pods

# Labels and annotations that name a pod's gang or application, of which each copy must have its own.
APPLICATION = ("yunikorn.apache.org/app-id", "applicationId", "spark-app-selector")
_MEMBERSHIP = (GROUP_ANNOTATION, *APPLICATION)
_GROWTH, _OTHER_SEEDS = 8, 3

Workload = str | Sequence[Manifest]
"""`namespace/name` of one in the cluster, or the manifests of a new one."""


class Capacity(Struct, kw_only=True):
    schema: int = 1
    fits: int
    message: str
    """Why no more do."""
    runs_out: str
    """A resource, `queue NAME`, `nodes` if none could ever hold a pod, or empty where another rule stops it."""
    pods_per_copy: int
    depends_on_ties: bool
    """Whether, on one of a few other seeds, so many did not fit."""
    unmodelled: list[str]


class _Attempt(Struct):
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
    given = Ground.of(cluster, setup, scenario, seed, progress)
    ground = given.settled()
    add = _with_copies(ground, workload)
    one = new_pods(ground, add(1))
    fitting, failing = _search(ground, add, one)
    fits = len(fitting.copies)
    if failing is None:
        message, runs_out = f"At least so many fit: more would pass the limit of {limits.REPLICAS.most:,} pods.", ""
    else:
        message, runs_out = _why(failing, Room(ground.cluster, fitting.result), one)
    # Ties also decide where today's pending pods land, so each seed settles them anew.
    others = (replace(given, seed=seed + step).settled() for step in range(1, _OTHER_SEEDS + 1) if fits and failing)
    unlucky = sum(not _attempt(each, _with_copies(each, workload)(fits), len(one)).fits for each in others)
    if unlucky:
        message += f" It depends on how ties fall: on {unlucky} of {_OTHER_SEEDS} other seeds, {fits:,} did not fit."
    return Capacity(
        fits=fits,
        message=message,
        runs_out=runs_out,
        pods_per_copy=len(one),
        depends_on_ties=bool(unlucky),
        unmodelled=[each.feature for each in (failing or fitting).result.unmodelled],
    )


def _search(ground: Ground, add: Callable[[int], Cluster], one: list[Pod]) -> tuple[_Attempt, _Attempt | None]:
    """An attempt that fits, and that with one copy more, which does not. None if the limit on pods came first."""
    most = limits.REPLICAS.most // len(one)
    ceiling = _ceiling(Room(ground.cluster, ground.today), one)
    fitting, failing, count = _Attempt(ground.today, [], ""), None, 1
    guesses: list[int] | None = None
    while True:
        attempt = _attempt(ground, add(count), len(one))
        fitting, failing = (attempt, failing) if attempt.fits else (fitting, attempt)
        low = len(fitting.copies)
        if failing is None:
            if low == most:
                return fitting, None
            count = min(low * _GROWTH, ceiling + 1 if low <= ceiling else most, most)
            continue
        high = len(failing.copies)
        if high == low + 1:
            return fitting, failing
        # As many as first came out whole is nearly always the answer, which two more runs then prove.
        guesses = guesses or [failing.whole, failing.whole + 1]
        count = next((each for each in guesses if low < each < high), (low + high) // 2)


def _attempt(ground: Ground, changed: Cluster, size: int) -> _Attempt:
    made, result = new_pods(ground, changed), ground.run(changed)
    copies = [made[start : start + size] for start in range(0, len(made), size)]
    return _Attempt(result, copies, ground.harm(result, {pod.key for pod in made}))


def _with_copies(ground: Ground, workload: Workload) -> Callable[[int], Cluster]:
    """A function from a number to the cluster with so many more copies, which arrive after all else."""
    if isinstance(workload, str):
        return lambda count: _cloned(ground, workload, count)
    repeated = [each for each in workload if each.get("kind") == "PodGroup" or makes_pods(each)]
    shared = [each for each in workload if each not in repeated]

    def add(count: int) -> Cluster:
        # The mark goes in front, since Volcano orders a gang's pods by the number that ends their names.
        copies = (_renamed(each, f"copy{number}-") for number in range(1, count + 1) for each in repeated)
        return ground.with_added(chain(shared, copies))

    return add


def new_pods(ground: Ground, changed: Cluster) -> list[Pod]:
    """The pods that a workload adds, which must be the scheduler's to place."""
    had = pods_of(ground.cluster)
    pods = [pod for key, pod in pods_of(changed).items() if key not in had]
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


def _cloned(ground: Ground, name: str, count: int) -> Cluster:
    draft = Draft(ground.cluster)
    made = cloning.clone(draft, moving.Workloads(draft).named(name), Clone(name, count))
    ground.give_groups(draft, made)
    return draft.freeze()


def _renamed(manifest: Manifest, prefix: str) -> Manifest:
    def own(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: prefix + each if key in _MEMBERSHIP and isinstance(each, str) else own(each)
                for key, each in value.items()
            }
        return [own(each) for each in value] if isinstance(value, list) else value

    copy: Manifest = own(manifest)
    if isinstance(meta := copy.get("metadata"), dict):
        meta["name"] = f"{prefix}{meta.get('name') or meta.get('generateName', '').rstrip('-')}"
    return copy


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
