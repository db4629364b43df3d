"""The tasks that preempt and reclaim could evict, as columns, so that many nodes can be ruled out at once."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from scheduler.model.columns import Rows, Vector
from scheduler.model.log import Op
from scheduler.model.state import State
from scheduler.schedulers.volcano.amounts import Amount
from scheduler.schedulers.volcano.cache import SchedulerCache
from scheduler.schedulers.volcano.jobs import Job, Task, TaskStatus

Levels = Mapping[str, Callable[[Task], float]]
"""By plugin, its hook `victim_level`."""

# A task that is Binding becomes Bound without a step in the log.
_PLACED = frozenset({TaskStatus.Allocated, TaskStatus.Binding, TaskStatus.Bound, TaskStatus.Running})


@dataclass(slots=True)
class _Kind:
    """A job's tasks that ask for the same, and that all run or all do not."""

    number: int
    key: tuple[object, ...]
    sample: Task
    tasks: int = 0


class VictimTable:
    """Each column has a value for each kind of task. Kind 0 stands for no task, and is in no queue."""

    def __init__(self, state: State, cache: SchedulerCache) -> None:
        self._state, self._cache, self._changed = state, cache, cache.watch()
        self._seen: int | None = None
        self._total: Amount = {}
        self.on_nodes: Rows = np.zeros((1, len(state.nodes)), np.intp)
        """For each node a column, with the kind of each of its tasks."""
        self.queue_numbers: dict[str, int] = {}
        self.queue: Rows = np.zeros(1, np.intp)
        """From 1, as in `queue_numbers`. It is 0 for a job that Volcano does not see."""
        self.is_running, self.is_best_effort = np.zeros(1, bool), np.zeros(1, bool)
        self.levels: dict[str, Vector] = {}
        self.demand: dict[str, Vector] = {}
        self.amounts: dict[str, dict[object, Amount]] = defaultdict(dict)
        """By queue, the different amounts that its tasks have had."""
        self._kinds: dict[Job, dict[object, _Kind]] = defaultdict(dict)
        self._spare_numbers: list[int] = []
        self._keys: list[list[str]] = [[] for _ in range(len(state.nodes))]
        self._entries: dict[str, tuple[Task, TaskStatus, int, _Kind]] = {}

    def kinds_of(self, job: Job) -> list[int]:
        return [kind.number for kind in self._kinds[job].values()] if job in self._kinds else []

    def update(self, levels: Levels, total: Amount) -> set[str]:
        """Catch up with the log, and return the queues in which a job has changed."""
        cache, log = self._cache, self._state.log
        if self._seen == len(log) and not self._changed and total is self._total:
            return set()
        cache.note_own_steps()
        fail = Op.FAIL
        moved = cache.tasks if self._seen is None else {it[1]: None for it in log[self._seen :] if it[0] is not fail}
        for key in moved:
            self._read_task(key)
        self._seen = len(log)
        if total != self._total:
            self._changed.update(self._kinds)
        self._total = total
        for job in self._changed & self._kinds.keys():
            self._read_job(job, levels)
        queues = {job.group.queue for job in self._changed}
        self._changed.clear()
        return queues

    def _read_task(self, key: str) -> None:
        task, row = self._cache.tasks.get(key), self._state.where.get(key)
        if entry := self._entries.get(key):
            if task and entry[0] is task and entry[1] is task.status and entry[2] == row:
                return
            self._remove(key)
        if task and row is not None and task.status in _PLACED and task.preemptable:
            kind, keys = self._kind_of(task), self._keys[row]
            if len(keys) == len(self.on_nodes):
                self.on_nodes = np.pad(self.on_nodes, ((0, 1 + len(keys) // 4), (0, 0)))
            self.on_nodes[len(keys), row] = kind.number
            keys.append(key)
            kind.tasks += 1
            self._entries[key] = task, task.status, row, kind

    def _remove(self, key: str) -> None:
        task, _, row, kind = self._entries.pop(key)
        keys, column = self._keys[row], self.on_nodes[:, row]
        place, last = keys.index(key), len(keys) - 1
        keys[place], column[place] = keys[last], column[last]
        keys.pop()
        column[last] = 0
        kind.tasks -= 1
        if not kind.tasks:
            self.queue[kind.number] = 0
            self._spare_numbers.append(kind.number)
            del self._kinds[task.job][kind.key]
            if not self._kinds[task.job]:
                del self._kinds[task.job]

    def _kind_of(self, task: Task) -> _Kind:
        demand, kinds = task.pod.template.demand, self._kinds[task.job]
        key = task.status is TaskStatus.Running, task.best_effort, tuple(demand.items())
        if key not in kinds:
            if not self._spare_numbers:
                self._grow()
            number = self._spare_numbers.pop()
            kinds[key] = _Kind(number, key, task)
            self.is_running[number], self.is_best_effort[number] = key[:2]
            for name in demand.keys() - self.demand.keys():
                self.demand[name] = np.zeros(len(self.queue))
            for name, column in self.demand.items():
                column[number] = demand.get(name, 0)
            self._changed.add(task.job)
        return kinds[key]

    def _read_job(self, job: Job, levels: Levels) -> None:
        name = job.group.queue
        queue = self.queue_numbers.setdefault(name, len(self.queue_numbers) + 1) if job in self._cache.served else 0
        for kind in self._kinds[job].values():
            self.queue[kind.number] = queue
            self.amounts[name][kind.key[2]] = kind.sample.amount
            for plugin, level_of in levels.items():
                if plugin not in self.levels:
                    self.levels[plugin] = np.zeros(len(self.queue))
                self.levels[plugin][kind.number] = level_of(kind.sample)

    def _grow(self) -> None:
        size = len(self.queue)
        more = (0, 8 + size // 2)
        self._spare_numbers += reversed(range(size, size + more[1]))
        self.queue = np.pad(self.queue, more)
        self.is_running, self.is_best_effort = np.pad(self.is_running, more), np.pad(self.is_best_effort, more)
        for columns in (self.levels, self.demand):
            columns |= {name: np.pad(column, more) for name, column in columns.items()}
