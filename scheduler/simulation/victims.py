"""The victims of a plain run. Each leaves at once, and is pending again under its own name if it would be recreated."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from msgspec.structs import replace

from scheduler.config.resolved import Resolved
from scheduler.model.pods import Pod
from scheduler.model.result import Eviction, JobReport
from scheduler.model.selectors import NodeTerm, Requirement
from scheduler.placement.engine import Engine
from scheduler.simulation.responses import Response, Responses
from scheduler.snapshot.builders.metadata import made_uid
from scheduler.snapshot.builders.templates import changed
from scheduler.snapshot.controllers import TRAINING_JOBS
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.job_policies import role_of
from scheduler.snapshot.kinds import VOLCANO
from scheduler.snapshot.moving import replacement
from scheduler.yunikorn.metadata import is_placeholder

# A chain of evictions, each caused by an earlier one's victim or preemptor, is taken for a loop at this length.
LONGEST_CHAIN = 20
LOOPING = "Evictions go round in a loop: a victim's replacement takes the room again, or evicts its own preemptor"


class Victims:
    def __init__(self, engine: Engine, config: Resolved) -> None:
        self._engine, self._state, self._config = engine, engine.state, config
        self._responses = Responses(engine.state.cluster)
        self._chains: Counter[str] = Counter()
        self._read = 0
        """How many of the state's evictions have been dealt with."""
        self._unstarted: set[str] = set()
        self.recreated: set[str] = set()
        self.looping: dict[str, Pod] = {}
        """Replacements that are kept from the scheduler, so that the run ends."""
        self.lost: dict[str, str] = {}
        """Why each pod that has gone for good did so."""
        self.ended: dict[str, JobReport] = {}
        """The jobs that an eviction ended."""

    def remove(self, now: float) -> None:
        """Delete the last cycle's victims, and do what their controllers would."""
        state = self._state
        evictions = [each for each in state.evictions[self._read :] if each.pod in state.evicted]
        self._chains.update({eviction.by for eviction in evictions})
        for eviction in evictions:
            self._chains[eviction.pod] = max(self._chains[eviction.pod] + 1, self._chains[eviction.by])
        leaving: dict[str, tuple[Eviction, Response]] = {}
        for eviction in evictions:
            if eviction.pod in leaving:
                continue
            victim = state.pods[eviction.pod]
            response = self._responses.to(victim)
            leaving[victim.key] = eviction, response
            if response.deletes != "nothing":
                leaving |= dict.fromkeys(self._take_siblings(victim, eviction, response), (eviction, response))
                self._reset_group(victim, response, now)
        for key, (eviction, response) in leaving.items():
            node = state.nodes.names[state.evicted[key]] if key in state.evicted else ""
            state.delete(state.pods[key])
            if not response.recreates:
                self.lost[key] = _why_lost(key, eviction, response)
                continue
            self.recreated.add(key)
            if self._chains[eviction.pod] >= LONGEST_CHAIN:
                self.looping[key] = self._replacement(key, node, now)
            else:
                self._create(self._replacement(key, node, now))
        self._read = len(state.evictions)

    def start_replacements(self, now: float) -> None:
        """Volcano reclaims only running pods, and a replacement that takes the room back is reclaimed again."""
        state = self._state
        for key in sorted(key for key in self._unstarted if key in state.where):
            self._unstarted.remove(key)
            state.start(state.pods[key], now)

    def close(self) -> None:
        """The last cycle is over, so the replacements that were kept back can join the pending pods."""
        for pod in self.looping.values():
            self._state.create(pod)

    @cached_property
    def _originals(self) -> dict[str, Pod]:
        """As the snapshot has them. The state's templates are as the scheduler reads them."""
        cluster = self._state.cluster
        unborn = (pod for group in cluster.groups for pod in group.unborn)
        return {pod.key: pod for pod in (*cluster.pods, *unborn)}

    @cached_property
    def _owned(self) -> dict[tuple[str, str], list[str]]:
        owned = defaultdict(list)
        for pod in self._originals.values():
            if owner := pod.template.owner:
                owned[owner.kind, pod.workload].append(pod.key)
        return owned

    def _take_siblings(self, victim: Pod, eviction: Eviction, response: Response) -> Iterable[str]:
        """Evict the pods that the controller deletes along with the victim. Those that wait only go."""
        state, owner = self._state, victim.template.owner
        siblings = self._owned[owner.kind, victim.workload] if owner else []
        # A Spark driver owns its executors.
        for key in (*siblings, *self._owned.get(("Pod", victim.key), ())):
            pod = state.pods.get(key)
            if pod is None or pod.finished or pod.template.terminating or is_placeholder(pod):
                continue
            if response.deletes == "task" and role_of(pod) != role_of(victim):
                continue
            if key in state.where:
                node, reason = state.nodes.names[state.where[key]], "job-restart" if response.recreates else "job-end"
                state.evictions.append(Eviction(pod=key, node=node, reason=reason, by=eviction.by, rule=response.cause))
                state.evict(pod)
            yield key

    def _reset_group(self, victim: Pod, response: Response, now: float) -> None:
        """A job that restarts must be admitted again, and one that ends gives up its PodGroup."""
        groups = self._state.groups
        group = groups.get(group_key(victim))
        if not response.recreates:
            reason = f"{victim.name} was evicted, and {response.cause}."
            report = JobReport(state="failed", queue=group.queue if group else "", reason=reason)
            self.ended[group.key if group else victim.workload] = report
        if group and response.recreates:
            groups[group.key] = replace(group, phase="Pending", created=now)
        elif group and (_is_of_volcano_job(victim) or "/podgroup-" in group.key):
            del groups[group.key]
            self.lost |= {pod.key: f"It was never created, as {response.cause}." for pod in group.unborn}

    def _replacement(self, key: str, node: str, now: float) -> Pod:
        pod = replacement(self._originals[key])
        template = pod.template
        if template.owner and template.owner.kind == "DaemonSet":
            only = NodeTerm(fields=(Requirement("metadata.name", "In", (node,)),))
            template = changed(template, node_affinity=replace(template.node_affinity, required=(only,)))
        uid = made_uid("Pod", f"{key}/{len(self._state.log)}")
        return replace(pod, template=template, uid=uid, created=now)

    def _create(self, pod: Pod) -> None:
        """A job's controller makes no pod while its PodGroup waits to be admitted."""
        state, owner = self._state, pod.template.owner
        is_volcanos = self._config.id.name == VOLCANO and self._engine.serves(pod)
        if is_volcanos:
            self._unstarted.add(pod.key)
        group = state.groups.get(group_key(pod))
        is_job = owner is not None and (owner.is_volcano_job or owner.kind in TRAINING_JOBS)
        if group and group.phase == "Pending" and is_job and is_volcanos:
            state.groups[group.key] = replace(group, unborn=(*group.unborn, pod))
        else:
            state.create(pod)


def _is_of_volcano_job(pod: Pod) -> bool:
    return pod.template.owner is not None and pod.template.owner.is_volcano_job


def _why_lost(key: str, eviction: Eviction, response: Response) -> str:
    if key != eviction.pod:
        return f"It was deleted when {eviction.pod} was evicted, as {response.cause}."
    return f"It was placed, and then evicted for {eviction.by}." + (
        f" It is not recreated, as {response.cause}." if response.cause else ""
    )
