"""The jobs that a cycle has to look at, kept in the order of JobOrderFn from one cycle to the next."""

from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from collections.abc import Hashable, Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any

from scheduler.schedulers.volcano.cache import SchedulerCache
from scheduler.schedulers.volcano.jobs import Job, Task
from scheduler.schedulers.volcano.node_selection import NodeSelection
from scheduler.schedulers.volcano.session_plugins import SessionPlugins

JOB_ORDER = attrgetter("key")
_PREEMPTOR_KIND = attrgetter("pod.template", "priority")
# Above this many changed jobs, one pass over all lists is quicker than a search for each job.
_MANY_JOBS = 500
_HAS_TASKS, _TASKLESS, _MIXED = "has tasks", "taskless", "mixed"


class WaitingJob:
    """A job, with the plugins' answers about it. It is replaced before the next action once the job has changed."""

    __slots__ = (
        *("_index", "_is_starving", "_kind", "_kind_epoch", "_preemptors", "_searchers", "_tasks", "_unlike_tasks"),
        *("is_uniform", "job", "key", "queue"),
    )

    def __init__(self, job: Job, index: "WaitingJobs") -> None:
        self.job, self.queue, self._index = job, job.group.queue, index
        self.key: tuple[Any, ...] = index.plugins.job_key(job)
        self.is_uniform = False
        """Whether it is in a list of `AdmittedJobs.by_amount` that is for one amount."""
        self._is_starving: bool | None = None
        self._tasks: list[Task] | None = None
        self._unlike_tasks: list[Task] | None = None
        self._preemptors: list[list[Task]] | None = None
        self._searchers: list[Task] | None = None
        self._kind: Hashable | None = None
        self._kind_epoch = -1

    @property
    def is_starving(self) -> bool:
        if self._is_starving is None:
            self._is_starving = self._index.plugins.job_starving(self.job)
        return self._is_starving

    @property
    def tasks(self) -> list[Task]:
        """The pending tasks that allocate tries, in order."""
        if self._tasks is None:
            tasks = [task for task in self.job.pending.values() if not (task.best_effort or task.pod.template.gates)]
            self._tasks = self._index.plugins.sorted_tasks(tasks)
        return self._tasks

    @property
    def unlike_tasks(self) -> list[Task]:
        """`tasks` without those that a queue's limits cannot tell from the one before."""
        if self._unlike_tasks is None:
            self._unlike_tasks = self.tasks[:1]
            self._unlike_tasks += (task for last, task in pairwise(self.tasks) if _differ_in_quota(last, task))
        return self._unlike_tasks

    @property
    def preemptors(self) -> list[list[Task]]:
        """The pending tasks that may evict others, in order, in runs that have the same template and priority."""
        if self._preemptors is None:
            tasks = self.tasks
            if self.job.pending_best_effort:
                pending = self.job.pending.values()
                tasks = self._index.plugins.sorted_tasks(task for task in pending if not task.pod.template.gates)
            self._preemptors = [list(run) for _, run in groupby(tasks, _PREEMPTOR_KIND)]
        return self._preemptors

    @property
    def searchers(self) -> list[Task]:
        """The `preemptors` that search if every search fails: the first of each template and priority."""
        if self._searchers is None:
            self._searchers = list({_PREEMPTOR_KIND(run[0]): run[0] for run in reversed(self.preemptors)}.values())
        return self._searchers

    def kind(self, selection: NodeSelection) -> Hashable | None:
        """Equal for jobs that differ only in names and age. None unless it is uniform and its tasks are alike."""
        if self._kind_epoch != (epoch := selection.epoch):
            self._kind_epoch, self._kind = epoch, self._read_kind(selection)
        return self._kind

    def _read_kind(self, selection: NodeSelection) -> Hashable | None:
        job, group, tasks = self.job, self.job.group, self.tasks
        if not self.is_uniform:
            return None
        templates = {task.pod.template for task in tasks}
        if any(template.claims or template.affinity for template in templates):
            return None
        representatives = set(map(selection.representative, templates))
        traits = {(task.role, task.priority, task.index is None) for task in tasks}
        if len(representatives) != 1 or len(traits) != 1:
            return None
        minimums = group.min_member, *group.min_task_member.items()
        return self.queue, job.priority, len(tasks), *representatives, *traits.pop(), *minimums


class WaitingJobs(ABC):
    """By queue, a sorted list of jobs for each value in `_lists_of`."""

    plugins: SessionPlugins

    def __init__(self, cache: SchedulerCache) -> None:
        self._cache, self._changed = cache, cache.watch()
        self._listed: dict[Job, tuple[WaitingJob, Sequence[Hashable]]] = {}
        self._lists: dict[str, dict[Hashable, list[WaitingJob]]] = {}

    def forget_answers(self) -> None:
        self._changed.update(self._cache.served)

    def current(self, plugins: SessionPlugins) -> dict[str, dict[Hashable, list[WaitingJob]]]:
        """No list is empty. They are read-only, and stay as they are until the next call."""
        self._cache.note_own_steps()
        self.plugins, served = plugins, self._cache.served
        stale = self._changed & self._listed.keys()
        if len(stale) > _MANY_JOBS:
            self._remove_all(stale)
        else:
            for job in stale:
                self._remove(job)
        # In the groups' order, most jobs go to the end of their list.
        for job in sorted(self._changed & served.keys(), key=served.__getitem__):
            if names := self._lists_of(job, plugins):
                self._add(WaitingJob(job, self), names)
        self._changed.clear()
        return self._lists

    @abstractmethod
    def _lists_of(self, job: Job, plugins: SessionPlugins) -> Sequence[Hashable]:
        """The names of the lists that the job is in."""

    def _add(self, waiting: WaitingJob, names: Sequence[Hashable]) -> None:
        self._listed[waiting.job] = waiting, names
        lists = self._lists.setdefault(waiting.queue, {})
        for name in names:
            jobs = lists.setdefault(name, [])
            if jobs and waiting.key < jobs[-1].key:
                insort(jobs, waiting, key=JOB_ORDER)
            else:
                jobs.append(waiting)

    def _remove_all(self, jobs: set[Job]) -> None:
        for job in jobs:
            del self._listed[job]
        for queue, lists in list(self._lists.items()):
            for name, members in list(lists.items()):
                members[:] = [waiting for waiting in members if waiting.job not in jobs]
                if not members:
                    del lists[name]
            if not lists:
                del self._lists[queue]

    def _remove(self, job: Job) -> None:
        waiting, names = self._listed.pop(job)
        lists = self._lists[waiting.queue]
        for name in names:
            del lists[name][bisect_left(lists[name], waiting.key, key=JOB_ORDER)]
            if not lists[name]:
                del lists[name]
        if not lists:
            del self._lists[waiting.queue]


class UnadmittedJobs(WaitingJobs):
    """The jobs in the phase Pending. Those with the same minimum resources share a list."""

    def _lists_of(self, job: Job, plugins: SessionPlugins) -> Sequence[Hashable]:
        if job.group.phase != "Pending":
            return ()
        return ("any" if job.group.min_resources is None else tuple(job.minimum.items()),)


class AdmittedJobs(WaitingJobs):
    """The admitted and valid jobs that have a task that is not ready, or too few tasks."""

    def by_queue(self, plugins: SessionPlugins, *, taskless: bool) -> dict[str, list[WaitingJob]]:
        """`taskless` includes the jobs that have no task to place, such as those whose other pods are terminating."""
        queues = self.current(plugins).items()
        if taskless:
            both = ((queue, lists.get(_HAS_TASKS, []) + lists.get(_TASKLESS, [])) for queue, lists in queues)
            return {queue: sorted(jobs, key=JOB_ORDER) for queue, jobs in both}
        return {queue: lists[_HAS_TASKS] for queue, lists in queues if _HAS_TASKS in lists}

    def by_amount(self, plugins: SessionPlugins) -> dict[str, tuple[list[WaitingJob], list[list[WaitingJob]]]]:
        """By queue, the jobs with tasks that are not uniform, and a list of the uniform ones for each amount.

        A uniform job's tasks are all pending, and the queue's limits cannot tell one from another.
        """
        return {
            queue: (lists.get(_MIXED, []), [jobs for name, jobs in lists.items() if isinstance(name, tuple)])
            for queue, lists in self.current(plugins).items()
            if _HAS_TASKS in lists
        }

    def _lists_of(self, job: Job, plugins: SessionPlugins) -> Sequence[Hashable]:
        if job.group.phase == "Pending" or job.ready >= max(len(job.tasks), job.group.min_member):
            return ()
        if plugins.job_valid(job) is not None:
            return ()
        if not (job.pending or job.pipelined):
            return (_TASKLESS,)
        return _HAS_TASKS, _uniform_amount(job) or _MIXED

    def _add(self, waiting: WaitingJob, names: Sequence[Hashable]) -> None:
        # This also reads its tasks while they are all pending, for a wait reason that is given later.
        waiting.is_uniform = isinstance(names[-1], tuple) and bool(waiting.tasks)
        super()._add(waiting, names)


def _uniform_amount(job: Job) -> tuple[tuple[str, float], ...] | None:
    group = job.group
    if len(job.pending) < len(job.tasks) or job.pending_best_effort:
        return None
    if group.network_topology is not None or group.sub_group_policies:
        return None
    amount = next(iter(job.pending.values())).amount
    for task in job.pending.values():
        if task.amount != amount or task.pod.template.gates or task.pod.template.resource_claims:
            return None
    return tuple(amount.items())


def _differ_in_quota(first: Task, second: Task) -> bool:
    has_claims = first.pod.template.resource_claims or second.pod.template.resource_claims
    return bool(has_claims) or first.amount != second.amount
