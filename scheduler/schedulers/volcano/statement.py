"""Placements and evictions that apply at once, and are later committed or undone. Mirrors `framework/statement.go`."""

from collections.abc import Sequence

from msgspec import Struct

from scheduler.model.columns import Mask
from scheduler.model.result import Eviction
from scheduler.model.state import State
from scheduler.schedulers.volcano.jobs import Attempt, Task, TaskStatus
from scheduler.schedulers.volcano.session_plugins import SessionPlugins


class NodeChoice(Struct, gc=False):
    """The node chosen for a task, with what the log needs to explain the choice."""

    row: int
    idle: bool = True
    """Whether the task fits the node's idle resources. If not, it fits only once other pods have left."""
    start: int = 0
    total: float | None = None
    passed_over: tuple[tuple[str, Mask], ...] = ()


class _Placement(Struct):
    task: Task
    choice: NodeChoice


class _Eviction(Struct):
    task: Task
    status: TaskStatus
    record: Eviction


class Statement:
    def __init__(self, state: State, plugins: SessionPlugins) -> None:
        self._state, self._plugins = state, plugins
        self._steps: list[_Placement | _Eviction] = []

    def __len__(self) -> int:
        return len(self._steps)

    def placements(self) -> list[tuple[Task, NodeChoice]]:
        return [(step.task, step.choice) for step in self._steps if isinstance(step, _Placement)]

    def place(self, task: Task, choice: NodeChoice, *, evicted: bool = False) -> None:
        """Allocate the task or, if it fits only future idle, pipeline it. `evicted` says that victims made the room."""
        state = self._state
        for reason, nodes in choice.passed_over:
            state.narrow(reason, nodes)
        (state.bind if choice.idle else state.pipeline)(task.pod, choice.row, choice.start, choice.total)
        task.job.update_status(task, TaskStatus.Allocated if choice.idle else TaskStatus.Pipelined)
        task.job.attempts[task.pod.key] = Attempt(task.status, choice.row, evicted)
        self._plugins.count_task(task, 1)
        self._steps.append(_Placement(task, choice))

    def record_run(self, tasks: Sequence[Task], choices: Sequence[NodeChoice]) -> None:
        """`place` for like tasks whose pods `NodeSelection.bind_run` has bound."""
        job, allocated = tasks[0].job, TaskStatus.Allocated
        job.allocate_alike(tasks)
        for task, choice in zip(tasks, choices, strict=True):
            job.attempts[task.pod.key] = Attempt(allocated, choice.row)
        self._plugins.count_task(tasks[0].times(len(tasks)), 1)
        self._steps += map(_Placement, tasks, choices)

    def evict(self, task: Task, *, action: str, by: str, rule: str) -> None:
        node = self._state.nodes.names[self._state.where[task.pod.key]]
        record = Eviction(pod=task.pod.key, node=node, reason=action, by=by, rule=rule)
        self._steps.append(_Eviction(task, task.status, record))
        self._state.evict(task.pod)
        task.job.update_status(task, TaskStatus.Releasing)
        self._plugins.count_task(task, -1)

    def commit(self) -> None:
        for step in self._steps:
            if isinstance(step, _Eviction):
                self._state.evictions.append(step.record)
            elif step.choice.idle:
                dispatch(step.task)
        self._steps = []

    def discard(self, keep: int = 0) -> None:
        """Undo, in reverse, all but the first `keep` steps."""
        while len(self._steps) > keep:
            step = self._steps.pop()
            task = step.task
            if isinstance(step, _Eviction):
                self._state.restore(task.pod)
                task.job.update_status(task, step.status)
                self._plugins.count_task(task, 1)
            else:
                release(task, self._state, self._plugins)


def dispatch(task: Task) -> None:
    """Bind an allocated task. This cannot be undone."""
    task.job.relabel(task, TaskStatus.Binding)
    del task.job.attempts[task.pod.key]


def release(task: Task, state: State, plugins: SessionPlugins) -> None:
    """Make an allocated or pipelined task pending again."""
    state.unbind(task.pod)
    task.job.update_status(task, TaskStatus.Pending)
    plugins.count_task(task, -1)
