"""The `network-topology-aware` plugin. Mirrors `network_topology_aware.go`."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import compress, groupby
from operator import attrgetter
from typing import Any

import numpy as np

from scheduler.config.arguments import Argument, PerResource
from scheduler.config.controls import Slider
from scheduler.config.versions import Span
from scheduler.framework.interface import MAX_NODE_SCORE
from scheduler.model.columns import Mask, Rows, Vector
from scheduler.schedulers.volcano.amounts import is_resource, summed
from scheduler.schedulers.volcano.hypernodes import HyperNode, HyperNodes, summing
from scheduler.schedulers.volcano.jobs import Job, SubJob, Task, TaskStatus
from scheduler.schedulers.volcano.plugins.base import RECORDED, SOURCE, SessionInfo, SessionPlugin, VolcanoPlugin
from scheduler.schedulers.volcano.plugins.task_rows import TaskRows
from scheduler.schedulers.volcano.resolved import PluginOption

_PREFIX = "hypernode.binpack."
_HYPERNODE_FILL = Span(since=(1, 14))
_MAX_FOR_EVICTION = "hypernode.gradient.evict.max-hypernodes"
_ALLOCATED = "volcano.sh/job-allocated-hypernode"
_PLACED = range(TaskStatus.Allocated, TaskStatus.Succeeded)

Gradients = list[list[HyperNode]]
"""HyperNodes by tier, in the order in which the tiers are tried."""


class NetworkTopologyPlugin(SessionPlugin):
    """Keeps a job's tasks close in the network, and packs other tasks so that whole HyperNodes stay free."""

    def __init__(self, option: PluginOption, info: SessionInfo) -> None:
        super().__init__(option, info)
        state, arguments = info.state, option.arguments
        manifests = state.cluster.manifests.get("HyperNode", ())
        self.tree = state.nodes.memo("hypernodes", lambda: HyperNodes(manifests, state.nodes))
        self._scale: float = MAX_NODE_SCORE * arguments.get("weight", 1)
        listed = filter(None, map(str.strip, arguments.get(f"{_PREFIX}resources", "").split(",")))
        self.most_to_evict_in: int = arguments.get(_MAX_FOR_EVICTION, 8)
        self._weights = {name: arguments.get(f"{_PREFIX}resources.{name}", 1) for name in listed}
        self._weights |= {name: arguments.get(_PREFIX + name, 1) for name in ("cpu", "memory")}
        # Whether a HyperNode could hold a job is judged by the room that it had when the cycle began.
        self._future_used = {name: column.copy() for name, column in state.future_used.items()}
        self._with_room: dict[frozenset[tuple[str, float]], set[HyperNode]] = {}
        self._pending_demands: dict[SubJob, Mapping[str, float]] = {}
        self._recovered: set[Job] = set()
        self._task_rows: dict[SubJob, TaskRows] = {}

    def highest_tier(self, subject: Job | SubJob) -> int | None:
        """The highest tier that it may span, or None if it is not confined. Mirrors `adjustNetworkTopologySpec`."""
        asked = subject.group.network_topology if isinstance(subject, Job) else subject.network_topology
        if asked is None or "HyperNodeGradient" not in self.option.flags:
            return None
        if asked.get("mode") == "soft":
            of_job = None if isinstance(subject, Job) else self.highest_tier(subject.job)
            return self.tree.top.tier if of_job is None else of_job
        tier: int | None = asked.get("highestTierAllowed", self.tree.tier_names.get(asked.get("highestTierName", "")))
        return tier

    def job_gradients(self, job: Job, *, evicting: bool = False) -> Gradients:
        """The HyperNodes that the job may be tried in. Mirrors `HyperNodeGradientForJobFn`."""
        self._recover(job)
        if (highest := self.highest_tier(job)) is None:
            return [[self.tree.top]]
        need = job.group.min_resources or {}
        return self._gradients(self.tree.top, highest, job.hypernode, need, evicting)

    def sub_job_gradients(self, sub_job: SubJob, within: HyperNode, *, evicting: bool = False) -> Gradients:
        """The same for a sub-job, inside the job's HyperNode. It needs room for all its pending tasks."""
        job, highest = sub_job.job, self.highest_tier(sub_job)
        self._recover(job)
        if highest is None or not (job.policies or self.info.behaviour.searches_default_sub_job):
            return [[within]]
        if evicting or sub_job not in self._pending_demands:
            self._pending_demands[sub_job] = _demand(sub_job.pending)
        allocated, need = job.sub_job_hypernodes.get(sub_job.name, ""), self._pending_demands[sub_job]
        return self._gradients(within, highest, allocated, need, evicting)

    def with_room(self, tasks: Iterable[Task]) -> set[HyperNode]:
        """The HyperNodes whose nodes together had room for these tasks when the cycle began."""
        return self._had_room(_demand(tasks))

    def hypernode_order(self, sub_job: SubJob, hypernodes: list[HyperNode]) -> Vector:
        """Score HyperNodes by how full the sub-job would leave them."""
        if "HyperNodeOrder" not in self.option.flags:
            return np.zeros(len(hypernodes))
        return self._scale * self._fill(sub_job.demand, summing(hypernodes), len(hypernodes))

    def tie_bonus(self, sub_job: SubJob, hypernodes: list[HyperNode]) -> Vector:
        """What HyperNodes that tie for the best score get on top, for the sub-job's tasks that they hold."""
        if "HyperNodeOrder" not in self.option.flags:
            return np.zeros(len(hypernodes))
        return self._scale * summing(hypernodes)(self._share_by_node(sub_job))

    def allocated_hypernode(self, sub_job: SubJob) -> HyperNode | None:
        """The lowest HyperNode that holds the one that the sub-job was allocated to, and its placed pods."""
        tree, rows = self.tree, self._rows_of(sub_job).held()
        if not len(rows):
            return None
        allocated = tree.by_name.get(sub_job.job.sub_job_hypernodes.get(sub_job.name, ""))
        return tree.common_ancestor(allocated, tree.above_leaves(rows))

    def node_order(self, task: Task, rows: Rows) -> Vector | float:
        job = task.job
        if job.group.network_topology is not None or job.group.sub_group_policies:
            sub_job = job.sub_job_of(task)
            if sub_job.network_topology is not None:
                # Only allocate tells the plugin where the sub-job is, and best-effort tasks are backfill's.
                return 0.0 if task.best_effort else self._scale * self._closeness(sub_job, rows)
        if not self.option.arguments.get(f"{_PREFIX}normal-pod.enable", True):
            return 0.0
        fading = self.option.arguments.get(f"{_PREFIX}normal-pod.fading", 0.8)
        total, total_weight = np.zeros(len(rows)), 0.0
        for tier in range(self.tree.lowest, self.tree.top.tier + 1):
            weight = fading ** (tier - 1) if fading or tier >= 1 else 0.0
            total += weight * self._tier_fill(task, tier, rows)
            total_weight += weight
        return self._scale * total / total_weight if total_weight else 0.0

    def _tier_fill(self, task: Task, tier: int, rows: Rows) -> Vector | float:
        if not (domains := self.tree.tiers.get(tier)):
            return 1.0
        size = len(domains.values) + 1
        fills = self._fill(task.pod.template.demand, lambda column: np.bincount(domains.codes, column, size), size)
        fills[-1] = 1.0
        return fills[domains.codes[rows]]

    def _closeness(self, sub_job: SubJob, rows: Rows) -> Vector | float:
        tree, span = self.tree, self.allocated_hypernode(sub_job)
        if span is None:
            return 0.0
        leaves, closeness = tree.tiers[tree.lowest], tree.closeness(span)
        shares = np.bincount(leaves.codes, self._share_by_node(sub_job) * leaves.present, len(closeness)).astype(float)
        return _with_tie_bonus(closeness[leaves.codes[rows]], shares[leaves.codes[rows]])

    def _fill(self, demand: Mapping[str, float], total_of: Callable[[Vector], Any], size: int) -> Vector:
        state = self.info.state
        weights = {name: weight for name, weight in self._weights.items() if name in demand}
        fill, fits = np.zeros(size), np.full(size, True)
        for name, weight in weights.items():
            after, room = total_of(state.requested[name]) + demand[name], total_of(state.nodes.allocatable[name])
            fill += weight * (after / np.maximum(room, 1.0))
            fits &= after <= room
        return np.where(fits, fill / (sum(weights.values()) or 1), 0.0)

    def _gradients(
        self, within: HyperNode, highest: int, allocated: str, need: Mapping[str, float], evicting: bool
    ) -> Gradients:
        """Mirrors `hyperNodeGradientFn`. What has placed pods stays near them, and is not checked for room."""
        if allocated:
            roots = [ancestor for ancestor in self.tree.by_name[allocated].ancestors if ancestor.tier <= highest]
            if not roots or not (within in roots[-1].ancestors or roots[-1] in within.ancestors):
                return []
            found = (roots[-1] if within in roots[-1].ancestors else within).subtree
        else:
            roomy = self._holding(need, {}) if evicting else self._had_room(need)
            found = [hypernode for hypernode in within.subtree if hypernode in roomy]
        found = [hypernode for hypernode in found if hypernode.tier <= highest]
        if evicting:
            # The widest come first. The caller applies `most_to_evict_in`.
            found.reverse()
        return [list(tier) for _, tier in groupby(found, attrgetter("tier"))]

    def _had_room(self, need: Mapping[str, float]) -> set[HyperNode]:
        if (key := frozenset(need.items())) not in self._with_room:
            self._with_room[key] = self._holding(need, self._future_used)
        return self._with_room[key]

    def _holding(self, need: Mapping[str, float], used: Mapping[str, Vector]) -> set[HyperNode]:
        hypernodes, allocatable = self.tree.top.subtree, self.info.state.nodes.allocatable
        total_of, holds = summing(hypernodes), np.full(len(hypernodes), True)
        for name in filter(is_resource, need):
            holds &= need[name] <= total_of(allocatable[name] - used.get(name, 0.0))
        return set(compress(hypernodes, holds))

    def _recover(self, job: Job) -> None:
        """Forget the HyperNodes of what has no placed pods, and find those of what has.

        Mirrors `removeInvalidAllocatedHyperNode` and `recoverAllocatedHyperNode`.
        """
        if job in self._recovered:
            return
        self._recovered.add(job)
        tree, where = self.tree, self.info.state.where
        remembered, spans, found_more = job.sub_job_hypernodes, {}, False
        for sub_job in job.sub_jobs:
            rows = [where[key] for key, task in sub_job.tasks.items() if task.status in _PLACED and key in where]
            if rows and (span := tree.by_name.get(remembered.get(sub_job.name, ""))):
                spans[sub_job.name] = span
            elif rows and sub_job.network_topology is not None:
                span, found_more = tree.lowest_holding(rows), True
                if span is tree.top:
                    # The nodes may have left the HyperNode that a running scheduler remembers, and the group names.
                    span = tree.by_name.get(job.group.annotations.get(_ALLOCATED, ""), span)
                spans[sub_job.name] = span
        job.sub_job_hypernodes = {name: span.name for name, span in spans.items()}
        if found_more or not job.placed or job.hypernode not in tree.by_name:
            span = None
            for part in spans.values():
                span = tree.common_ancestor(span, part)
            job.hypernode = span.name if span else ""

    def _share_by_node(self, sub_job: SubJob) -> Vector:
        """Each node's share of the sub-job's tasks. A task that has ended still counts where it ran."""
        return np.bincount(self._rows_of(sub_job).named(), minlength=len(self.info.state.nodes)) / len(sub_job.tasks)

    def _rows_of(self, sub_job: SubJob) -> TaskRows:
        if sub_job not in self._task_rows:
            self._task_rows[sub_job] = TaskRows(self.info.state, sub_job)
        return self._task_rows[sub_job]


def _demand(tasks: Iterable[Task]) -> Mapping[str, float]:
    return summed(task.pod.template.demand for task in tasks)


def _with_tie_bonus(scores: Vector, bonus: Vector) -> Vector:
    best: Mask = scores == scores.max()
    return scores + bonus * best if best.sum() > 1 else scores


_fill_argument = partial(Argument, span=_HYPERNODE_FILL, support=SOURCE)

NETWORK_TOPOLOGY_AWARE = VolcanoPlugin(
    RECORDED,
    "Keeps a job's pods close together in the network.",
    span=Span((1, 12)),
    arguments=(
        Argument("weight", 1, support=SOURCE, low=0, slider=Slider("Network topology", 0, 100)),
        PerResource(
            "hypernode.binpack", {"cpu": 1, "memory": 1}, _HYPERNODE_FILL, Slider("Resource weight", 0, 20), SOURCE
        ),
        _fill_argument(f"{_PREFIX}normal-pod.enable", True, label="Pack other pods by HyperNode"),
        _fill_argument(f"{_PREFIX}normal-pod.fading", 0.8, low=0, label="Fading by tier"),
        Argument(_MAX_FOR_EVICTION, 8, span=Span((1, 15)), support=SOURCE, low=1, label="HyperNodes to evict in"),
    ),
    session_plugin=NetworkTopologyPlugin,
    hooks=("HyperNodeOrder", "HyperNodeGradient"),
)
