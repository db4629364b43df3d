"""Room on nodes, and clusters as a run leaves them. Questions of capacity guess with these, then prove by a run."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import structs

from scheduler.config.setup import Setup
from scheduler.engines import scheduler_names
from scheduler.errors import InputError
from scheduler.filters.node_affinity import selected_nodes
from scheduler.filters.taints import tolerated_nodes
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Columns, Mask, Nodes
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Result
from scheduler.simulation.preparing import prepare
from scheduler.simulation.running import simulate
from scheduler.snapshot import moving
from scheduler.snapshot.admission import group_loose_pods
from scheduler.snapshot.controllers import workload_name
from scheduler.snapshot.draft import Draft, group_key
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.workloads.plans import Context

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Ground:
    """What a question of capacity is asked of. Each run is of a scenario on the snapshot, as a user's would be."""

    snapshot: Cluster
    scenario: Scenario
    cluster: Cluster
    """The snapshot with the scenario applied."""
    setup: Setup
    family: str
    served: list[str]
    seed: int
    progress: Progress | None

    @classmethod
    def of(
        cls, snapshot: Cluster, setup: Setup, scenario: Scenario | None, seed: int, progress: Progress | None
    ) -> "Ground":
        scenario = scenario or Scenario()
        if scenario.events or scenario.until is not None or scenario.trace or scenario.descheduler:
            cause = "capacity is a question about one moment, so it takes no timed events, trace or descheduler"
            raise InputError(cause, "scenario")
        cluster, config = prepare(snapshot, setup, scenario)
        return cls(snapshot, scenario, cluster, setup, config.id.name, scheduler_names(config), seed, progress)

    def extended(self, **steps: Iterable[object]) -> Scenario:
        """The scenario with more entries under these keys."""
        return structs.replace(
            self.scenario, **{key: (*getattr(self.scenario, key), *entries) for key, entries in steps.items()}
        )

    def run(self, scenario: Scenario) -> Result:
        return self._simulate(self.snapshot, scenario)

    def run_on(self, cluster: Cluster) -> Result:
        """For a step that no scenario can state."""
        return self._simulate(cluster, None)

    def with_workload(self, scenario: Scenario) -> Cluster:
        """The cluster under a scenario that extends this one by a workload, which any error is then about."""
        try:
            return prepare(self.snapshot, self.setup, scenario)[0]
        except InputError as error:
            place = error.place.removeprefix("add").removeprefix("clone").lstrip(".,: ")
            raise InputError(error.cause, "workload", place) from None

    def give_groups(self, draft: Draft, pods: Iterable[Pod]) -> None:
        """What Volcano's controller does for new pods that name no group."""
        group_loose_pods(draft, pods, Context(families=dict.fromkeys(self.served, self.family)))

    @cached_property
    def today(self) -> Result:
        return self.run(self.scenario)

    @cached_property
    def pods(self) -> dict[str, Pod]:
        return pods_of(self.cluster)

    def harm(self, result: Result, apart: Collection[str] = ()) -> str:
        """What a run costs the pods that are not `apart`, beyond what today's does. Empty if nothing.

        It counts by workload, whose pods stand in for one another.
        """
        for sentence, now, today in (
            ("{pod} would be evicted.", self._evicted(result), self._evicted(self.today)),
            ("{pod} would be left pending: {why}.", _pending(result, apart), _pending(self.today, ())),
        ):
            for workload, keys in now.items():
                if len(keys) > len(before := today.get(workload, [])):
                    pod = next((key for key in keys if key not in before), keys[0])
                    return sentence.format(pod=pod, why=result.pending.get(pod, "").rstrip("."))
        return ""

    def _evicted(self, result: Result) -> dict[str, list[str]]:
        victims = defaultdict(list)
        for eviction in result.evictions:
            pod = self.pods.get(eviction.pod)
            victims[workload_name(pod) if pod else ""].append(eviction.pod)
        return victims

    def _simulate(self, cluster: Cluster, scenario: Scenario | None) -> Result:
        return simulate(
            cluster, self.setup, scenario=scenario, seed=self.seed, progress=self.progress, diagnosed=False
        ).result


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
    """The cluster with a run's pods bound, and its victims gone or replaced."""
    draft, pods = Draft(cluster), pods_of(cluster)
    for key in {eviction.pod for eviction in result.evictions} & draft.pods.keys():
        if key in result.placements:
            draft.pods[key] = pods[key] = moving.replacement(pods[key])
        else:
            del draft.pods[key]
    for key, node in result.placements.items():
        if node and key in pods:
            draft.pods[key] = structs.replace(pods[key], node=node, phase="Running", ready=True, started=cluster.now)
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


def _pending(result: Result, apart: Collection[str]) -> dict[str, list[str]]:
    return {
        workload: [key for key in keys if key in result.pending and key not in apart]
        for workload, keys in result.workloads.items()
    }
