from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct, structs

from scheduler.framework.interface import Check, fixed_check
from scheduler.model.columns import Rows, Vector
from scheduler.schedulers.volcano.cluster_info import queue_ancestors
from scheduler.schedulers.volcano.jobs import Task
from scheduler.schedulers.volcano.plugins.base import SessionPlugin
from scheduler.schedulers.volcano.plugins.nodegroup_limits import LABEL, NodeGroupAllocation, parse_limits

_STRENGTHS = ("requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution")


class _Affinity(Struct, frozen=True):
    required: Sequence[str]
    preferred: Sequence[str]
    forbidden: Sequence[str]
    avoided: Sequence[str]

    def admits(self, group: str) -> bool:
        return group in self.avoided or (group in (*self.required, *self.preferred) and group not in self.forbidden)

    def score(self, group: str, *, ordered: bool) -> float:
        if group in self.avoided:
            return -1.0
        ranks = {name: index for index, name in enumerate(self.preferred)}
        preference = 0.0
        if group in ranks:
            preference = 50.0 * (len(ranks) - ranks[group]) / len(ranks) if ordered else 50.0
        return 100.0 * (group in self.required) + preference


class NodeGroupPlugin(SessionPlugin):
    """Keeps each queue's tasks on the node groups that the queue's `affinity` names. Mirrors `nodegroup.go`."""

    @cached_property
    def _by_queue(self) -> dict[str, tuple[list[Check], Vector]]:
        return {}

    def predicate(self, task: Task) -> Sequence[Check]:
        name, state = task.job.group.queue, self.info.state
        checks, queue = self._rules(name)[0], self.info.queues.get(name)
        if not (queue and queue.node_group_limits and self.info.behaviour.node_group_limits):
            return checks
        if (limits := parse_limits(queue.node_group_limits)) is None:
            return [fixed_check("node group resource limit annotation invalid", ~state.nodes.everywhere)]
        groups, allocation = state.nodes.domains(LABEL), state.ledger(NodeGroupAllocation)
        full = [allocation.exceeds(task.pod.template, name, group, limits.get(group, {})) for group in groups.values]
        return [*checks, fixed_check("node group resource limit exceeded", ~np.array([*full, False])[groups.codes])]

    def node_order(self, task: Task, rows: Rows) -> Vector:
        return self._rules(task.job.group.queue)[1][rows]

    def _rules(self, name: str) -> tuple[list[Check], Vector]:
        if name not in self._by_queue:
            groups, arguments = self.info.state.nodes.domains(LABEL), self.option.arguments
            affinity = self._affinity_of(name)
            unset = not any(structs.astuple(affinity))
            checks = []
            if arguments.get("strict", True) or not unset:
                checks.append(fixed_check("node group label not found", groups.present))
            reason = "node group affinity not specified" if unset else "node does not satisfy the node group affinity"
            checks.append(fixed_check(reason, np.array([*map(affinity.admits, groups.values), True])[groups.codes]))
            ordered = arguments.get("enablePreferredOrder", False)
            scores = np.array([*(affinity.score(group, ordered=ordered) for group in groups.values), 0.0])
            self._by_queue[name] = checks, scores[groups.codes]
        return self._by_queue[name]

    def _affinity_of(self, name: str) -> _Affinity:
        """The queue's own affinity or, in a hierarchy, that of its nearest ancestor that has one."""
        queues = self.info.queues
        names = [name, *queue_ancestors(queues, name)] if "Hierarchy" in self.option.flags else [name]
        affinities = (queues[queue].affinity for queue in names if queue in queues)
        written: Mapping[str, Any] = next((affinity for affinity in affinities if affinity is not None), {})
        sides = (written.get(side) or {} for side in ("nodeGroupAffinity", "nodeGroupAntiAffinity"))
        return _Affinity(*(side.get(strength) or () for side in sides for strength in _STRENGTHS))
