"""YuniKorn's cycle: the shim reports changes to the core, placeholders expire, and the scheduling loop runs."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf

from scheduler.framework.gang import Gang
from scheduler.framework.interface import Filter
from scheduler.framework.scheduler import NodeEvaluation, Options, Report, Scheduler
from scheduler.framework.ties import Ties
from scheduler.model.annotations import TASK_GROUP
from scheduler.model.applications import application_id, is_placeholder
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.columns import Mask
from scheduler.model.pods import Pod, Template
from scheduler.model.result import QueueReport
from scheduler.model.state import State
from scheduler.model.volume_bindings import is_provisioning
from scheduler.schedulers.yunikorn import metadata
from scheduler.schedulers.yunikorn.config import YuniKornConfig
from scheduler.schedulers.yunikorn.cycle import SchedulingLoop
from scheduler.schedulers.yunikorn.evaluation import evaluate_nodes
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.placeholders import PlaceholderManager
from scheduler.schedulers.yunikorn.plugins import plugins_of
from scheduler.schedulers.yunikorn.report import CurrentQueueReports, assumptions, build_report, with_findings
from scheduler.schedulers.yunikorn.shim import Shim


class YuniKornScheduler(Scheduler):
    def __init__(self, cluster: Cluster, config: YuniKornConfig, options: Options, state: State | None = None) -> None:
        super().__init__(state or State(cluster, sorted(cluster.nodes, key=lambda node: node.name)))
        self._unique_ids, self._filters = config.unique_ids, plugins_of(config.version)
        self._partition = PartitionContext(self.state, config, Ties((), options.seed))
        self._placeholders = PlaceholderManager(self._partition)
        restarted = self._partition.history.allocated_before is not None
        self._shim = Shim(self._partition, self._placeholders, restarted=restarted)
        self._loop = SchedulingLoop(self._partition, self._placeholders, options.tick)
        self._queue_reports = CurrentQueueReports(self._partition)
        self.events = self._partition.events

    def serves(self, pod: Pod) -> bool:
        return pod.template.scheduler == metadata.SCHEDULER

    def cycle(self, now: float) -> bool:
        self._partition.now = now
        if is_provisioning(self.state):
            self.open_cycle(now)
        evictions = len(self.state.evictions)
        self._loop.extend_backoffs()
        self._shim.catch_up()
        self._placeholders.expire()
        self._loop.run()
        self._shim.skip_own_steps()
        return len(self.state.evictions) > evictions or (bool(self.state.unbound) and is_provisioning(self.state))

    def wakes_at(self, now: float) -> float | None:
        time = min(self._loop.wakes_at(now), self._placeholders.next_deadline())
        return None if time == inf else time

    def open_cycle(self, now: float) -> None:
        self._partition.now = now
        self.state.open_cycle()

    def evaluate(self, pod: Pod, start: int | None = None, within: Mask | None = None) -> NodeEvaluation:
        return evaluate_nodes(self._partition, pod, start, within)

    def filters(self, pod: Template) -> Iterable[Filter]:
        return self._filters.values()

    def queues(self) -> dict[str, QueueReport]:
        return self._queue_reports.read()

    def job_of(self, pod: Pod) -> str:
        return f"{pod.template.namespace}/{application_id(pod, self._unique_ids)}"

    def gangs(self, pods: Iterable[Pod]) -> list[Gang]:
        members = defaultdict(list)
        for pod in pods:
            if TASK_GROUP in pod.annotations and not is_placeholder(pod):
                members[application_id(pod, self._unique_ids)].append(pod)
        return [Gang(name, own, len(own)) for name, own in members.items()]

    def unmodelled(self) -> list[Unmodelled]:
        self._shim.catch_up()
        return list(assumptions(self._partition))

    def brief_report(self) -> Report:
        self._shim.catch_up()
        return build_report(self._partition, self._placeholders)

    def report(self) -> Report:
        return with_findings(self.brief_report(), self._partition)
