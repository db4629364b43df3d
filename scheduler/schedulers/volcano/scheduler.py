"""Volcano's cycle, as `runOnce` in scheduler.go: open a session, run each configured action, and close it."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, partial

from msgspec.structs import replace

from scheduler.dra.ledger import DeviceLedger
from scheduler.formats.validation import errors_at
from scheduler.framework.gang import Gang
from scheduler.framework.interface import Filter, Scorer
from scheduler.framework.scheduler import NodeEvaluation, Options, Report, Scheduler
from scheduler.model.cluster import Cluster, PodGroup, Unmodelled
from scheduler.model.columns import Mask
from scheduler.model.durations import parse_duration
from scheduler.model.pods import Pod, Template, group_key
from scheduler.model.result import QueueReport
from scheduler.model.state import State
from scheduler.plugins.predicates import FutureIdleFit
from scheduler.schedulers.volcano import caveats, reports
from scheduler.schedulers.volcano.actions.registry import ACTIONS
from scheduler.schedulers.volcano.behaviour import Behaviour
from scheduler.schedulers.volcano.cache import SchedulerCache
from scheduler.schedulers.volcano.cluster_info import cluster_for_volcano, ignored_provisioners, template_for_volcano
from scheduler.schedulers.volcano.jobs import Job, Task, TaskStatus
from scheduler.schedulers.volcano.node_selection import NodeSelection
from scheduler.schedulers.volcano.queue_shares import queue_shares
from scheduler.schedulers.volcano.resolved import VolcanoConfig
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.session_memory import SessionMemory

_ANY_POD = Template()
_SHORTEST_PERIOD = 0.001


class VolcanoScheduler(Scheduler):
    def __init__(self, cluster: Cluster, config: VolcanoConfig, options: Options, state: State | None = None) -> None:
        self._config, self._behaviour = config, Behaviour.of(config.version)
        if state is None:
            cluster = cluster_for_volcano(cluster, config)
            see = partial(template_for_volcano, behaviour=self._behaviour, ignored=ignored_provisioners(config))
            # A timed run adds claims to the state's cluster.
            state = State(cluster, cluster.nodes, lambda pod: see(pod, state.cluster if state else cluster))
        super().__init__(state)
        self.keeps_group_on_restart = self._behaviour.keeps_group
        self._selection = NodeSelection(state, config, self._behaviour, options)
        self._cache = SchedulerCache(state, self.serves, self._selection.ties, self._behaviour)
        self._memory = SessionMemory(state, self._cache, config)
        queues = {queue.name: queue for queue in state.cluster.queues}
        self._before = reports.queue_totals(self._cache.jobs(), queues, state.cluster)

    @cached_property
    def session(self) -> Session:
        """The latest cycle's session."""
        return self._open(self.state.cluster.now)

    @property
    def cycle_period(self) -> float:
        with errors_at("--schedule-period"):
            return max(parse_duration(self._config.flags.get("schedule-period", "1s")), _SHORTEST_PERIOD)

    def serves(self, pod: Pod) -> bool:
        return pod.template.scheduler in self._config.scheduler_names

    def cycle(self, now: float) -> bool:
        state = self.state
        self._create_admitted_pods(now)
        evictions = len(state.evictions)
        self.open_cycle(now)
        session = self.session
        session.repeats_after_binding = self.runs_until_settled
        for name in self._config.actions:
            if run := ACTIONS[name].run:
                run(session)
        if state.pipelined and state.cluster.dra.classes:
            state.ledger(DeviceLedger).note_pipelined()
        session.close()
        return session.progressed or evictions != len(state.evictions)

    def wakes_at(self, now: float) -> float | None:
        return min(filter(None, (ask() for _, ask in self.session.plugins.hooks["wakes_at"])), default=None)

    def open_cycle(self, now: float) -> None:
        self.state.open_cycle()
        if "session" in vars(self):
            self.session.discard()
        self.session = self._open(now)

    def evaluate(self, pod: Pod, start: int | None = None, within: Mask | None = None) -> NodeEvaluation:
        self._cache.sync()
        task = self.session.tasks.get(pod.key) or Task(pod, Job(PodGroup(key=pod.key), 0), {}, TaskStatus.Pending)
        return self._selection.evaluate(task, start, within)

    def queues(self) -> dict[str, QueueReport]:
        """Only what a timed run's meter reads: what the queues with jobs deserve, hold and wait for."""
        session, claims = self.session, self.state.cluster.dra
        self._cache.sync()
        if claims.claims or claims.templates:
            return reports.queue_reports(session, self._before)
        return queue_shares(session)

    def job_of(self, pod: Pod) -> str:
        return group_key(pod)

    def gangs(self, pods: Iterable[Pod]) -> list[Gang]:
        state, members, ended = self.state, defaultdict(list), defaultdict(list)
        for pod in pods:
            members[group_key(pod)].append(pod)
        # A job that came and went in a timed run has no group any more, but would be submitted as it was.
        for pod in state.created.values():
            if (key := group_key(pod)) and key not in state.groups and self.serves(pod):
                ended[key].append(pod)
        groups = [(state.groups[key], own) for key, own in members.items() if key in state.groups]
        groups += [(PodGroup(key=key, min_member=len(own)), own) for key, own in ended.items()]
        ordered = any(plugin.name == "priority" and "TaskOrder" in plugin.flags for plugin in self._config.plugins)
        return [
            Gang(group.key, own, group.min_member, group.labels, group.annotations, ordered) for group, own in groups
        ]

    def filters(self, pod: Template) -> Iterable[Filter] | None:
        if self.session.plugins.hooks["predicate"]:
            return None
        return [FutureIdleFit(), *(rule for plugin in self._config.plugins for rule in plugin.filters.values())]

    def scorers(self, pod: Template) -> Mapping[str, Scorer]:
        return {name: scorer for plugin in self._config.plugins for name, scorer in plugin.scorers.items()}

    def brief_report(self) -> Report:
        session = self.session
        session.give_late_reasons()
        self._cache.sync()
        jobs = self._cache.jobs()
        served = [pod for pod in self.state.unbound.values() if self.serves(pod) and not pod.template.terminating]
        return Report(
            pending=reports.pending_reasons(session, jobs, served),
            jobs={job.group.key: reports.job_report(session, job) for job in jobs},
            queues=reports.queue_reports(session, self._before),
        )

    def unmodelled(self) -> list[Unmodelled]:
        self._cache.sync()
        return list(caveats.unmodelled(self.session, self._placed()))

    def report(self) -> Report:
        brief, placed = self.brief_report(), self._placed()
        return dataclasses.replace(
            brief,
            idle_scorers=sorted(self._selection.idle_scorers),
            findings=list(caveats.missed_anti_affinity(self.session, placed)),
            unmodelled=list(caveats.unmodelled(self.session, placed)),
        )

    def _placed(self) -> list[Pod]:
        """The pods that it has placed, and that have not started."""
        pods = self.state.pods
        return [pod for key in self.state.where if not (pod := pods[key]).node]

    def _open(self, now: float) -> Session:
        self._cache.sync()
        self._cache.sync_groups()
        self.state.now = now
        # Plugins create their ledgers on first use, which must come before the cycle's first placement.
        self._selection.ranker.fit(_ANY_POD)
        self._selection.ranker.scores(_ANY_POD)
        return Session(self.state, self._config, self._behaviour, self._memory, self._selection, now)

    def _create_admitted_pods(self, now: float) -> None:
        """Create the pods of admitted groups, as the job controller does between cycles."""
        state = self.state
        for group in self._cache.due_groups():
            for pod in group.uncreated_pods:
                state.submit(replace(pod, created=now))
            state.groups[group.key] = replace(group, uncreated_pods=())
