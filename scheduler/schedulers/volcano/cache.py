"""Volcano's jobs and tasks, kept in step with the state between cycles. Mirrors `cache/cache.go`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count, takewhile

from msgspec.structs import replace

from scheduler.framework.ties import Ties
from scheduler.model.cluster import PodGroup, Queue
from scheduler.model.log import Op, Step
from scheduler.model.pods import GROUP_ANNOTATION, Pod, Template
from scheduler.model.state import State
from scheduler.schedulers.volcano.amounts import Amount, amount_of
from scheduler.schedulers.volcano.behaviour import Behaviour
from scheduler.schedulers.volcano.jobs import Job, Task, TaskStatus
from scheduler.schedulers.volcano.queue_totals import QueueTotals, Totals

_BY_PHASE = {"Running": TaskStatus.Running, "Succeeded": TaskStatus.Succeeded, "Failed": TaskStatus.Failed}


class SchedulerCache:
    """It tells its watchers which jobs have changed, so that a cycle need not visit the others."""

    def __init__(self, state: State, serves: Callable[[Pod], bool], ties: Ties, behaviour: Behaviour) -> None:
        self._state, self._serves, self._counts_pods = state, serves, behaviour.counts_pods
        self._ties, self._sub_jobs = ties, behaviour.sub_jobs
        self._jobs: dict[str, Job] = {}
        """Includes the jobs that pods name but that have no PodGroup yet."""
        self.tasks: dict[str, Task] = {}
        self.queues: dict[str, Queue] = {}
        self.served: dict[Job, int] = {}
        """The jobs that have a PodGroup and whose queue exists, in the groups' order, with a number that sorts so."""
        self.pending_groups: set[str] = set()
        """The groups in the phase Pending, whether or not their queue exists."""
        self._positions: dict[str, int] = {}
        self._next_position = count()
        self._due: set[str] = set()
        """The admitted groups that have uncreated pods."""
        self._queue_objects: Sequence[Queue] | None = None
        self._changed_groups = state.groups.watch()
        self._watchers: list[set[Job]] = []
        self._totals, self._uncounted = QueueTotals(), self.watch()
        self._amounts: dict[Template, Amount] = {}
        self._seen = self._own_seen = len(state.log)
        defaults = (entry.value for entry in state.cluster.priority_classes.values() if entry.default)
        self._default_priority = min(defaults, default=0)
        self._refresh(state.pods)

    def watch(self) -> set[Job]:
        """A set to which each job is added whenever its group or a task changes. The caller clears what it has read."""
        self._watchers.append(set(self.served))
        return self._watchers[-1]

    def touch(self, jobs: set[Job]) -> None:
        for changed in self._watchers:
            changed |= jobs

    def sync(self) -> None:
        """Update the tasks whose pods were changed since the last call, by anything but the scheduler."""
        log = self._state.log
        if self._seen != len(log):
            self._refresh(dict.fromkeys(step[1] for step in log[self._seen :]))
        self._seen = self._own_seen = len(log)

    def note_own_steps(self) -> None:
        """Touch the jobs whose tasks the scheduler has moved since the last call."""
        log, tasks, fail = self._state.log, self.tasks, Op.FAIL
        if self._own_seen != len(log):
            keys = {step[1] for step in log[self._own_seen :] if step[0] is not fail}
            self.touch({tasks[key].job for key in keys if key in tasks})
            self._own_seen = len(log)

    def log_undone(self, steps: list[Step]) -> None:
        """Log steps that cancel out, and so change no job."""
        self.note_own_steps()
        self._state.log += steps
        self._own_seen += len(steps)

    def skip_own_steps(self) -> None:
        self.note_own_steps()
        self._seen = self._own_seen

    def sync_groups(self) -> None:
        """Update the jobs whose PodGroup was made, changed or deleted since the last call."""
        groups, changed = self._state.groups, self._changed_groups
        if self._queue_objects is not self._state.cluster.queues:
            self._queue_objects = self._state.cluster.queues
            self.queues = {queue.name: queue for queue in self._queue_objects}
            changed |= dict.fromkeys(groups)
        if not changed:
            return
        # A new group is at the end of `groups`, even one that was there before and has been deleted meanwhile.
        last = dict.fromkeys(reversed(list(takewhile(changed.__contains__, reversed(groups)))))
        for key in last:
            self._positions[key] = next(self._next_position)
            self.served.pop(self._job(key), None)
        for key in [*(key for key in changed if key not in last), *last]:
            self._read_group(key, groups.get(key))
        self.touch({self._jobs[key] for key in changed})
        changed.clear()

    def set_phase(self, job: Job, phase: str) -> None:
        key = job.group.key
        job.group = self._state.groups[key] = replace(job.group, phase=phase)
        del self._changed_groups[key]
        self._read_phase(job.group)
        for changed in self._watchers:
            changed.add(job)

    def due_groups(self) -> list[PodGroup]:
        """The admitted groups whose pods are still to be created, in order."""
        self.sync_groups()
        return [self._state.groups[key] for key in sorted(self._due, key=self._positions.__getitem__)]

    def totals(self) -> dict[str, Totals]:
        """The totals of each queue that has jobs."""
        for job in self._uncounted:
            if job in self.served:
                self._totals.count(job)
            else:
                self._totals.remove(job)
        self._uncounted.clear()
        return self._totals.by_queue()

    def jobs(self) -> list[Job]:
        """The job of every PodGroup as it is now, whether or not its queue exists."""
        return [self._job_of(group) for group in self._state.groups.values()]

    def _read_group(self, key: str, group: PodGroup | None) -> None:
        if group is None:
            self._positions.pop(key, None)
            self.pending_groups.discard(key)
            self._due.discard(key)
            self.served.pop(self._job(key), None)
            return
        self._read_phase(group)
        job = self._job_of(group)
        if group.queue in self.queues:
            self.served[job] = self._positions[key]
        else:
            self.served.pop(job, None)

    def _read_phase(self, group: PodGroup) -> None:
        is_pending = group.phase == "Pending"
        (self.pending_groups.add if is_pending else self.pending_groups.discard)(group.key)
        (self._due.add if group.uncreated_pods and not is_pending else self._due.discard)(group.key)

    def _job_of(self, group: PodGroup) -> Job:
        job = self._job(group.key)
        if job.group is not group:
            job.group, job.priority = group, self._priority(group)
        return job

    def _job(self, key: str) -> Job:
        if key not in self._jobs:
            namespace, mark, uid = key.partition("/podgroup-")
            self._jobs[key] = Job(PodGroup(key=key), 0, namespace + mark + self._ties.uid(uid), self._sub_jobs)
        return self._jobs[key]

    def _priority(self, group: PodGroup) -> int:
        cluster = self._state.cluster
        if priority_class := cluster.priority_classes.get(group.priority_class):
            return priority_class.value
        if group.priority_class and "PriorityClass" not in cluster.kinds:
            # The snapshot left the classes out, but a pod of the same class shows its value.
            for template in self._state.templates:
                if template.priority_class == group.priority_class:
                    return template.priority
        return self._default_priority

    def _refresh(self, keys: Iterable[str]) -> None:
        pods, refused, changed = self._state.pods, self._state.refused, set()
        for key in keys:
            if old := self.tasks.pop(key, None):
                old.job.delete_task(old)
                changed.add(old.job)
            pod = None if key in refused else pods.get(key)
            if pod and (name := pod.annotations.get(GROUP_ANNOTATION)) and (pod.node or self._serves(pod)):
                job = self._job(f"{pod.template.namespace}/{name}")
                task = self.tasks[key] = Task(pod, job, self._amount(pod.template), self._status(pod))
                job.add_task(task)
                changed.add(job)
        self.touch(changed)

    def _amount(self, template: Template) -> Amount:
        if template not in self._amounts:
            self._amounts[template] = amount_of(template.demand if self._counts_pods else template.requests)
        return self._amounts[template]

    def _status(self, pod: Pod) -> TaskStatus:
        state = self._state
        if not pod.finished and (pod.template.terminating or pod.key in state.evicted):
            return TaskStatus.Releasing
        if pod.phase != "Pending":
            return _BY_PHASE.get(pod.phase, TaskStatus.Unknown)
        if pod.key in state.unbound:
            return TaskStatus.Pending
        return TaskStatus.Pipelined if pod.key in state.pipelined else TaskStatus.Bound
