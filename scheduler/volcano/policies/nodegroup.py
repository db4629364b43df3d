from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scheduler.filters.base import Check, fixed
from scheduler.model.cluster import Queue
from scheduler.model.columns import Rows, Vector
from scheduler.volcano.jobs import Task
from scheduler.volcano.policies.base import Policy

LABEL = "volcano.sh/nodegroup-name"


@dataclass(frozen=True)
class _Affinity:
    required: Sequence[str]
    preferred: Sequence[str]
    forbidden: Sequence[str]
    avoided: Sequence[str]

    @classmethod
    def of(cls, queue: Queue) -> "_Affinity":
        return cls(
            *(
                ((queue.affinity or {}).get(side) or {}).get(f"{strength}DuringSchedulingIgnoredDuringExecution") or ()
                for side in ("nodeGroupAffinity", "nodeGroupAntiAffinity")
                for strength in ("required", "preferred")
            )
        )

    def admits(self, group: str) -> bool:
        return group in self.avoided or (group in (*self.required, *self.preferred) and group not in self.forbidden)

    def score(self, group: str, *, ordered: bool) -> float:
        if group in self.avoided:
            return -1.0
        places = {name: index for index, name in enumerate(self.preferred)}
        preference = 0.0
        if group in places:
            preference = 50.0 * (len(places) - places[group]) / len(places) if ordered else 50.0
        return 100.0 * (group in self.required) + preference


class NodeGroup(Policy):
    """Keep each queue's pods to the groups of nodes that the queue names."""

    @cached_property
    def _by_queue(self) -> dict[str, tuple[list[Check], Vector]]:
        return {}

    def checks(self, task: Task) -> Sequence[Check]:
        return self._rules(task.job.group.queue)[0]

    def score(self, task: Task, rows: Rows) -> Vector:
        return self._rules(task.job.group.queue)[1][rows]

    def _rules(self, name: str) -> tuple[list[Check], Vector]:
        if name not in self._by_queue:
            groups, arguments = self.opening.state.nodes.domains(LABEL), self.plugin.arguments
            affinity = _Affinity.of(self._source(name))
            unset = not any(vars(affinity).values())
            checks = []
            if arguments.get("strict", True) or not unset:
                checks.append(fixed("node group label not found", groups.present))
            reason = "node group affinity not specified" if unset else "node does not satisfy the node group affinity"
            checks.append(fixed(reason, np.array([*map(affinity.admits, groups.values), True])[groups.codes]))
            ordered = arguments.get("enablePreferredOrder", False)
            scores = np.array([*(affinity.score(each, ordered=ordered) for each in groups.values), 0.0])
            self._by_queue[name] = checks, scores[groups.codes]
        return self._by_queue[name]

    def _source(self, name: str) -> Queue:
        """The queue whose affinity applies: itself or, in a hierarchy, its nearest ancestor with any."""
        queues = self.opening.queues
        queue, seen = queues[name], {name}
        while "Hierarchy" in self.plugin.flags and queue.affinity is None and queue.name != "root":
            parent = queues.get(queue.parent or "root")
            if parent is None or parent.name in seen:
                break
            seen.add(parent.name)
            queue = parent
        return queue
