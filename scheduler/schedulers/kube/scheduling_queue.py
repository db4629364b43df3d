"""The queue of pending pods (`backend/queue/scheduling_queue.go`)."""

import heapq
from array import array
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import count, groupby
from operator import attrgetter

from scheduler.model.log import Op
from scheduler.model.pods import Pod
from scheduler.model.state import State
from scheduler.schedulers.kube.shortage import Backlog, Shortage

# A pod's key, or pods that lack room.
Entry = str | Backlog
_FAILED_AGAIN = (Op.FAIL, "", -1, 0, None)


class SchedulingQueue:
    """Orders pods by priority, then by arrival. An unschedulable pod is set aside until the cluster changes.

    Pods that still lack room then keep their turn, but are not popped. They fail together, in one step of the log that
    names no pod.
    """

    def __init__(self, state: State, is_eligible: Callable[[Pod], bool]) -> None:
        self._state, self._is_eligible = state, is_eligible
        self._heap: list[tuple[int, int, str, deque[Entry]]] = []
        """Runs of one priority, each with a sequence number. An activated pod has -1 for that, and goes by its key."""
        self._queued: dict[str, int] = {}
        """The sequence number of each queued pod outside a backlog. Its key in any other run is stale."""
        self._unschedulable: dict[Entry, None] = {}
        self._sequence = count()
        self._shortages: dict[tuple[int, bool], Shortage] = {}
        self._lacking_room: set[str] = set()
        """The pods in backlogs."""
        self._seen = len(state.log)
        self._revision = _revision(state)
        self._nodes, self._lowest = state.nodes, state.templates.lowest_priority
        self.changes = 0
        """Counts the events that could make an unschedulable pod schedulable."""
        self._retried_at = 0
        self._add(state.unbound.values())

    def handle_events(self) -> None:
        """Process the steps that others have logged since the last call."""
        state, create, delete = self._state, Op.CREATE, Op.DELETE
        steps, self._seen = state.log[self._seen :], len(state.log)
        created = [step[1] for step in steps if step[0] is create]
        deleted = {step[1] for step in steps if step[0] is delete}
        if self._nodes is not state.nodes or self._lowest != state.templates.lowest_priority:
            self._release(set(self._lacking_room))
            self._nodes, self._lowest, self._shortages = state.nodes, state.templates.lowest_priority, {}
        elif deleted:
            self._release(deleted & self._lacking_room)
        revision = _revision(state)
        if created or deleted or self._revision != revision:
            self._revision = revision
            self.changes += 1
            self.retry()
        if created:
            self._add(state.unbound[key] for key in created if key in state.unbound)

    def skip_own_steps(self) -> None:
        self._seen = len(self._state.log)

    def pop(self) -> Pod | None:
        heap, queued = self._heap, self._queued
        while heap:
            _, sequence, _, run = heap[0]
            if not run:
                heapq.heappop(heap)
                continue
            entry = run.popleft()
            if isinstance(entry, Backlog):
                key = self._first_with_room(entry)
                if entry.keys:
                    run.appendleft(entry)
            elif queued.get(key := entry) == sequence:
                del queued[key]
            else:
                continue
            if (pod := self._state.unbound.get(key)) and self._is_eligible(pod):
                return pod
        return None

    def take(self, pods: list[Pod]) -> None:
        """Take these pods out wherever they are, to be tried with the one that was popped."""
        for pod in pods:
            self._queued.pop(pod.key, None)
            self._unschedulable.pop(pod.key, None)

    def add_unschedulable(self, pod: Pod) -> None:
        self._unschedulable[pod.key] = None

    def shortage(self, priority: int, *, preempts: bool) -> Shortage:
        if (priority, preempts) not in self._shortages:
            self._shortages[priority, preempts] = Shortage(self._state, priority, preempts=preempts)
        return self._shortages[priority, preempts]

    def add_lacking_room(self, pod: Pod, shortage: Shortage, slot: int) -> None:
        """`add_unschedulable` for a pod that need not be popped until its slot has room. It may not be taken."""
        self._lacking_room.add(pod.key)
        self._set_aside(Backlog(shortage, [pod.key], array("q", [slot])))

    def activate(self, pod: Pod) -> None:
        if pod.key not in self._queued:
            self._queued[pod.key] = -1
            heapq.heappush(self._heap, (-pod.template.priority, -1, pod.key, deque[Entry]([pod.key])))

    def retry(self) -> bool:
        """Requeue the unschedulable pods if the cluster has changed. Return whether any pod is queued."""
        if self._retried_at != self.changes:
            self._retried_at = self.changes
            unschedulable, self._unschedulable = self._unschedulable, {}
            for priority, entries in groupby(unschedulable, self._priority):
                if priority is not None:
                    self._push(priority, entries)
        return bool(self._queued) or any(isinstance(entry, Backlog) for *_, run in self._heap for entry in run)

    def _priority(self, entry: Entry) -> int | None:
        if isinstance(entry, Backlog):
            return entry.shortage.priority
        return pod.template.priority if (pod := self._state.unbound.get(entry)) else None

    def _add(self, pods: Iterable[Pod]) -> None:
        priority_of = attrgetter("template.priority")
        in_order = sorted(filter(self._is_eligible, pods), key=attrgetter("created", "key"))
        for priority, alike in groupby(sorted(in_order, key=priority_of), priority_of):
            self._push(priority, map(attrgetter("key"), alike))

    def _push(self, priority: int, entries: Iterable[Entry]) -> None:
        sequence, queued = next(self._sequence), self._queued
        run = deque([entry for entry in entries if entry not in queued])
        queued.update({entry: sequence for entry in run if isinstance(entry, str)})
        heapq.heappush(self._heap, (-priority, sequence, "", run))

    def _first_with_room(self, backlog: Backlog) -> str:
        """Fail the pods before the first that has room. Release that one and return its key, or else return ""."""
        state, shortage = self._state, backlog.shortage
        if lacking := shortage.count_lacking(backlog.slots):
            failed = backlog.take(lacking)
            state.attempts += shortage.fail(failed.slots, self.changes)
            if state.log[-1] != _FAILED_AGAIN or len(state.log) == self._seen:
                state.log.append(_FAILED_AGAIN)
            self._set_aside(failed)
        key = backlog.release() if backlog.keys else ""
        self._lacking_room.discard(key)
        return key

    def _set_aside(self, backlog: Backlog) -> None:
        last = next(reversed(self._unschedulable), None)
        if isinstance(last, Backlog) and last.shortage is backlog.shortage:
            last.keys += backlog.keys
            last.slots += backlog.slots
        else:
            self._unschedulable[backlog] = None

    def _release(self, keys: set[str]) -> None:
        """Take these pods out of their backlogs. They keep their places."""
        if not keys:
            return
        self._lacking_room -= keys
        self._unschedulable = dict.fromkeys(_split(self._unschedulable, keys))
        for _, sequence, _, run in self._heap:
            entries = list(_split(run, keys))
            run.clear()
            run += entries
            self._queued |= {entry: sequence for entry in entries if isinstance(entry, str) and entry in keys}


def _revision(state: State) -> tuple[int, int, int]:
    """It changes with the nodes and policies, with a new workload, and as the first of a workload's pods terminates."""
    return state.epoch, len(state.templates), len(state.as_terminating)


def _split(entries: Iterable[Entry], keys: Collection[str]) -> Iterator[Entry]:
    for entry in entries:
        if isinstance(entry, Backlog):
            done = 0
            for place in [place for place, key in enumerate(entry.keys) if key in keys]:
                if place > done:
                    yield entry.take(place - done)
                yield entry.release()
                done = place + 1
        if isinstance(entry, str) or entry.keys:
            yield entry
