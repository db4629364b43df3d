"""Room on nodes, and clusters as a run leaves them. Questions of capacity guess with these, then prove by a run."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec import structs

from scheduler.config.setup import Setup
from scheduler.engines import scheduler_names
from scheduler.errors import InputError
from scheduler.filters.node_affinity import selected_nodes
from scheduler.filters.taints import tolerated_nodes
from scheduler.model.cluster import Cluster, Manifest
from scheduler.model.columns import Columns, Mask, Nodes
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Result
from scheduler.simulation.preparing import prepare
from scheduler.simulation.running import simulate
from scheduler.snapshot.admission import group_loose_pods
from scheduler.snapshot.draft import Draft, group_key
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.submitting import submit
from scheduler.snapshot.validation import within
from scheduler.snapshot.workloads.plans import Context

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Ground:
    """The cluster that a question of capacity is about, and how to run changed copies of it."""

    cluster: Cluster
    setup: Setup
    family: str
    served: list[str]
    seed: int
    progress: Progress | None

    @classmethod
    def of(
        cls, cluster: Cluster, setup: Setup, scenario: Scenario | None, seed: int, progress: Progress | None
    ) -> "Ground":
        if scenario and (scenario.events or scenario.until is not None):
            raise InputError("capacity is a question about one moment, so it takes no timed events", "scenario")
        cluster, config = prepare(cluster, setup, scenario)
        return cls(cluster, setup, config.id.name, scheduler_names(config), seed, progress)

    def run(self, cluster: Cluster, scenario: Scenario | None = None) -> Result:
        return simulate(
            cluster, self.setup, scenario=scenario, seed=self.seed, progress=self.progress, diagnosed=False
        ).result

    def with_added(self, manifests: Iterable[Manifest]) -> Cluster:
        with within("", "workload"):
            return submit(self.cluster, manifests, self.served[0], family=self.family)

    def give_groups(self, draft: Draft, pods: Iterable[Pod]) -> None:
        """What Volcano's controller does for new pods that name no group."""
        group_loose_pods(draft, pods, Context(families=dict.fromkeys(self.served, self.family)))

    @cached_property
    def today(self) -> Result:
        return self.run(self.cluster)

    def settled(self) -> "Ground":
        """With today's placements made, so that new pods cannot go first and steer the pending ones out of their way.

        A result does not say which cards, NUMA cells or volumes a pod took, so if pods take any, none is bound.
        """
        placed = {pod.template for key, pod in pods_of(self.cluster).items() if self.today.placements.get(key)}
        takes_parts = any(
            each.claims or any(name.startswith("volcano.sh/") for name in each.requests) for each in placed
        )
        if not placed or takes_parts or self.cluster.manifests.get("Numatopology"):
            return self
        return replace(self, cluster=as_left_by(self.cluster, self.today))

    def harm(self, result: Result, apart: Collection[str] = ()) -> str:
        """What a run costs the pods that are not `apart`, beyond what today's does. Empty if nothing."""
        if len(result.evictions) > len(self.today.evictions):
            return f"{result.evictions[-1].pod} would be evicted."
        if lost := _pending(result, apart) - _pending(self.today, ()):
            workload = next(iter(lost))
            pod = next(key for key in result.workloads[workload] if key in result.pending and key not in apart)
            return f"{pod} would be left pending: {result.pending[pod].rstrip('.')}."
        return ""


class Room:
    """What each node has free, as a run left it."""

    def __init__(self, cluster: Cluster, result: Result) -> None:
        self.nodes = nodes = Nodes([node for node in cluster.nodes if node.name in result.nodes])
        held = [result.nodes[name].requested for name in nodes.names]
        self.free = Columns(
            lambda name: (
                nodes.allocatable[name]
                - (np.array([each.get(name, 0) for each in held]) * (1000 if name == "cpu" else 1)).round()
            )
        )

    def open_to(self, pod: Template) -> Mask:
        """The nodes that could hold it if they were empty."""
        nodes = self.nodes
        large = np.all([nodes.allocatable[name] >= amount for name, amount in pod.demand.items()], axis=0)
        in_service = nodes.memo("in service", lambda: nodes.mask(lambda node: node.ready and not node.unschedulable))
        mask: Mask = selected_nodes(pod, nodes) & tolerated_nodes(pod, nodes) & in_service & large
        return mask


def pods_of(cluster: Cluster) -> dict[str, Pod]:
    """The unfinished ones, those that are made only once their job is admitted too."""
    unborn = (pod for group in cluster.groups for pod in group.unborn)
    return {pod.key: pod for pod in (*cluster.pods, *unborn) if not pod.finished}


def as_left_by(cluster: Cluster, result: Result) -> Cluster:
    """The cluster with a run's pods bound, and its victims gone."""
    draft, pods = Draft(cluster), pods_of(cluster)
    for key, node in result.placements.items():
        if node and key in pods:
            draft.pods[key] = structs.replace(pods[key], node=node, phase="Running", ready=True, started=cluster.now)
    for eviction in result.evictions:
        draft.pods.pop(eviction.pod, None)
    for key in {group_key(pod) for pod in draft.pods.values() if pod.node} & draft.groups.keys():
        group = draft.groups[key]
        draft.pods |= {pod.key: pod for pod in group.unborn if pod.key not in draft.pods}
        draft.groups[key] = structs.replace(group, phase="Running", unborn=())
    return draft.freeze()


def why_pending(result: Result, pod: Pod) -> str:
    """In the scheduler's words, then the sum behind them."""
    job = result.jobs.get(group_key(pod))
    return f"{result.pending.get(pod.key, '').rstrip('.')}. {job.arithmetic if job else ''}".strip()


def boundary(passes: Callable[[int], bool], low: int, high: int) -> int:
    """A number that passes while the next does not, given that `low` passes and `high` does not."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if passes(middle) else (low, middle)
    return low


def _pending(result: Result, apart: Collection[str]) -> Counter[str]:
    """By workload, whose pods stand in for one another."""
    return Counter(
        workload
        for workload, keys in result.workloads.items()
        for key in keys
        if key in result.pending and key not in apart
    )
