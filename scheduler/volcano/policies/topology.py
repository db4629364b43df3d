from collections import Counter
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from scheduler.model.columns import Mask, Rows, Vector
from scheduler.model.nodes import Resources
from scheduler.scorers.base import MAX_NODE_SCORE
from scheduler.volcano.amounts import is_resource
from scheduler.volcano.hypernodes import HyperNode, HyperNodes
from scheduler.volcano.jobs import Job, Task
from scheduler.volcano.policies.base import Opening, Policy
from scheduler.volcano.tiers import Plugin

_PREFIX = "hypernode.binpack."


class NetworkTopology(Policy):
    """Keep a job's pods close in the network, and pack other pods so that whole HyperNodes stay free."""

    def __init__(self, plugin: Plugin, opening: Opening) -> None:
        super().__init__(plugin, opening)
        state, arguments = opening.state, plugin.arguments
        manifests = state.cluster.manifests.get("HyperNode", ())
        self.tree = state.nodes.memo("hypernodes", lambda: HyperNodes(manifests, state.nodes))
        self._scale: float = MAX_NODE_SCORE * arguments.get("weight", 1)
        listed = filter(None, (each.strip() for each in arguments.get(f"{_PREFIX}resources", "").split(",")))
        self._weights = {name: arguments.get(f"{_PREFIX}resources.{name}", 1) for name in listed}
        self._weights |= {name: arguments.get(_PREFIX + name, 1) for name in ("cpu", "memory")}
        # Whether a HyperNode could hold a job is judged by the room that it had when the cycle began.
        self._lasting = {name: column.copy() for name, column in state.lasting.items()}

    def highest_tier(self, job: Job) -> int | None:
        """None if the job is not confined."""
        asked = job.group.network_topology
        if asked is None or "HyperNodeGradient" not in self.plugin.flags:
            return None
        if asked.get("mode") == "soft":
            return self.tree.top.tier
        tier: int | None = asked.get("highestTierAllowed", self.tree.tier_names.get(asked.get("highestTierName", "")))
        return tier

    def candidates(self, job: Job, highest: int) -> list[list[HyperNode]]:
        """Where the job may be tried, by tier from the lowest."""
        allowed = [each for each in self.tree.by_name.values() if each.tier <= highest]
        if span := self.span(job):
            roots = [each for each in span.ancestors if each.tier <= highest]
            allowed = [each for each in allowed if roots and roots[-1] in each.ancestors]
        else:
            needs = (job.group.min_resources or {}, _demand(job.pending))
            allowed = [each for each in allowed if all(self._had_room(each, need) for need in needs)]
        allowed.sort(key=lambda each: each.tier)
        return [list(tier) for _, tier in groupby(allowed, lambda each: each.tier)]

    def rate(self, job: Job, hypernodes: list[HyperNode]) -> Vector:
        """The fuller the job would leave one, the better; among the best, the more of its pods are there."""
        if "HyperNodeOrder" not in self.plugin.flags:
            return np.zeros(len(hypernodes))
        members = np.array([each.nodes for each in hypernodes], float)
        fills = self._fill(_demand(job.tasks), lambda column: members @ column, len(hypernodes))
        return self._scale * _with_tie_bonus(fills, members @ self._share_by_node(job))

    def span(self, job: Job) -> HyperNode | None:
        """The lowest HyperNode that holds the job's placed pods."""
        if not job.placed + job.pipelined:
            return None
        span = self.tree.by_name.get(job.span)
        for row in self._share_by_node(job).nonzero()[0].tolist():
            span = self.tree.common(span, self.tree.leaf(row))
        return span

    def score(self, task: Task, rows: Rows) -> Vector | float:
        if task.job.group.network_topology is not None:
            return self._scale * self._closeness(task.job, rows)
        if not self.plugin.arguments.get(f"{_PREFIX}normal-pod.enable", True):
            return 0.0
        fading = self.plugin.arguments.get(f"{_PREFIX}normal-pod.fading", 0.8)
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
        tree, span = self.tree, self.span(job)
        if span is None:
            return 0.0
        leaves, height = tree.tiers[tree.lowest], tree.top.tier - tree.lowest
        meetings = (tree.common(tree.by_name[name], span) or tree.top for name in leaves.values)
        closeness = np.array([*((tree.top.tier - each.tier) / height if height else 1.0 for each in meetings), 0.0])
        shares = np.bincount(leaves.codes, self._share_by_node(job) * leaves.present, len(closeness)).astype(float)
        return _with_tie_bonus(closeness[leaves.codes[rows]], shares[leaves.codes[rows]])

    def _fill(self, demand: Resources, total_of: Callable[[Vector], Any], size: int) -> Vector:
        state = self.opening.state
        weights = {name: weight for name, weight in self._weights.items() if name in demand}
        fill, fits = np.zeros(size), np.full(size, True)
        for name, weight in weights.items():
            after, room = total_of(state.requested[name]) + demand[name], total_of(state.nodes.allocatable[name])
            fill += weight * (after / np.maximum(room, 1.0))
            fits &= after <= room
        return np.where(fits, fill / (sum(weights.values()) or 1), 0.0)

    def _had_room(self, hypernode: HyperNode, need: Resources) -> bool:
        allocatable, members = self.opening.state.nodes.allocatable, hypernode.nodes
        return all(
            each <= (allocatable[name] - self._lasting.get(name, 0.0))[members].sum()
            for name, each in need.items()
            if is_resource(name)
        )

    def _share_by_node(self, job: Job) -> Vector:
        state = self.opening.state
        rows = [state.where[key] for key in job.tasks if key in state.where]
        return np.bincount(np.array(rows, np.intp), minlength=len(state.nodes)) / (len(job.tasks) or 1)


def _demand(tasks: Mapping[str, Task]) -> Resources:
    total: Counter[str] = Counter()
    for task in tasks.values():
        total.update(task.pod.template.demand)
    return total


def _with_tie_bonus(scores: Vector, bonus: Vector) -> Vector:
    best: Mask = scores == scores.max()
    return scores + bonus * best if best.sum() > 1 else scores
