"""A PodGroup with its pods, as Volcano keeps them. Volcano's word for such a pod is a task."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial

from msgspec import Struct

from scheduler.model.cluster import PodGroup
from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod
from scheduler.volcano.amounts import Amount, add, amount_of, excess, summed

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_TRUE = ("1", "t", "T", "true", "TRUE", "True")


class Status(IntEnum):
    """Named as Volcano's messages name them. The order serves the ranges below."""

    Pending = 0
    Pipelined = 1
    Allocated = 2
    Binding = 3
    Bound = 4
    Running = 5
    Succeeded = 6
    Failed = 7
    Releasing = 8
    Unknown = 9


_NO_PODS = [0] * len(Status)
_CHARGED = range(Status.Pipelined, Status.Succeeded)
_READY = range(Status.Allocated, Status.Failed)


@dataclass(frozen=True)
class Hold:
    """Why a job or pod waits: Volcano's words, our sum, and the queue whose limit it is, if any."""

    words: str
    arithmetic: str = ""
    queue: str = ""


class Task:
    __slots__ = ("amount", "best_effort", "index", "job", "pod", "priority", "role", "status")

    def __init__(self, pod: Pod, job: "Job", amount: Amount, status: Status) -> None:
        template, annotations = pod.template, pod.annotations
        self.pod, self.job, self.amount, self.status = pod, job, amount, status
        self.role = annotations.get("volcano.sh/task-spec") or template.labels.get("volcano.sh/task-spec", "")
        priority = annotations.get("volcano.sh/task-priority")
        self.priority = int(priority) if priority and _INTEGER.fullmatch(priority) else template.priority
        self.best_effort = not template.requests
        parts = pod.name.rsplit("-", 2)
        self.index = int(parts[2]) if len(parts) == 3 and _INTEGER.fullmatch(parts[2]) else None

    @property
    def preemptable(self) -> bool:
        key = "volcano.sh/preemptable"
        return self.pod.annotations.get(key, self.pod.template.labels.get(key, "true")) in _TRUE


class Attempt(Struct, frozen=True):
    """Where a pod was put during this cycle, without being bound."""

    status: Status
    row: int
    evicted: bool = False


@dataclass(eq=False, slots=True)
class Job:
    group: PodGroup
    priority: int
    sort_name: str = ""
    """Its key, by which jobs of one second go. A UID in it is as `Ties.uid` gives it."""
    tasks: dict[str, Task] = field(default_factory=dict)
    pending: dict[str, Task] = field(default_factory=dict)
    counts: list[int] = field(default_factory=_NO_PODS.copy)
    held: Amount = field(default_factory=dict)
    """What its placed and pipelined pods ask for."""
    ready: int = 0
    """Placed or succeeded pods."""
    excused: int = 0
    """Pending best-effort pods, which a gang counts as ready."""
    ready_roles: dict[str, int] = field(default_factory=partial(defaultdict, int))
    """Ready and excused pods."""
    pipelined_roles: dict[str, int] = field(default_factory=partial(defaultdict, int))
    span: str = ""
    """The HyperNode that it was given."""
    redraws: int = 0
    """How often it has been undone after a tie that could have fallen otherwise."""

    # What became of it in this cycle.
    errors: dict[str, Hold] = field(default_factory=dict)
    failed_roles: set[str] = field(default_factory=set)
    attempts: dict[str, Attempt] = field(default_factory=dict)
    hold: Hold | None = None

    _minimum: tuple[Resources | None, Amount] = (None, {})

    def join(self, task: Task) -> None:
        self.tasks[task.pod.key] = task
        self._count(task, 1)

    def leave(self, task: Task) -> None:
        del self.tasks[task.pod.key]
        self._count(task, -1)

    def move(self, task: Task, status: Status) -> None:
        self._count(task, -1)
        task.status = status
        self._count(task, 1)

    def relabel(self, task: Task, status: Status) -> None:
        """A cheaper `move`, among the statuses of a placed pod."""
        self.counts[task.status] -= 1
        self.counts[status] += 1
        task.status = status

    def forget_errors(self) -> None:
        self.errors, self.failed_roles = {}, set()

    def fail(self, task: Task, why: Hold) -> None:
        self.errors[task.pod.key] = why
        self.failed_roles.add(task.role)

    @property
    def pipelined(self) -> int:
        return self.counts[Status.Pipelined]

    @property
    def placed(self) -> int:
        return self.ready - self.counts[Status.Succeeded]

    @property
    def is_ready(self) -> bool:
        return self.ready + self.excused >= self.group.min_member

    @property
    def role_minimums(self) -> dict[str, int]:
        """They apply only if minMember covers them all."""
        minimums = self.group.min_task_member
        return dict(minimums) if minimums and self.group.min_member >= sum(minimums.values()) else {}

    @property
    def minimum(self) -> Amount:
        if self._minimum[0] is not self.group.min_resources:
            self._minimum = self.group.min_resources, amount_of(self.group.min_resources or {})
        return self._minimum[1]

    def less_gated(self, amount: Amount) -> Amount:
        """Pods behind a scheduling gate reserve no quota."""
        gated = [task.amount for task in self.pending.values() if task.pod.template.gates]
        return excess(amount, summed(gated)) if gated else amount

    def promised(self, *, less_held: bool) -> Amount:
        """What admission has set aside for it."""
        group = self.group
        if group.min_resources is None:
            return {}
        if group.phase == "Inqueue":
            return self.less_gated(excess(self.minimum, self.held) if less_held else self.minimum)
        if group.phase == "Running" and self.placed >= group.min_member:
            return self.less_gated(excess(self.minimum, self.held))
        return {}

    def _count(self, task: Task, sign: int) -> None:
        status = task.status
        self.counts[status] += sign
        if not status:
            if sign > 0:
                self.pending[task.pod.key] = task
            else:
                del self.pending[task.pod.key]
            if task.best_effort:
                self.excused += sign
                self.ready_roles[task.role] += sign
            return
        if status in _CHARGED:
            add(self.held, task.amount, sign)
        if status in _READY:
            self.ready += sign
            self.ready_roles[task.role] += sign
        elif status is Status.Pipelined:
            self.pipelined_roles[task.role] += sign
