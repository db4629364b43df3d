"""The order in which queues and applications are scheduled (`scheduler/objects/sorters.go`)."""

from collections import defaultdict
from heapq import heappop, heappush
from itertools import count
from typing import Any

from scheduler.framework.ties import Ties
from scheduler.schedulers.yunikorn.applications import Application
from scheduler.schedulers.yunikorn.queues import Queue

Key = tuple[Any, ...]
_Entry = tuple[Key, int, Queue | Application]


class Sorter:
    """Orders the applications that have asks to try.

    YuniKorn re-sorts every level for each decision. A decision changes only one path of the queue tree, so here each
    queue keeps a heap, in which an item's newest entry supersedes its older ones.
    """

    def __init__(self, root: Queue, ties: Ties) -> None:
        self._root, self._ties = root, ties
        self._heaps: dict[Queue, list[_Entry]] = defaultdict(list)
        self._current: dict[Queue | Application, _Entry] = {}
        self._moved: dict[Application, None] = {}
        self._draws: dict[Queue, bytes] = {}
        self._serial = count()

    def offer(self, app: Application) -> None:
        """Add an application, or re-sort it after a change."""
        self._moved[app] = None

    def drop(self, app: Application) -> None:
        self._current.pop(app, None)

    def first(self) -> Application | None:
        self._catch_up()
        at = self._root
        while True:
            heap = self._heaps[at]
            while heap and self._current.get(heap[0][2]) is not heap[0]:
                heappop(heap)
            if heap:
                head = heap[0][2]
                if isinstance(head, Application):
                    return head
                at = head
            elif at.parent:
                del self._current[at]
                at = at.parent
            else:
                return None

    def full_key(self, app: Application) -> Key:
        """A sort key that is comparable across queues."""
        return (*(self._queue_key(queue) for queue in app.queue.lineage[-2::-1]), _application_key(app))

    def _catch_up(self) -> None:
        queues: dict[Queue, None] = {}
        for app in self._moved:
            if app.priorities:
                self._push(app.queue, app, _application_key(app))
            else:
                self.drop(app)
            queues.update(dict.fromkeys(app.queue.lineage))
        self._moved.clear()
        for queue in queues:
            if queue.parent:
                self._push(queue.parent, queue, self._queue_key(queue))

    def _push(self, into: Queue, item: Queue | Application, key: Key) -> None:
        if item not in self._current or self._current[item][0] != key:
            entry = self._current[item] = (key, next(self._serial), item)
            heappush(self._heaps[into], entry)

    def _queue_key(self, queue: Queue) -> Key:
        if queue not in self._draws:
            self._draws[queue] = self._ties.draw(queue.path)
        # YuniKorn prefers a queue with at least as much pending of every resource. Such a queue has the larger sum.
        whole = self._root.max
        pending = sum(amount / whole.get(name, 1) for name, amount in sorted(queue.pending.items()))
        priority, share = -(queue.priority or 0), queue.share()
        first = (priority, share) if queue.lineage[1].priority_first else (share, priority)
        return *first, -pending, self._draws[queue]


def _application_key(app: Application) -> Key:
    queue, priority = app.queue, -max(app.priorities, default=0)
    turn: Any = app.submitted
    if queue.fair:
        shares = (amount / (queue.guaranteed.get(name) or 1) for name, amount in app.allocated.items() if amount)
        turn = sorted(shares, reverse=True)
    return (priority, turn, app.draw) if queue.priority_first else (turn, priority, app.draw)
