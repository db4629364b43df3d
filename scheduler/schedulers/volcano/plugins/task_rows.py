"""The nodes of a sub-job's tasks. They follow the state's log, so that placing one task does not visit all others."""

import numpy as np

from scheduler.model.columns import Rows
from scheduler.model.state import State
from scheduler.schedulers.volcano.jobs import SubJob, TaskStatus

_HOLDS_ROOM = frozenset(range(TaskStatus.Pipelined, TaskStatus.Succeeded))


class TaskRows:
    def __init__(self, state: State, sub_job: SubJob) -> None:
        self._state, self._tasks = state, sub_job.tasks
        self._places = {key: place for place, key in enumerate(self._tasks)}
        self._held, self._named = np.full((2, len(self._tasks)), -1, np.intp)
        self._read: int | None = None

    def held(self) -> Rows:
        """The row of each task that is placed or pipelined."""
        self._catch_up()
        rows: Rows = self._held[self._held >= 0]
        return rows

    def named(self) -> Rows:
        """The row of each task that has a node, or had one when it ended."""
        self._catch_up()
        rows: Rows = self._named[self._named >= 0]
        return rows

    def _catch_up(self) -> None:
        state, tasks, read = self._state, self._tasks, self._read
        is_recent = read is not None and len(state.log) - read < len(tasks)
        for key in [step[1] for step in state.log[read:] if step[1] in tasks] if is_recent else tasks:
            task, place = tasks[key], self._places[key]
            self._held[place] = state.where.get(key, -1) if task.status in _HOLDS_ROOM else -1
            self._named[place] = state.where.get(key, state.nodes.row.get(task.pod.node, -1))
        self._read = len(state.log)
