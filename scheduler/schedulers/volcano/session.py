"""One scheduling cycle: the jobs, queues and plugins that its actions share. Mirrors `framework/session.go`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

from scheduler.model.cluster import Queue
from scheduler.model.columns import Mask
from scheduler.model.state import State
from scheduler.schedulers.volcano.amounts import Amount, amount_of
from scheduler.schedulers.volcano.behaviour import Behaviour
from scheduler.schedulers.volcano.jobs import Job, Task, TaskStatus, WaitReason
from scheduler.schedulers.volcano.node_selection import NodeSelection
from scheduler.schedulers.volcano.plugins.base import HOOK_FLAGS, SessionInfo
from scheduler.schedulers.volcano.plugins.gang import GangPlugin
from scheduler.schedulers.volcano.plugins.quota import OverBound
from scheduler.schedulers.volcano.resolved import VolcanoConfig
from scheduler.schedulers.volcano.session_memory import SessionMemory
from scheduler.schedulers.volcano.session_plugins import SessionPlugins
from scheduler.schedulers.volcano.statement import Statement, release
from scheduler.schedulers.volcano.waiting_jobs import AdmittedJobs, WaitingJob


class Session:
    def __init__(
        self,
        state: State,
        config: VolcanoConfig,
        behaviour: Behaviour,
        memory: SessionMemory,
        selection: NodeSelection,
        now: float,
    ) -> None:
        self.state, self.config, self.behaviour, self.selection = state, config, behaviour, selection
        self._memory, self.cache = memory, memory.cache
        self.tasks, self.queues, self.tried = self.cache.tasks, self.cache.queues, memory.tried
        self.victim_table = memory.victim_table
        self.jobs: Collection[Job] = self.cache.served
        self.progressed = False
        """Whether this cycle changed something, so that the next could decide otherwise."""
        self.repeats_after_binding = False
        """Whether another cycle will replace this one's wait reasons if it binds a pod."""
        self.eviction_notes: dict[Job, list[str]] = defaultdict(list)
        """Why an action evicted nothing for a starving job."""
        self.late_reasons: list[Callable[[], Iterable[Job]]] = []
        """Each sets the wait reasons of some jobs that were not tried, and returns those jobs."""
        self.late_refusals: list[tuple[list[WaitingJob], WaitReason]] = []
        """Jobs whose queue refused them a turn in allocate, and the reason that is theirs unless they have one."""
        self._first_phases: dict[Job, str] = {}
        present, total = _present(state, behaviour)
        memory.open(total)
        self.info = SessionInfo(
            state=state,
            config=config,
            behaviour=behaviour,
            now=now,
            jobs=self.jobs,
            totals=self.cache.totals(),
            queues=self.queues,
            present=present,
            total=total,
            ties=selection.ties,
            feasible_nodes=lambda template: selection.ranker.fit(template).mask(),
            reused=memory.reused,
        )
        self.plugins = SessionPlugins(self.info)
        hooks = self.plugins.hooks
        self.queues_have_keys = len(hooks["queue_key"]) == len(hooks["queue_order"])
        """Whether the order of two queues goes by a key of each, and so is a total order."""
        selection.prefiltered.clear()
        selection.explains = True
        selection.present = None if present is state.nodes.everywhere else present
        selection.predicates, selection.scorers = hooks["predicate"], hooks["node_order"]

    @cached_property
    def runs_filters(self) -> bool:
        """Whether the plugin `predicates` has any filter."""
        predicates = self.config.plugin("predicates")
        return bool(predicates and predicates.filters)

    def statement(self) -> Statement:
        return Statement(self.state, self.plugins)

    def set_phase(self, job: Job, phase: str) -> None:
        if job.group.phase != phase:
            self._first_phases.setdefault(job, job.group.phase)
            self.cache.set_phase(job, phase)

    def unadmitted_jobs(self) -> Mapping[str, Mapping[Hashable, list[WaitingJob]]]:
        """By queue, a sorted list of the Pending jobs for each minimum."""
        index = self._memory.unadmitted
        if not self._memory.is_steady:
            index.forget_answers()
        lists = index.current(self.plugins)
        if self.queues_have_keys:
            return lists
        return dict(sorted(lists.items(), key=lambda item: min(map(self._first_position, item[1].values()))))

    def admitted_jobs(
        self, wanted: Callable[[WaitingJob], object], *, taskless: bool = False
    ) -> dict[str, list[WaitingJob]]:
        """By queue and in order, the admitted and valid jobs for which `wanted` is true.

        A job with no pending or pipelined task is left out unless `taskless`, or unless it could change the order of
        the queues. One whose tasks are all ready, and are enough, is always left out.
        The caller adds those that it tries to `tried`.
        """
        index, found = self._admitted(), {}
        for queue, members in index.by_queue(self.plugins, taskless=taskless or not self.queues_have_keys).items():
            if chosen := list(filter(wanted, members)):
                found[queue] = chosen
        if self.queues_have_keys:
            return found
        return dict(sorted(found.items(), key=lambda item: self._first_position(item[1])))

    def job_lists(
        self, wanted: Callable[[WaitingJob], object], *, uniform: bool = True
    ) -> dict[str, list[list[WaitingJob]]]:
        """`admitted_jobs` in several sorted lists. Uniform jobs may be among them although they are not `wanted`.

        A list that begins with a uniform job is for one amount, if `queues_have_keys`. Without `uniform`, no uniform
        job may be `wanted`.
        """
        if not self.queues_have_keys:
            return {queue: [jobs] for queue, jobs in self.admitted_jobs(wanted).items()}
        found = {}
        for queue, (mixed, by_amount) in self._admitted().by_amount(self.plugins).items():
            lists = by_amount if uniform else []
            if chosen := list(filter(wanted, mixed)):
                lists.append(chosen)
            if lists:
                found[queue] = lists
        return found

    def valid_jobs(self, wanted: Callable[[Job], object], *, uniform: bool = True) -> dict[str, list[Job]]:
        """The jobs of `admitted_jobs`, in the order of their groups. They count as tried."""
        found = defaultdict(list)
        lists = chain.from_iterable(self.job_lists(lambda waiting: wanted(waiting.job), uniform=uniform).values())
        for job in self.in_group_order(waiting.job for jobs in lists for waiting in jobs if wanted(waiting.job)):
            found[job.group.queue].append(job)
            self.tried.add(job)
        return found

    def in_group_order(self, jobs: Iterable[Job]) -> list[Job]:
        return sorted(jobs, key=self.cache.served.__getitem__)

    def queue_key(self, queue: Queue) -> Any:
        """QueueOrderFn as a sort key. If `queues_have_keys`, it is out of date once the queue's allocation changes."""
        if not self.queues_have_keys:
            return self.plugins.queue_key(queue)
        return [key_of(queue) for _, key_of in self.plugins.hooks["queue_key"]], queue.created, queue.name

    def sorted_queues(self, names: Iterable[str]) -> list[Queue]:
        queues = [self.queues[name] for name in names]
        return sorted(queues, key=self.queue_key) if len(queues) > 1 else queues

    def names_by_tier(self, hook: str) -> list[list[str]]:
        """The plugins that have the hook, for each tier in which any does."""

        def read() -> list[list[str]]:
            names, flag = dict(self.plugins.hooks[hook]), HOOK_FLAGS[hook]
            tiers = ([it.name for it in tier if it.name in names and flag in it.flags] for tier in self.config.tiers)
            return list(filter(None, tiers))

        return self.info.reuse(hook, None, read)

    def preemptor_tasks(self, job: Job) -> list[Task]:
        """The job's pending tasks that may evict others, in order."""
        return self.plugins.sorted_tasks(task for task in job.pending.values() if not task.pod.template.gates)

    def never_preempts(self, task: Task) -> bool:
        return self.behaviour.preemption_policy and not task.pod.template.preempts

    def close(self) -> None:
        """Update the PodGroups' phases and the nominations, and release tasks that were placed but not bound."""
        state, gang, changed = self.state, self.plugins.find(GangPlugin), self._memory.changed
        self.cache.note_own_steps()
        for job in self.in_group_order(changed & self.cache.served.keys()):
            leaving = 0
            if job.counts[TaskStatus.Releasing] and self.behaviour.counts_releasing:
                releasing = (task.pod for task in job.tasks.values() if task.status is TaskStatus.Releasing)
                leaving = sum(bool(pod.node) or pod.key in state.evicted for pod in releasing)
            self.set_phase(job, _phase(job, leaving, unschedulable=gang is not None and not job.is_ready))
            self.progressed |= job.counts[TaskStatus.Binding] > 0
            for key, attempt in job.attempts.items():
                task = job.tasks[key]
                # Volcano nominates a task even if its evictions were discarded.
                if attempt.evicted and state.nominated.get(key) != attempt.row:
                    state.nominate(task.pod, attempt.row)
                    # A nominated task does not preempt again, so only a job with tasks to spare can do better next.
                    self.progressed |= task.status is TaskStatus.Pipelined or job.group.min_member < len(job.tasks)
                if task.status in (TaskStatus.Allocated, TaskStatus.Pipelined):
                    release(task, state, self.plugins)
        changed.clear()
        self.cache.skip_own_steps()
        # Only enqueue reads the phases of admitted groups, so they matter only while some group is Pending.
        before = {phase for job, phase in self._first_phases.items() if phase != job.group.phase}
        self.progressed |= bool(before) and ("Pending" in before or bool(self.cache.pending_groups))

    def discard(self) -> None:
        """Make the session unusable. Its plugins refer to one another, and would be left for the garbage collector."""
        vars(self.plugins).clear()

    def give_late_reasons(self) -> None:
        """Complete the jobs' wait reasons. A cycle leaves some out, since only those of the last cycle are read."""
        while self.late_reasons:
            self.tried.update(self.late_reasons.pop()())
        self.give_late_refusals()

    def give_late_refusals(self) -> None:
        for jobs, reason in self.late_refusals:
            for waiting in jobs:
                own = reason.about(waiting.tasks[0]) if isinstance(reason, OverBound) else reason
                waiting.job.wait_reason = waiting.job.wait_reason or own
                self.tried.add(waiting.job)
        self.late_refusals.clear()

    def _admitted(self) -> AdmittedJobs:
        if not self._memory.is_steady:
            self._memory.admitted.forget_answers()
        return self._memory.admitted

    def _first_position(self, members: Iterable[WaitingJob]) -> int:
        """An order that is not total depends on how the queues come, which is as their first jobs do."""
        return min(self.cache.served[waiting.job] for waiting in members)


def _present(state: State, behaviour: Behaviour) -> tuple[Mask, Amount]:
    """The nodes that this version of Volcano sees, and their allocatable resources."""
    nodes = state.nodes

    def with_total(present: Mask) -> tuple[Mask, Amount]:
        resources = nodes.lasting("resources", lambda: {name: 0 for node in nodes.list for name in node.allocatable})
        total = amount_of({name: int(nodes.allocatable[name][present].sum()) for name in resources})
        return nodes.everywhere if present.all() else present, total

    present = nodes.everywhere
    if not behaviour.keeps_unready:
        present = nodes.ready
    if behaviour.keeps_overfull:
        return nodes.memo(("present", behaviour.keeps_unready), lambda: with_total(present))
    for name, used in state.used.items():
        present = present & (used <= nodes.allocatable[name]) if name != "pods" else present
    return with_total(present)


def _phase(job: Job, leaving: int, *, unschedulable: bool) -> str:
    """Mirrors `getPodGroupPhase`. Tasks that were bound in this cycle do not count yet, but `leaving` ones do."""
    counts = job.counts
    active = counts[TaskStatus.Bound] + counts[TaskStatus.Running] + leaving
    has_minimum = active + job.finished >= job.group.min_member
    only_leaves = leaving and has_minimum and not job.pending and not job.pipelined
    if counts[TaskStatus.Running] and unschedulable and not only_leaves:
        return "Unknown"
    if has_minimum:
        return "Running" if active else "Completed"
    return "Inqueue" if job.group.phase == "Inqueue" else "Pending"
