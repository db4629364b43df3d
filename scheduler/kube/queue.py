"""kube-scheduler's queue of pods to place."""

import heapq
from collections.abc import Callable
from itertools import count

from scheduler.model.log import Op
from scheduler.model.pods import Pod
from scheduler.model.state import State


class PodQueue:
    """Highest priority first, then in order of entering. A pod that fails is parked until the cluster changes."""

    def __init__(self, state: State, tries: Callable[[Pod], bool]) -> None:
        self._state, self._tries = state, tries
        self._heap: list[tuple[int, int, str]] = []
        self._queued: set[str] = set()
        self._parked: dict[str, None] = {}
        self._stamps = count()
        self._seen = len(state.log)
        self._epoch = state.epoch
        self.changes = 0
        """Rises whenever something happens that could help a parked pod."""
        self._retried_at = 0
        self._enter(list(state.unbound.values()))

    def notice(self) -> None:
        """Take in what happened since the last look."""
        state = self._state
        steps, self._seen = state.log[self._seen :], len(state.log)
        if self._epoch != state.epoch or any(step[0] in (Op.DELETE, Op.CREATE) for step in steps):
            self._epoch = state.epoch
            self.changes += 1
            self.retry()
        self._enter([state.unbound[key] for op, key, *_ in steps if op is Op.CREATE and key in state.unbound])

    def skip_own_steps(self) -> None:
        self._seen = len(self._state.log)

    def pop(self) -> Pod | None:
        while self._heap:
            key = heapq.heappop(self._heap)[2]
            self._queued.remove(key)
            if (pod := self._state.unbound.get(key)) and self._tries(pod):
                return pod
        return None

    def park(self, pod: Pod) -> None:
        self._parked[pod.key] = None

    def put_first(self, pod: Pod) -> None:
        self._push(pod, -1)

    def retry(self) -> bool:
        """Queue the parked pods again if anything changed since they last were. Return whether any pod is queued."""
        if self._retried_at != self.changes:
            self._retried_at = self.changes
            parked, self._parked = self._parked, {}
            for key in parked:
                if pod := self._state.unbound.get(key):
                    self._push(pod, next(self._stamps))
        return bool(self._heap)

    def _enter(self, pods: list[Pod]) -> None:
        for pod in sorted(filter(self._tries, pods), key=lambda pod: (pod.created, pod.key)):
            self._push(pod, next(self._stamps))

    def _push(self, pod: Pod, stamp: int) -> None:
        if pod.key not in self._queued:
            self._queued.add(pod.key)
            heapq.heappush(self._heap, (-pod.template.priority, stamp, pod.key))
