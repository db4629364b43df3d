"""The order in which queues take their turns in an action that evicts, where a turn changes other queues' shares."""

import heapq
from collections.abc import Iterable
from typing import Any

from scheduler.model.cluster import Queue
from scheduler.schedulers.volcano.session import Session


class QueueTurns:
    """It is falsy once no queue is left. Between two calls, only evictions may change the queues that it holds."""

    def __init__(self, session: Session, names: Iterable[str]) -> None:
        self._session, self._evictions = session, len(session.state.evictions)
        self._keys: dict[str, Any] = {}
        self._heap: list[tuple[Any, str]] = []
        """It also has the earlier keys of the queues that have changed."""
        for name in names:
            self.add(name)

    def __bool__(self) -> bool:
        return bool(self._keys)

    def add(self, name: str) -> None:
        key = self._keys[name] = self._session.queue_key(self._session.queues[name])
        if self._session.queues_have_keys:
            heapq.heappush(self._heap, (key, name))

    def pop(self) -> Queue:
        """Take out the queue that is first now."""
        session = self._session
        if session.queues_have_keys:
            victims = (session.tasks[eviction.pod] for eviction in session.state.evictions[self._evictions :])
            self._evictions = len(session.state.evictions)
            for name in {victim.job.group.queue for victim in victims} & self._keys.keys():
                self.add(name)
            key, name = heapq.heappop(self._heap)
            while self._keys.get(name) != key:
                key, name = heapq.heappop(self._heap)
        else:
            name = session.sorted_queues(self._keys)[0].name
        del self._keys[name]
        return session.queues[name]
