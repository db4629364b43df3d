"""Volcano's cycle: the configured actions, once each, on a fresh view of the cluster."""

from collections.abc import Callable
from functools import cached_property, partial

from msgspec.structs import replace

from scheduler.model.cluster import Cluster, PodGroup
from scheduler.model.columns import Mask
from scheduler.model.pods import Pod, Template
from scheduler.model.result import QueueReport
from scheduler.model.state import State
from scheduler.placement.engine import Options, Report, Verdict
from scheduler.volcano import caveats, reporting
from scheduler.volcano.actions.allocate import allocate
from scheduler.volcano.actions.backfill import backfill
from scheduler.volcano.actions.enqueue import enqueue
from scheduler.volcano.actions.preempt import preempt
from scheduler.volcano.actions.reclaim import reclaim
from scheduler.volcano.behaviour import Behaviour
from scheduler.volcano.jobs import Job, Status, Task
from scheduler.volcano.policies.ascend.policy import AscendNpu
from scheduler.volcano.policies.ascend.settings import Settings
from scheduler.volcano.roster import Roster
from scheduler.volcano.search import Search
from scheduler.volcano.session import Session
from scheduler.volcano.sight import seen_cluster, seen_template
from scheduler.volcano.tiers import VolcanoConfig

ACTIONS: dict[str, Callable[[Session], None]] = {
    "enqueue": enqueue,
    "allocate": allocate,
    "backfill": backfill,
    "preempt": preempt,
    "reclaim": reclaim,
}


class VolcanoEngine:
    def __init__(
        self, cluster: Cluster, config: VolcanoConfig, options: Options, *, state: State | None = None
    ) -> None:
        """With a `state`, this is the scheduler after a restart."""
        self._config, self._behaviour = config, Behaviour.of(config.version)
        if state is None:
            cluster = seen_cluster(cluster, config)
            state = State(cluster, cluster.nodes, partial(seen_template, cluster=cluster, behaviour=self._behaviour))
        self.state = state
        self._search = Search(state, config, self._behaviour, options)
        self._roster = Roster(state, self.serves, self._search.ties, counts_pods=self._behaviour.counts_pods)
        self._ascend = Settings.of(config)
        self._before = reporting.queue_totals(self._roster.jobs(), {each.name: each for each in state.cluster.queues})

    @cached_property
    def session(self) -> Session:
        """That of the latest cycle."""
        return self._open(self.state.cluster.now)

    def serves(self, pod: Pod) -> bool:
        return pod.template.scheduler in self._config.scheduler_names

    def cycle(self, now: float) -> bool:
        state = self.state
        self._create_admitted_pods(now)
        before, evictions = [group.phase for group in state.groups.values()], len(state.evictions)
        self.open_cycle(now)
        session = self.session
        for name in self._config.actions:
            if name in ACTIONS:
                ACTIONS[name](session)
        session.close()
        self._roster.skip_own_steps()
        after = [group.phase for group in state.groups.values()]
        # Only admission goes by the phases of admitted groups, so they matter only while some group awaits it.
        rephased = before != after and ("Pending" in before or "Pending" in after)
        return session.progressed or rephased or evictions != len(state.evictions)

    def wakes_at(self, now: float) -> float | None:
        return min(filter(None, (ask() for _, ask in self.session.council.voters["wakes_at"])), default=None)

    def open_cycle(self, now: float) -> None:
        self.state.open_cycle()
        self.session = self._open(now)

    def verdict(self, pod: Pod, start: int | None = None, within: Mask | None = None) -> Verdict:
        self._roster.sync()
        task = self.session.tasks.get(pod.key) or Task(pod, Job(PodGroup(key=pod.key), 0), {}, Status.Pending)
        return self._search.verdict(task, start, within)

    def queues(self) -> dict[str, QueueReport]:
        self._roster.sync()
        return reporting.queue_reports(self.session, self._before)

    def report(self) -> Report:
        state, session, search = self.state, self.session, self._search
        self._roster.sync()
        jobs = self._roster.jobs()
        served = [pod for pod in state.unbound.values() if self.serves(pod) and not pod.template.terminating]
        placed = [pod for key in state.where if not (pod := state.pods[key]).node]
        idle_policies = {name for name, _ in search.scorers} - search.active_policies
        return Report(
            pending=reporting.pending_reasons(session, jobs, served),
            jobs={job.group.key: reporting.job_report(session, job) for job in jobs},
            queues=self.queues(),
            idle_scorers=sorted(search.ranker.idle | idle_policies),
            findings=list(caveats.missed_anti_affinity(session, placed)),
            unmodelled=list(caveats.unmodelled(session, placed)),
        )

    def _open(self, now: float) -> Session:
        self._roster.sync()
        # Rules that keep books begin them on first use, which must come before the cycle's first placement.
        self._search.ranker.fit(_ANY_POD)
        self._search.ranker.scores(_ANY_POD)
        session = Session(self.state, self._config, self._behaviour, self._roster, self._search, now)
        if self._ascend and (npu := session.council.find(AscendNpu)):
            npu.settings, npu.ties = self._ascend, self._search.ties
            npu.fitting = lambda pod: self._search.ranker.fit(pod).mask()
        return session

    def _create_admitted_pods(self, now: float) -> None:
        """What the job controller does between cycles."""
        state = self.state
        for key, group in state.groups.items():
            if group.unborn and group.phase != "Pending":
                for pod in group.unborn:
                    state.create(replace(pod, created=now))
                state.groups[key] = replace(group, unborn=())


_ANY_POD = Template()
