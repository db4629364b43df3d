"""How many pods' outcomes could turn on a few pods that something not modelled touches."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from scheduler.model.columns import Vector
from scheduler.model.pods import Pod
from scheduler.model.state import State
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.workloads.plans import TASK_GROUP


class Stakes:
    def __init__(self, state: State, pods: Sequence[Pod]) -> None:
        """`pods` are those that the run had to place."""
        self._state, self._to_place = state, pods
        self._sums: dict[str, Vector] = {}

    def of(self, keys: Collection[str]) -> int | None:
        """These pods, and the most that could take or lose their room, each counted as the run's largest gang.

        None if there is no such bound: no pod is named, one is not the run's to place, or some pod is evicted.
        """
        if not keys or self._state.evictions or any(key not in self._pods for key in keys):
            return None
        room: Counter[str] = Counter()
        for key in keys:
            room.update(self._pods[key].template.requests)
        others = max((self._how_many_fit(name, amount) for name, amount in room.items()), default=0)
        # Room that adds to what a node had free can let in one pod that is larger than it.
        return min(len(self._pods), (2 * len(keys) + others) * self._largest_gang)

    @cached_property
    def _pods(self) -> dict[str, Pod]:
        return {pod.key: pod for pod in self._to_place}

    def _how_many_fit(self, resource: str, amount: float) -> int:
        if resource not in self._sums:
            requests = (pod.template.requests.get(resource) for pod in self._pods.values())
            self._sums[resource] = np.cumsum(sorted(filter(None, requests)), dtype=float)
        return int(np.searchsorted(self._sums[resource], amount, side="right"))

    @cached_property
    def _largest_gang(self) -> int:
        sizes: Counter[str] = Counter()
        for pod in self._pods.values():
            group = self._state.groups.get(group_key(pod))
            if group and group.min_member > 1:
                sizes[group.key] += 1
            elif TASK_GROUP in pod.annotations:
                sizes[pod.workload] += 1
        return max(sizes.values(), default=1)
