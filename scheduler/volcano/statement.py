"""Placements and evictions that take effect at once, and are then committed or undone."""

from dataclasses import dataclass

from scheduler.model.columns import Mask
from scheduler.model.result import Eviction
from scheduler.model.state import State
from scheduler.volcano.council import Council
from scheduler.volcano.jobs import Attempt, Status, Task


@dataclass(slots=True)
class Choice:
    """A node for a pod, and how it was found."""

    row: int
    idle: bool = True
    """Whether the pod fits now, or only once others have left."""
    start: int = 0
    total: float | None = None
    passed_over: tuple[tuple[str, Mask], ...] = ()


@dataclass(slots=True)
class _Placement:
    task: Task
    choice: Choice
    evicted: bool


@dataclass(slots=True)
class _Eviction:
    task: Task
    status: Status
    record: Eviction


class Statement:
    def __init__(self, state: State, council: Council) -> None:
        self._state, self._council = state, council
        self._steps: list[_Placement | _Eviction] = []

    def __len__(self) -> int:
        return len(self._steps)

    def placements(self) -> list[tuple[Task, Choice]]:
        return [(step.task, step.choice) for step in self._steps if isinstance(step, _Placement)]

    def place(self, task: Task, choice: Choice, *, evicted: bool = False) -> None:
        """Allocate the pod or, if it fits only future idle, pipeline it. `evicted`: victims made the room."""
        state = self._state
        for reason, nodes in choice.passed_over:
            state.narrow(reason, nodes)
        (state.bind if choice.idle else state.pipeline)(task.pod, choice.row, choice.start, choice.total)
        task.job.move(task, Status.Allocated if choice.idle else Status.Pipelined)
        task.job.attempts[task.pod.key] = Attempt(task.status, choice.row, evicted)
        self._council.tell("charge", task, 1)
        self._steps.append(_Placement(task, choice, evicted))

    def evict(self, task: Task, *, action: str, by: str, rule: str) -> None:
        node = self._state.nodes.names[self._state.where[task.pod.key]]
        record = Eviction(pod=task.pod.key, node=node, reason=action, by=by, rule=rule)
        self._steps.append(_Eviction(task, task.status, record))
        self._state.evict(task.pod)
        task.job.move(task, Status.Releasing)
        self._council.tell("charge", task, -1)

    def commit(self) -> None:
        for step in self._steps:
            task = step.task
            if isinstance(step, _Eviction):
                self._state.evictions.append(step.record)
            elif step.choice.idle:
                dispatch(task)
        self._steps = []

    def discard(self, keep: int = 0) -> None:
        """Undo, in reverse, all but the first `keep` steps."""
        while len(self._steps) > keep:
            step = self._steps.pop()
            task = step.task
            if isinstance(step, _Eviction):
                self._state.restore(task.pod)
                task.job.move(task, step.status)
                self._council.tell("charge", task, 1)
            else:
                release(task, self._state, self._council)


def dispatch(task: Task) -> None:
    """An allocated pod is bound for good."""
    task.job.relabel(task, Status.Binding)
    del task.job.attempts[task.pod.key]


def release(task: Task, state: State, council: Council) -> None:
    """An allocated or pipelined pod is pending again."""
    state.unbind(task.pod)
    task.job.move(task, Status.Pending)
    council.tell("charge", task, -1)
