"""Volcano's job, which is a PodGroup with its pods; its sub-job, a subgroup of them; and its task, one such pod.

Mirrors `api/job_info.go` and `api/sub_job_info.go`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, lru_cache, partial
from itertools import groupby
from typing import Any

from msgspec import Struct

from scheduler.model.annotations import PREEMPTABLE, TASK_SPEC
from scheduler.model.applications import GO_TRUE
from scheduler.model.cluster import PodGroup, SubGroupPolicy
from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod
from scheduler.schedulers.volcano.amounts import Amount, add, amount_of, excess, summed

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


class TaskStatus(IntEnum):
    """Spelled as in Volcano's messages. The order matters, since code tests ranges of statuses."""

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


_NO_PODS = [0] * len(TaskStatus)
_ALLOCATED = frozenset(range(TaskStatus.Pipelined, TaskStatus.Succeeded))
_READY = frozenset(range(TaskStatus.Allocated, TaskStatus.Failed))


class WaitReason(Struct, frozen=True, gc=False):
    """Why a job or task waits: Volcano's message, our arithmetic, and the queue whose limit stops it, if any."""

    message: str
    arithmetic: str = ""
    queue: str = ""


class Task:
    __slots__ = ("amount", "best_effort", "index", "job", "pod", "priority", "role", "status", "sub_job")

    def __init__(self, pod: Pod, job: "Job", amount: Amount, status: TaskStatus) -> None:
        template, annotations = pod.template, pod.annotations
        self.pod, self.job, self.amount, self.status = pod, job, amount, status
        self.role = annotations.get(TASK_SPEC) or template.labels.get(TASK_SPEC, "")
        priority = _integer(annotations.get("volcano.sh/task-priority", ""))
        self.priority = template.priority if priority is None else priority
        self.best_effort = not template.requests
        self.sub_job: SubJob | None = None
        """Set once the job is divided. Read it through `Job.sub_job_of`."""
        parts = pod.name.rsplit("-", 2)
        self.index = _integer(parts[2]) if len(parts) == 3 else None

    @property
    def preemptable(self) -> bool:
        return is_preemptable(self.pod)

    def times(self, count: int) -> "Task":
        """A stand-in, for a queue's totals, for `count` such tasks."""
        return Task(self.pod, self.job, add({}, self.amount, count), self.status)


@lru_cache(4096)
def _integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) else None


def is_preemptable(pod: Pod) -> bool:
    return pod.annotations.get(PREEMPTABLE, pod.template.labels.get(PREEMPTABLE, "true")) in GO_TRUE


class Attempt(Struct, frozen=True, gc=False):
    """The node that a task was allocated or pipelined to in this cycle, without being bound."""

    status: TaskStatus
    row: int
    evicted: bool = False


@dataclass(eq=False)
class SubJob:
    """The tasks of one subgroup. A job's default sub-job holds the tasks that no policy takes."""

    job: "Job"
    policy: SubGroupPolicy | None = None
    name: str = ""
    """The policy's name and the values of its `matchLabelKeys`. Empty for the default sub-job."""
    index: int = 0
    """The first of those values, if it is a number."""
    tasks: dict[str, Task] = field(default_factory=dict)
    ready: int = 0
    pending_best_effort: int = 0
    pipelined: int = 0

    @property
    def min_member(self) -> int:
        if self.policy:
            return self.policy.size
        return 1 if self.job.policies else self.job.group.min_member

    @property
    def network_topology(self) -> Mapping[str, Any] | None:
        return (self.policy or self.job.group).network_topology

    @cached_property
    def priority(self) -> int:
        """That of its highest task, but never below 0."""
        return max(0, *(task.priority for task in self.tasks.values()))

    @cached_property
    def demand(self) -> Amount:
        """The requests of all its tasks, in the units of the nodes' columns."""
        return summed(task.pod.template.demand for task in self.tasks.values())

    @property
    def pending(self) -> list[Task]:
        return [task for task in self.tasks.values() if task.status is TaskStatus.Pending]

    @property
    def is_ready(self) -> bool:
        return self.ready + self.pending_best_effort >= self.min_member

    @property
    def is_pipelined(self) -> bool:
        return self.ready + self.pending_best_effort + self.pipelined >= self.min_member

    def count(self, task: Task, sign: int) -> None:
        if task.status in _READY:
            self.ready += sign
        elif task.status is TaskStatus.Pipelined:
            self.pipelined += sign
        elif task.status is TaskStatus.Pending and task.best_effort:
            self.pending_best_effort += sign


@dataclass(eq=False, slots=True)
class Job:
    group: PodGroup
    priority: int
    sort_name: str = ""
    """Orders jobs that were created in the same second: the job's key, with any UID in it passed through `Ties.uid`."""
    reads_sub_groups: bool = True
    """Whether this version of Volcano knows `subGroupPolicy`."""
    tasks: dict[str, Task] = field(default_factory=dict)
    pending: dict[str, Task] = field(default_factory=dict)
    counts: list[int] = field(default_factory=_NO_PODS.copy)
    allocated: Amount = field(default_factory=dict)
    """The requests of its placed and pipelined tasks."""
    ready: int = 0
    """How many tasks are placed or have succeeded."""
    pending_best_effort: int = 0
    """How many pending tasks are best-effort. A gang counts these as ready."""
    ready_roles: dict[str, int] = field(default_factory=partial(defaultdict, int))
    """By role, the ready tasks and the pending best-effort ones."""
    pipelined_roles: dict[str, int] = field(default_factory=partial(defaultdict, int))
    hypernode: str = ""
    """The name of the HyperNode that the job was allocated to."""
    sub_job_hypernodes: dict[str, str] = field(default_factory=dict)
    """The same for each sub-job, by its name."""
    redraws: int = 0
    """How often its allocation was discarded after a tie that could have fallen otherwise."""

    # These four are reset when a session opens.
    errors: dict[str, WaitReason] = field(default_factory=dict)
    failed_roles: set[str] = field(default_factory=set)
    attempts: dict[str, Attempt] = field(default_factory=dict)
    wait_reason: WaitReason | None = None

    _minimum: tuple[Resources | None, Amount] = (None, {})
    _sub_jobs: tuple[tuple[SubGroupPolicy, ...], list[SubJob]] | None = None
    """The policies that the job was last divided by, and the result. Most jobs are never divided."""

    def add_task(self, task: Task) -> None:
        self.tasks[task.pod.key] = task
        self._sub_jobs = None
        self._count(task, 1)

    def delete_task(self, task: Task) -> None:
        del self.tasks[task.pod.key]
        self._sub_jobs = None
        self._count(task, -1)

    def update_status(self, task: Task, status: TaskStatus) -> None:
        self._count(task, -1)
        task.status = status
        self._count(task, 1)

    def allocate_alike(self, tasks: Sequence[Task]) -> None:
        """`update_status` to Allocated, for pending tasks of one role, sub-job and amount. None is best-effort."""
        first, count, allocated, pending = tasks[0], len(tasks), TaskStatus.Allocated, self.pending
        for task in tasks:
            task.status = allocated
            del pending[task.pod.key]
        self.counts[TaskStatus.Pending] -= count
        self._count(first, count)

    def relabel(self, task: Task, status: TaskStatus) -> None:
        """A faster `update_status`, valid only between the statuses of a placed task."""
        self.counts[task.status] -= 1
        self.counts[status] += 1
        task.status = status

    def reset_errors(self) -> None:
        self.errors, self.failed_roles = {}, set()

    def fail(self, task: Task, reason: WaitReason) -> None:
        self.errors[task.pod.key] = reason
        self.failed_roles.add(task.role)

    @property
    def min_member(self) -> int:
        return self.group.min_member

    @property
    def policies(self) -> tuple[SubGroupPolicy, ...]:
        return self.group.sub_group_policies if self.reads_sub_groups else ()

    @property
    def sub_jobs(self) -> list[SubJob]:
        """Those that have a task. A job without policies has only the default one."""
        if self._sub_jobs is None or self._sub_jobs[0] is not self.policies:
            self._sub_jobs = self.policies, self._divide()
        return self._sub_jobs[1]

    def sub_job_of(self, task: Task) -> SubJob:
        sub_jobs = self.sub_jobs
        return task.sub_job or sub_jobs[0]

    @property
    def min_sub_jobs(self) -> dict[str, int]:
        """`minSubGroups` by the name of the policy."""
        return {policy.name: policy.min_sub_groups for policy in self.policies}

    def lacking_sub_jobs(self, counts: Callable[[SubJob], bool]) -> dict[str, int]:
        """For each policy with fewer than `minSubGroups` sub-jobs that pass the test, how many do."""
        minimums = self.min_sub_jobs
        found = {name: 0 for name, minimum in minimums.items() if minimum > 0}
        for sub_job in self.sub_jobs:
            if not found:
                break
            if sub_job.policy and (name := sub_job.policy.name) in found and counts(sub_job):
                found[name] += 1
                if found[name] == minimums[name]:
                    del found[name]
        return found

    @property
    def pipelined(self) -> int:
        return self.counts[TaskStatus.Pipelined]

    @property
    def preemptable(self) -> bool:
        """Only gangpreempt and gangreclaim ask."""
        return self.group.annotations.get(PREEMPTABLE, self.group.labels.get(PREEMPTABLE, "true")) in GO_TRUE

    @property
    def placed(self) -> int:
        return self.ready - self.counts[TaskStatus.Succeeded]

    @property
    def finished(self) -> int:
        return self.counts[TaskStatus.Succeeded] + self.counts[TaskStatus.Failed]

    @property
    def is_pipelined(self) -> bool:
        return self.ready + self.pending_best_effort + self.pipelined >= self.group.min_member

    @property
    def is_ready(self) -> bool:
        return self.ready + self.pending_best_effort >= self.group.min_member

    @property
    def role_minimums(self) -> dict[str, int]:
        """`minTaskMember`, which applies only if `minMember` is at least its sum."""
        minimums = self.group.min_task_member
        return dict(minimums) if minimums and self.group.min_member >= sum(minimums.values()) else {}

    @property
    def minimum(self) -> Amount:
        if self._minimum[0] is not self.group.min_resources:
            self._minimum = self.group.min_resources, amount_of(self.group.min_resources or {})
        return self._minimum[1]

    def pending_amount(self) -> Amount:
        """The requests of its pending tasks."""
        amounts = [task.amount for task in self.pending.values()]
        if len(amounts) < 2:
            return dict(*amounts)
        total: Amount = {}
        for amount, run in groupby(amounts):
            add(total, amount, len(list(run)))
        return total

    def less_gated(self, amount: Amount) -> Amount:
        """`amount` less the requests of tasks behind a scheduling gate, which reserve no quota."""
        if not amount:
            return amount
        gated = [task.amount for task in self.pending.values() if task.pod.template.gates]
        return excess(amount, summed(gated)) if gated else amount

    def inqueue(self, *, less_allocated: bool) -> Amount:
        """The resources that admission has reserved for the job in its queue."""
        group = self.group
        if group.min_resources is None:
            return {}
        if group.phase == "Inqueue":
            return self.less_gated(excess(self.minimum, self.allocated) if less_allocated else self.minimum)
        if group.phase == "Running" and self.placed >= group.min_member:
            return self.less_gated(excess(self.minimum, self.allocated))
        return {}

    def _divide(self) -> list[SubJob]:
        """Each task goes to the first policy that takes it. Mirrors `getOrCreateSubJob`."""
        found: dict[str, SubJob] = {}
        for task in self.tasks.values():
            matches = ((policy, policy.match_values(task.pod.template.labels)) for policy in self.policies)
            policy, values = next((match for match in matches if match[1]), (None, ()))
            name = "-".join((policy.name, *values)) if policy else ""
            if name not in found:
                found[name] = SubJob(self, policy, name, (_integer(values[0]) if values else 0) or 0)
            task.sub_job = found[name]
            task.sub_job.tasks[task.pod.key] = task
            task.sub_job.count(task, 1)
        return list(found.values())

    def _count(self, task: Task, sign: int) -> None:
        """Unless the task is pending, `sign` may be any number of such tasks."""
        status = task.status
        if task.sub_job:
            task.sub_job.count(task, sign)
        self.counts[status] += sign
        if not status:
            if sign > 0:
                self.pending[task.pod.key] = task
            else:
                del self.pending[task.pod.key]
            if task.best_effort:
                self.pending_best_effort += sign
                self.ready_roles[task.role] += sign
            return
        if status in _ALLOCATED:
            add(self.allocated, task.amount, sign)
        if status in _READY:
            self.ready += sign
            self.ready_roles[task.role] += sign
        elif status is TaskStatus.Pipelined:
            self.pipelined_roles[task.role] += sign
