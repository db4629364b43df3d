"""Calls the plugins' hooks and combines their answers, tier by tier. Mirrors `framework/session_plugins.go`."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cmp_to_key
from typing import Any, Literal, TypeVar

from scheduler.model.cluster import Queue
from scheduler.schedulers.volcano.jobs import Job, SubJob, Task, WaitReason
from scheduler.schedulers.volcano.plugins.base import HOOK_FLAGS, SessionInfo, SessionPlugin
from scheduler.schedulers.volcano.plugins.capacity import CapacityPlugin
from scheduler.schedulers.volcano.plugins.registry import PLUGINS, entry_name

P = TypeVar("P", bound=SessionPlugin)
VictimHook = Literal["preemptable", "reclaimable", "gang_preemptable", "gang_reclaimable"]
BoundHook = tuple[str, Callable[..., Any]]
"""A plugin's name, and its method for one hook."""


class SessionPlugins:
    """The plugins of one session. The methods that return a `WaitReason` return None if no plugin objects."""

    def __init__(self, info: SessionInfo) -> None:
        self._info, self._ties = info, info.ties
        self._plugins: list[SessionPlugin] = []
        self._by_tier: dict[str, list[list[BoundHook]]] = defaultdict(list)
        """Without the tiers in which no plugin has the hook."""
        self.hooks: dict[str, list[BoundHook]] = defaultdict(list)
        for tier in info.config.tiers:
            found: dict[str, list[BoundHook]] = defaultdict(list)
            for option in tier:
                entry = PLUGINS[entry_name(option.name)]
                self._plugins.append(plugin := entry.session_plugin(option, info))
                for hook in filter(plugin.has_hook, entry.overridden_hooks):
                    if hook not in HOOK_FLAGS or HOOK_FLAGS[hook] in option.flags:
                        found[hook].append((option.name, getattr(plugin, hook)))
            for hook, calls in found.items():
                self._by_tier[hook].append(calls)
                self.hooks[hook] += calls
        self.queue_key = cmp_to_key(self._queue_order)
        if capacity := self.find(CapacityPlugin):
            capacity.sorted_victims = self.sorted_victims

    def find(self, kind: type[P]) -> P | None:
        return next((plugin for plugin in self._plugins if isinstance(plugin, kind)), None)

    def job_key(self, job: Job) -> tuple[Any, ...]:
        return (*[call(job) for _, call in self.hooks["job_key"]], job.group.created, job.sort_name)

    def sorted_tasks(self, tasks: Iterable[Task]) -> list[Task]:
        tasks = list(tasks)
        if len(tasks) < 2:
            return tasks
        indexes = [task.index for task in tasks]
        if 0 < indexes.count(None) < len(tasks):
            return sorted(tasks, key=cmp_to_key(self._task_order))
        columns: list[Iterable[Any]] = [*(map(call, tasks) for _, call in self.hooks["task_key"]), indexes]
        if len(set(indexes)) < len(tasks):
            columns.append(map(self._age, tasks))
        keys = dict(zip(tasks, zip(*columns, strict=True), strict=True))
        return sorted(tasks, key=keys.__getitem__)

    def sorted_victims(self, preemptor: Task, victims: list[Task]) -> list[Task]:
        """The victims in the order in which they are evicted. Mirrors `BuildVictimsPriorityQueue`."""
        queues = self._info.queues
        preemptor_queue = queues[preemptor.job.group.queue]

        def order(left: Task, right: Task) -> int:
            first, second = queues[left.job.group.queue], queues[right.job.group.queue]
            if first is not second:
                keys = (self._keys("victim_queue_key", queue, preemptor_queue) for queue in (first, second))
                return _compare(*keys) or -self._queue_order(first, second)
            by_job = _compare(self._keys("job_key", right.job), self._keys("job_key", left.job))
            return by_job or -self._task_order(left, right)

        return sorted(victims, key=cmp_to_key(order))

    def job_valid(self, job: Job) -> WaitReason | None:
        return self._first_objection("job_valid", job)

    def overused(self, queue: Queue) -> WaitReason | None:
        return self._first_objection("overused", queue)

    def allocatable(self, task: Task) -> WaitReason | None:
        return self._first_objection("allocatable", task)

    def simulate_allocatable(self, task: Task) -> WaitReason | None:
        return self._first_objection("simulate_allocatable", task)

    def job_enqueueable(self, job: Job) -> WaitReason | None:
        outcome = self._vote("job_enqueueable", job)
        return outcome if isinstance(outcome, WaitReason) else None

    def job_enqueued(self, job: Job) -> None:
        for _, call in self.hooks["job_enqueued"]:
            call(job)

    def count_task(self, task: Task, sign: int) -> None:
        for _, call in self.hooks["count_task"]:
            call(task, sign)

    def job_ready(self, job: Job) -> bool:
        for _, call in self.hooks["job_ready"]:  # noqa: SIM110  It runs for each task, and `all` takes twice as long.
            if not call(job):
                return False
        return True

    def tasks_lacking(self, job: Job, sub_job: SubJob | None) -> int:
        """How many more tasks the sub-job, or else the job, is sure to need before it is ready."""
        hook, gang = ("sub_job_ready", sub_job) if sub_job and job.policies else ("job_ready", job)
        lacking = gang.min_member - gang.ready - gang.pending_best_effort
        return lacking if lacking > 0 and [name for name, _ in self.hooks[hook]] == ["gang"] else 0

    def job_pipelined(self, job: Job) -> bool:
        return self._vote("job_pipelined", job) is True

    def sub_job_key(self, sub_job: SubJob) -> tuple[Any, ...]:
        return (*self._keys("sub_job_key", sub_job), sub_job.index, sub_job.name)

    def sub_job_ready(self, sub_job: SubJob) -> bool:
        if not sub_job.job.policies:
            return self.job_ready(sub_job.job)
        return all(call(sub_job) for _, call in self.hooks["sub_job_ready"])

    def sub_job_pipelined(self, sub_job: SubJob) -> bool:
        if not sub_job.job.policies:
            return self.job_pipelined(sub_job.job)
        return self._vote("sub_job_pipelined", sub_job) is True

    def job_starving(self, job: Job) -> bool:
        tier = next(filter(None, self._by_tier["job_starving"]), [])
        return bool(tier) and all(call(job) for _, call in tier)

    def preemptive(self, tasks: list[Task]) -> bool:
        return all(call(tasks) for _, call in self.hooks["preemptive"])

    def victims(self, hook: VictimHook, task: Task, candidates: list[Task]) -> tuple[list[Task], str]:
        """The victims that a whole tier agrees on, and its plugins' names. A tier with none leaves it to the next."""
        replaces = self._info.behaviour.replaces_empty_victims
        victims: list[Task] | None = None
        for tier in self._by_tier[hook]:
            for _, call in tier:
                offered = call(task, candidates)
                if not offered:
                    victims = None if replaces or victims is None else []
                    break
                victims = offered if victims is None else list(filter(set(offered).__contains__, victims))
                if replaces and not victims:
                    victims = None
            if victims:
                return victims, ", ".join(name for name, _ in tier)
        return [], ""

    def _first_objection(self, hook: str, subject: Job | Queue | Task) -> WaitReason | None:
        for _, call in self.hooks[hook]:
            if isinstance(reason := call(subject), WaitReason):
                return reason
        return None

    def _vote(self, hook: str, job: Job | SubJob) -> WaitReason | bool:
        """The first tier in which any plugin votes decides. Within that tier, one rejection wins."""
        for tier in self._by_tier[hook]:
            permitted = False
            for _, call in tier:
                vote: WaitReason | bool | None = call(job)
                if vote is not None and vote is not True:
                    return vote
                permitted |= vote is True
            if permitted:
                break
        return True

    def _keys(self, hook: str, *subject: object) -> list[float]:
        return [call(*subject) for _, call in self.hooks[hook]]

    def _queue_order(self, left: Queue, right: Queue) -> int:
        for _, call in self.hooks["queue_order"]:
            if order := call(left, right):
                return -1 if order < 0 else 1
        return _compare((left.created, left.name), (right.created, right.name))

    def _age(self, task: Task) -> tuple[float, str]:
        pod = task.pod
        if self._info.behaviour.orders_by_uid and not pod.recreated:
            return pod.created, self._ties.uid(pod.uid)
        # A recreated pod still carries the UID of the pod that it replaces, so its own is drawn.
        attempt = 0 if self._info.behaviour.orders_by_uid else task.job.redraws
        return pod.created, self._ties.draw(pod.uid, str(attempt)).hex()

    def _task_order(self, left: Task, right: Task) -> int:
        by_key = _compare(self._keys("task_key", left), self._keys("task_key", right))
        by_index = 0 if left.index is None or right.index is None else left.index - right.index
        return by_key or by_index or _compare(self._age(left), self._age(right))


def _compare(left: Any, right: Any) -> int:
    return int(left > right) - int(left < right)
