"""Time division multiplexing: the nodes of a revocable zone take pods only during its window. Mirrors `tdm.go`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from scheduler.config.arguments import Arguments
from scheduler.framework.interface import MAX_NODE_SCORE, Check, fixed_check
from scheduler.model.annotations import PREEMPTABLE, REVOCABLE_ZONE
from scheduler.model.applications import GO_TRUE
from scheduler.model.cluster import PodGroup
from scheduler.model.columns import Mask, Rows, Vector
from scheduler.model.pods import Pod, group_key
from scheduler.model.state import State
from scheduler.schedulers.volcano.jobs import Job, Task, TaskStatus, is_preemptable
from scheduler.schedulers.volcano.plugins.base import RECORDED, SOURCE, SessionPlugin, VolcanoPlugin
from scheduler.schedulers.volcano.plugins.fields import Duration
from scheduler.schedulers.volcano.plugins.revocable_zones import ZONES, Window, Windows
from scheduler.schedulers.volcano.resolved import PluginOption, VolcanoConfig

EVICT_PERIOD = "tdm.evict.period"

_MIN_AVAILABLE, _MAX_UNAVAILABLE = "volcano.sh/jdb-min-available", "volcano.sh/jdb-max-unavailable"
_COUNT_OR_PERCENT = re.compile(r"([+-]?[0-9]{1,9})(%?)")


class TdmPlugin(SessionPlugin):
    def predicate(self, task: Task) -> Sequence[Check]:
        if may_be_revoked(task.pod):
            return self._closed
        return [*self._closed, fixed_check("not allow to dispatch to revocable node", ~self._open)]

    def node_order(self, task: Task, rows: Rows) -> Vector | float:
        return np.where(self._open[rows], MAX_NODE_SCORE, 0.0) if may_be_revoked(task.pod) else 0.0

    def job_key(self, job: Job) -> float:
        return _is_marked_preemptable(job.group)

    def job_pipelined(self, job: Job) -> bool:
        return job.is_pipelined

    def job_starving(self, job: Job) -> bool:
        return not _is_marked_preemptable(job.group) and bool(job.pending)

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        if task.preemptable or may_be_revoked(task.pod):
            return []
        state, taken, victims = self.info.state, Counter[Job](), []
        for victim in candidates:
            job, node = victim.job, state.nodes.list[state.where[victim.pod.key]]
            if victim.preemptable and victim.status is TaskStatus.Running and not node.labels.get(REVOCABLE_ZONE):
                taken[job] += 1
                if taken[job] <= most_victims(job.group, len(job.tasks), job.counts[TaskStatus.Running], job.finished):
                    victims.append(victim)
        return victims

    @cached_property
    def _refusals(self) -> list[str]:
        """For each value of the nodes' label, why its zone takes no pod now, if so."""
        windows = windows_of(self.option)
        zones = self.info.state.nodes.domains(REVOCABLE_ZONE).values
        return [zone and _refusal(zone, windows.get(zone), self.info.now) for zone in zones]

    @cached_property
    def _closed(self) -> list[Check]:
        codes = self.info.state.nodes.domains(REVOCABLE_ZONE).codes
        return [fixed_check(reason, codes != code) for code, reason in enumerate(self._refusals) if reason]

    @cached_property
    def _open(self) -> Mask:
        zones = self.info.state.nodes.domains(REVOCABLE_ZONE)
        is_open = [bool(zone) and not reason for zone, reason in zip(zones.values, self._refusals, strict=True)]
        return np.array([*is_open, False])[zones.codes]


def windows_of(option: PluginOption) -> Mapping[str, Window]:
    windows: Mapping[str, Window] = option.arguments[ZONES]
    return windows


def may_be_revoked(pod: Pod) -> bool:
    """Whether the pod may run in a revocable zone. Mirrors `GetPodRevocableZone`, which reads no label."""
    zone = pod.annotations.get(REVOCABLE_ZONE)
    return pod.annotations.get(PREEMPTABLE) in GO_TRUE if zone is None else zone == "*"


def revoked_pods(
    state: State, option: PluginOption, now: float, running: Callable[[Pod], bool]
) -> Iterator[tuple[Pod, str]]:
    """The pods to evict from zones whose window has closed, each with the reason. Mirrors `victimsFn`."""
    for zone, window in windows_of(option).items():
        if window.is_open(now):
            continue
        by_group = defaultdict(list)
        for node, pods in zip(state.nodes.list, state.pods_on_node, strict=True):
            for pod in filter(running, pods.values()) if node.labels.get(REVOCABLE_ZONE) == zone else ():
                if is_preemptable(pod):
                    by_group[group_key(pod)].append(pod)
        members = defaultdict(list)
        for pod in state.pods.values() if by_group else ():
            members[group_key(pod)].append(pod)
        for key in filter(state.groups.__contains__, by_group):
            own = members[key]
            most = most_victims(state.groups[key], len(own), sum(map(running, own)), sum(pod.finished for pod in own))
            yield from (
                (pod, f"tdm: the window {window.written} of zone {zone} is closed") for pod in by_group[key][:most]
            )


def most_victims(group: PodGroup, tasks: int, running: int, finished: int) -> int:
    """How many of a job's pods may be evicted at once. Mirrors `getMaxPodEvictNum`."""
    if (least := group.annotations.get(_MIN_AVAILABLE)) is not None:
        spare = running - _count(least, tasks)
        return spare if least and spare >= 0 else 1
    if most := group.annotations.get(_MAX_UNAVAILABLE):
        return max(_count(most, tasks) - (tasks - finished - running), 0)
    return 1


def _count(written: str, tasks: int) -> int:
    if not (found := _COUNT_OR_PERCENT.fullmatch(written)):
        return 0
    return -(-int(found[1]) * tasks // 100) if found[2] else int(found[1])


def _is_marked_preemptable(group: PodGroup) -> bool:
    return group.annotations.get(PREEMPTABLE, group.labels.get(PREEMPTABLE)) in GO_TRUE


def _refusal(zone: str, window: Window | None, now: float) -> str:
    if window is None:
        return f"revocable zone {zone} not support"
    if window.start > window.end:
        return f"revocable zone {window.written} format error"
    return "" if window.is_open(now) else f"current time beyond revocable zone {zone}:{window.written}"


def evicts(config: VolcanoConfig) -> bool:
    """Whether an action evicts the pods of closed zones. Before 1.12, preempt does so as shuffle does."""
    return "shuffle" in config.actions or (config.version < (1, 12) and "preempt" in config.actions)


def _check(arguments: Arguments, config: VolcanoConfig) -> None:
    option = config.plugin("tdm")
    if option and windows_of(option) and not evicts(config):
        cause = "Without the action `shuffle`, `tdm` leaves pods in a revocable zone after its window has closed."
        arguments.cursor.warn("action-missing", cause)
    if option and "NodeOrder" in option.flags and "Predicate" not in option.flags:
        arguments.reader.unmodelled.append("tdm's score without its predicate, which fails on a closed zone")


TDM = VolcanoPlugin(
    RECORDED,
    "Lends the nodes of revocable zones to preemptable pods at set times of day.",
    arguments=(
        Windows(),
        Duration(EVICT_PERIOD, "1m", support=SOURCE, label="Time between evictions", on_invalid="fatal"),
    ),
    session_plugin=TdmPlugin,
    steady=True,
    hooks=("Victim",),
    check=_check,
)
