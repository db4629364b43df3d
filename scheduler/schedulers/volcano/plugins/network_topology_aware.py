"""The `network-topology-aware` plugin. Mirrors `network_topology_aware.go`."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from scheduler.config.arguments import Argument, PerResource
from scheduler.config.controls import Slider
from scheduler.config.versions import Span
from scheduler.framework.interface import MAX_NODE_SCORE
from scheduler.model.columns import Mask, Rows, Vector
from scheduler.schedulers.volcano.amounts import is_resource, summed
from scheduler.schedulers.volcano.hypernodes import HyperNode, HyperNodes
from scheduler.schedulers.volcano.jobs import Job, Task
from scheduler.schedulers.volcano.plugins.base import RECORDED, SOURCE, SessionInfo, SessionPlugin, VolcanoPlugin
from scheduler.schedulers.volcano.plugins.fields import IgnoredArgument
from scheduler.schedulers.volcano.resolved import PluginOption

_PREFIX = "hypernode.binpack."
_HYPERNODE_FILL = Span(since=(1, 14))


class NetworkTopologyPlugin(SessionPlugin):
    """Keeps a job's tasks close in the network, and packs other tasks so that whole HyperNodes stay free."""

    def __init__(self, option: PluginOption, info: SessionInfo) -> None:
        super().__init__(option, info)
        state, arguments = info.state, option.arguments
        manifests = state.cluster.manifests.get("HyperNode", ())
        self.tree = state.nodes.memo("hypernodes", lambda: HyperNodes(manifests, state.nodes))
        self._scale: float = MAX_NODE_SCORE * arguments.get("weight", 1)
        listed = filter(None, map(str.strip, arguments.get(f"{_PREFIX}resources", "").split(",")))
        self._weights = {name: arguments.get(f"{_PREFIX}resources.{name}", 1) for name in listed}
        self._weights |= {name: arguments.get(_PREFIX + name, 1) for name in ("cpu", "memory")}
        # Whether a HyperNode could hold a job is judged by the room that it had when the cycle began.
        self._future_used = {name: column.copy() for name, column in state.future_used.items()}

    def highest_tier(self, job: Job) -> int | None:
        """The highest tier that the job may span, or None if it is not confined to a HyperNode."""
        asked = job.group.network_topology
        if asked is None or "HyperNodeGradient" not in self.option.flags:
            return None
        if asked.get("mode") == "soft":
            return self.tree.top.tier
        tier: int | None = asked.get("highestTierAllowed", self.tree.tier_names.get(asked.get("highestTierName", "")))
        return tier

    def candidates(self, job: Job, highest: int) -> list[list[HyperNode]]:
        """The HyperNodes that the job may be tried in, grouped by tier from the lowest."""
        allowed = [node for node in self.tree.by_name.values() if node.tier <= highest]
        if span := self.allocated_hypernode(job):
            roots = [ancestor for ancestor in span.ancestors if ancestor.tier <= highest]
            allowed = [node for node in allowed if roots and roots[-1] in node.ancestors]
        else:
            needs = (job.group.min_resources or {}, _demand(job.pending))
            allowed = [node for node in allowed if all(self._had_room(node, need) for need in needs)]
        allowed.sort(key=lambda node: node.tier)
        return [list(tier) for _, tier in groupby(allowed, lambda node: node.tier)]

    def hypernode_order(self, job: Job, hypernodes: list[HyperNode]) -> Vector:
        """Score HyperNodes by how full the job would leave them. Break ties by how many of its tasks are there."""
        if "HyperNodeOrder" not in self.option.flags:
            return np.zeros(len(hypernodes))
        members = np.array([hypernode.nodes for hypernode in hypernodes], float)
        fills = self._fill(_demand(job.tasks), lambda column: members @ column, len(hypernodes))
        return self._scale * _with_tie_bonus(fills, members @ self._share_by_node(job))

    def allocated_hypernode(self, job: Job) -> HyperNode | None:
        """The lowest HyperNode that holds the job's placed pods."""
        if not job.placed + job.pipelined:
            return None
        span = self.tree.by_name.get(job.hypernode)
        for row in self._share_by_node(job).nonzero()[0].tolist():
            span = self.tree.common_ancestor(span, self.tree.leaf(row))
        return span

    def node_order(self, task: Task, rows: Rows) -> Vector | float:
        if task.job.group.network_topology is not None:
            return self._scale * self._closeness(task.job, rows)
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

    def _closeness(self, job: Job, rows: Rows) -> Vector | float:
        tree, span = self.tree, self.allocated_hypernode(job)
        if span is None:
            return 0.0
        leaves, height = tree.tiers[tree.lowest], tree.top.tier - tree.lowest
        ancestors = (tree.common_ancestor(tree.by_name[name], span) or tree.top for name in leaves.values)
        closeness = np.array([*((tree.top.tier - node.tier) / height if height else 1.0 for node in ancestors), 0.0])
        shares = np.bincount(leaves.codes, self._share_by_node(job) * leaves.present, len(closeness)).astype(float)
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

    def _had_room(self, hypernode: HyperNode, need: Mapping[str, float]) -> bool:
        allocatable, members = self.info.state.nodes.allocatable, hypernode.nodes
        return all(
            amount <= (allocatable[name] - self._future_used.get(name, 0.0))[members].sum()
            for name, amount in need.items()
            if is_resource(name)
        )

    def _share_by_node(self, job: Job) -> Vector:
        state = self.info.state
        rows = [state.where[key] for key in job.tasks if key in state.where]
        return np.bincount(np.array(rows, np.intp), minlength=len(state.nodes)) / (len(job.tasks) or 1)


def _demand(tasks: Mapping[str, Task]) -> Mapping[str, float]:
    return summed(task.pod.template.demand for task in tasks.values())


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
        IgnoredArgument("hypernode.gradient.evict.max-hypernodes", Span((1, 15))),
    ),
    session_plugin=NetworkTopologyPlugin,
    hooks=("HyperNodeOrder", "HyperNodeGradient"),
)
