"""The order in which queues and applications are scheduled (`scheduler/objects/sorters.go`)."""

from collections import defaultdict
from heapq import heappop, heappush, heapreplace
from itertools import count
from typing import Any

from scheduler.framework.ties import Ties
from scheduler.schedulers.yunikorn.applications import Application
from scheduler.schedulers.yunikorn.queues import Queue

Key = tuple[Any, ...]
# A key's parts, a serial number and the queue or application. It is flat, because nested tuples compare slowly.
_Entry = tuple[Any, ...]
_ONLY_CHILD = (0, 0, 0, b"")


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
        self._keys: dict[Queue, Key] = {}
        self._serial = count()

    def offer(self, app: Application) -> None:
        """Add an application, or re-sort it after a change."""
        self._moved[app] = None

    def drop(self, app: Application) -> None:
        self._catch_up()
        self._current.pop(app, None)

    def first(self) -> Application | None:
        self._catch_up()
        at = self._root
        while True:
            heap = self._heaps[at]
            while heap and self._current.get(heap[0][-1]) is not heap[0]:
                heappop(heap)
            if heap:
                head = heap[0][-1]
                if isinstance(head, Application):
                    return head
                at = head
            elif at.parent:
                del self._current[at]
                at = at.parent
            else:
                return None

    def keeps_turn(self, app: Application) -> bool:
        """Whether the first application stays first while it allocates asks of one priority."""
        if app.queue.fair and len(self._heaps[app.queue]) > 1:
            return False
        queue = app.queue
        while queue.parent and len(self._heaps[queue.parent]) == 1:
            queue = queue.parent
        return not queue.parent

    def full_key(self, app: Application) -> tuple[Key, Key]:
        """A sort key that is comparable across queues."""
        return self.leaf_key(app.queue), application_key(app)

    def leaf_key(self, leaf: Queue) -> Key:
        self._catch_up()
        return tuple([self._queue_key(queue) for queue in leaf.lineage[-2::-1]])

    def forget_keys(self) -> None:
        """Call this after the cluster's capacity or a queue's guarantee or max has changed."""
        self._keys.clear()

    def _catch_up(self) -> None:
        if not self._moved:
            return
        queues: dict[Queue, Queue] = {}
        for app in self._moved:
            queue = app.queue
            if app.priorities:
                self._push(queue, app, application_key(app))
            else:
                self._current.pop(app, None)
            while queue.parent and queue not in queues:
                queues[queue] = queue.parent
                queue = queue.parent
        self._moved.clear()
        for queue, parent in queues.items():
            self._keys.pop(queue, None)
            if queue.priority is None:
                self._current.pop(queue, None)
            else:
                self._push(parent, queue, self._queue_key(queue))

    def _push(self, into: Queue, item: Queue | Application, key: Key) -> None:
        current = self._current.get(item)
        if current is None or current[:-2] != key:
            entry = self._current[item] = (*key, next(self._serial), item)
            heap = self._heaps[into]
            if heap and heap[0] is current:
                heapreplace(heap, entry)
            else:
                heappush(heap, entry)

    def _queue_key(self, queue: Queue) -> Key:
        if (key := self._keys.get(queue)) is None:
            parent = queue.lineage[1]
            if len(parent.children) == 1:
                return _ONLY_CHILD
            if (draw := self._draws.get(queue)) is None:
                draw = self._draws[queue] = self._ties.draw(queue.path)
            # YuniKorn prefers a queue with at least as much pending of every resource. Such a queue has the larger sum.
            whole, pending = self._root.max, queue.pending
            waiting = sum([pending[name] / whole.get(name, 1) for name in sorted(pending)])
            priority, share = -(queue.priority or 0), queue.share()
            first, second = (priority, share) if parent.priority_first else (share, priority)
            key = self._keys[queue] = first, second, -waiting, draw
        return key


def application_key(app: Application) -> Key:
    """The sort key among the applications of one queue."""
    queue, priority = app.queue, -max(app.priorities) if app.priorities else 0
    turn: Any = app.submitted
    if queue.fair:
        shares = (amount / (queue.guaranteed.get(name) or 1) for name, amount in app.allocated.items() if amount)
        turn = sorted(shares, reverse=True)
    return (priority, turn, app.draw) if queue.priority_first else (turn, priority, app.draw)
