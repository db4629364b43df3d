"""kube-scheduler's main loop: it takes a pod, or a PodGroup, from the queue and runs its scheduling cycle."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from scheduler.config.resolved import Version
from scheduler.framework.accounting import as_counted
from scheduler.framework.gang import Gang
from scheduler.framework.interface import Filter, Scorer
from scheduler.framework.scheduler import NodeEvaluation, Options, Report, Scheduler
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Mask
from scheduler.model.interning import with_changes
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod, Template
from scheduler.model.scheduling_groups import scheduling_group_key
from scheduler.model.state import State
from scheduler.model.volume_bindings import is_provisioning
from scheduler.schedulers.kube import caveats, messages
from scheduler.schedulers.kube.config import KubeConfig
from scheduler.schedulers.kube.group_cycle import GroupCycle
from scheduler.schedulers.kube.pod_cycle import PodCycle
from scheduler.schedulers.kube.pod_groups import PodGroups


class KubeScheduler(Scheduler):
    def __init__(self, cluster: Cluster, config: KubeConfig, options: Options, state: State | None = None) -> None:
        see = partial(_as_seen, config.version)
        super().__init__(state or State(cluster, _interleave_zones(cluster.nodes), see))
        self._config, self._options = config, options
        self._groups = PodGroups(self.state, config)
        self._cycle = PodCycle(self.state, config, options, self._groups)
        self._group_cycle = GroupCycle(self._cycle, self._groups)

    def serves(self, pod: Pod) -> bool:
        return pod.template.scheduler in self._config.profiles

    def cycle(self, now: float) -> bool:
        if is_provisioning(self.state):
            self.open_cycle(now)
        cycle, queue = self._cycle, self._cycle.queue
        queue.handle_events()
        cycle.open(now)
        # Victims must be dealt with before the next decision, so an eviction ends the cycle.
        while not self.state.evicted and (pod := queue.pop()):
            self._options.tick()
            if pod.template.scheduling_group and self._group_of(pod):
                self._group_cycle.schedule(pod)
            else:
                cycle.schedule(pod)
        queue.skip_own_steps()
        return bool(self.state.evicted) or queue.retry()

    def open_cycle(self, now: float) -> None:
        self.state.open_cycle()

    def evaluate(self, pod: Pod, start: int | None = None, within: Mask | None = None) -> NodeEvaluation:
        return self._cycle.algorithm.evaluate(pod, start, within)

    def filters(self, pod: Template) -> Iterable[Filter] | None:
        profile = self._config.profiles.get(pod.scheduler)
        return profile.filters.values() if profile else None

    def scorers(self, pod: Template) -> Mapping[str, Scorer]:
        return self._config.profiles[pod.scheduler].scorers

    def job_of(self, pod: Pod) -> str:
        return (pod.template.scheduling_group and self._group_of(pod)) or pod.workload

    def gangs(self, pods: Iterable[Pod]) -> list[Gang]:
        return self._groups.gangs(pods) if self._has_groups else []

    def brief_report(self) -> Report:
        pending = {
            key: self._cycle.messages.get(key, messages.GATED)
            for key, pod in self.state.unbound.items()
            if self.serves(pod) and not pod.template.terminating
        }
        return Report(pending=pending, jobs=self._groups.reports() if self._has_groups else {})

    def report(self) -> Report:
        algorithm = self._cycle.algorithm
        listed = {name for profile in self._config.profiles.values() for name in profile.scorers}
        active = {name for ranker in algorithm.rankers.values() for name in ranker.active()}
        return replace(
            self.brief_report(),
            idle_scorers=sorted(listed - active),
            unmodelled=[*algorithm.sampler.unmodelled(), *caveats.unmodelled(self.state, self._config, self._groups)],
        )

    @property
    def _has_groups(self) -> bool:
        return self._config.groups.enabled and bool(self.state.cluster.scheduling_groups)

    def _group_of(self, pod: Pod) -> str:
        """The key of the group that the pod is scheduled with. Empty if it is scheduled alone."""
        key = scheduling_group_key(pod.template)
        return key if self._config.groups.enabled and not self._groups.is_unknown(key) else ""


def _as_seen(version: Version, pod: Template) -> Template:
    if pod.status_totals and version >= (1, 36):
        totals = pod.status_totals.by_sum if version >= (1, 37) else pod.status_totals.by_container
        return with_changes(pod, {"totals": totals})
    return as_counted(pod, pod_level=version >= (1, 34), resizing=version >= (1, 33))


def _interleave_zones(nodes: Sequence[Node]) -> list[Node]:
    """The order in which nodes are searched: one of each zone in turn, as upstream's `nodeTree.list` gives them."""
    zones = defaultdict(list)
    for node in nodes:
        zones[node.zone].append(node)
    return [node for turn in zip_longest(*zones.values()) for node in turn if node]
