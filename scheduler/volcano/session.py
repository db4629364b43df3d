"""One cycle: what it begins with, what the actions share, and how it ends."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from scheduler.model.cluster import Queue
from scheduler.model.columns import Mask
from scheduler.model.state import State
from scheduler.volcano.amounts import amount_of
from scheduler.volcano.behaviour import Behaviour
from scheduler.volcano.council import Council
from scheduler.volcano.jobs import Job, Status
from scheduler.volcano.policies.base import Opening
from scheduler.volcano.policies.gang import Gang
from scheduler.volcano.roster import Roster
from scheduler.volcano.search import Search
from scheduler.volcano.statement import Statement, release
from scheduler.volcano.tiers import VolcanoConfig


class Session:
    def __init__(
        self, state: State, config: VolcanoConfig, behaviour: Behaviour, roster: Roster, search: Search, now: float
    ) -> None:
        self.state, self.config, self.behaviour, self.search, self.now = state, config, behaviour, search, now
        self.tasks = roster.tasks
        self.queues = {queue.name: queue for queue in state.cluster.queues}
        self.jobs = [job for job in roster.jobs() if job.group.queue in self.queues]
        self.progressed = False
        """Whether the next cycle would begin from something new."""
        for job in self.jobs:
            job.forget_errors()
            job.attempts, job.hold = {}, None
            if job.counts[Status.Binding]:
                for task in job.tasks.values():
                    if task.status is Status.Binding:
                        job.relabel(task, Status.Bound)
        present = _present(state, behaviour)
        nodes = state.nodes
        resources = nodes.memo("resources", lambda: list({name: 0 for n in nodes.list for name in n.allocatable}))
        total = amount_of({name: int(nodes.allocatable[name][present].sum()) for name in resources})
        self.opening = Opening(
            state=state,
            behaviour=behaviour,
            now=now,
            jobs=self.jobs,
            queues=self.queues,
            present=present,
            total=total,
            ties=search.ties,
        )
        self.council = Council(config.tiers, self.opening)
        search.present = None if present.all() else present
        search.checkers, search.scorers = self.council.voters["checks"], self.council.voters["score"]

    def statement(self) -> Statement:
        return Statement(self.state, self.council)

    def set_phase(self, job: Job, phase: str) -> None:
        if job.group.phase != phase:
            job.group = self.state.groups[job.group.key] = replace(job.group, phase=phase)

    def valid_jobs(self, wanted: Callable[[Job], object]) -> dict[str, list[Job]]:
        """The admitted, valid jobs that an action wants, by queue."""
        found = defaultdict(list)
        for job in self.jobs:
            if job.group.phase != "Pending" and wanted(job) and not self.council.hold("invalid", job):
                found[job.group.queue].append(job)
        return found

    def in_order(self, queues: Iterable[str]) -> list[Queue]:
        return sorted((self.queues[name] for name in queues), key=self.council.queue_key)

    def close(self) -> None:
        """Set the groups' phases and nominations, and let go of room that was held but not bound."""
        state, gang = self.state, self.council.find(Gang)
        for job in self.jobs:
            self.set_phase(job, _phase(job, unschedulable=gang is not None and not job.is_ready))
            self.progressed |= job.counts[Status.Binding] > 0
            for key, attempt in job.attempts.items():
                task = job.tasks[key]
                if task.status is Status.Pipelined and attempt.evicted and state.nominated.get(key) != attempt.row:
                    state.nominate(task.pod, attempt.row)
                    self.progressed = True
                if task.status in (Status.Allocated, Status.Pipelined):
                    release(task, state, self.council)


def _present(state: State, behaviour: Behaviour) -> Mask:
    nodes = state.nodes
    present = nodes.everywhere
    if not behaviour.keeps_unready:
        present = nodes.memo("ready", lambda: nodes.mask(lambda node: node.ready))
    if not behaviour.keeps_overfull:
        for name, used in state.used.items():
            present = present & (used <= nodes.allocatable[name]) if name != "pods" else present
    return present


def _phase(job: Job, *, unschedulable: bool) -> str:
    """Pods bound in this very cycle do not count yet."""
    counts = job.counts
    if counts[Status.Running] and unschedulable:
        return "Unknown"
    active, finished = counts[Status.Bound] + counts[Status.Running], counts[Status.Succeeded] + counts[Status.Failed]
    if active + finished >= job.group.min_member:
        return "Running" if active else "Completed"
    return "Inqueue" if job.group.phase == "Inqueue" else "Pending"
