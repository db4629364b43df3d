"""A few whole jobs to move so that a waiting gang fits: stop them, let the gang start, and submit them again."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct, structs

from scheduler.analysis.answers import NO_ANSWER, Answer, CitedRun, features_of
from scheduler.analysis.copies import Workload, checked, new_pods
from scheduler.analysis.evictability import Evictability
from scheduler.analysis.occupancy import Ground, Progress, Room, as_left_by, pods_of, why_pending
from scheduler.analysis.withholding import reasons_to_withhold
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import VGPU_CORES
from scheduler.model.result import Result
from scheduler.model.words import counted
from scheduler.snapshot import moving
from scheduler.snapshot.controllers import workload_name
from scheduler.snapshot.draft import Draft, group_key
from scheduler.snapshot.events import TimedEvent
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.submitting import APPLICATION
from scheduler.snapshot.validation import suggest

_MOST_PLANS, _MOST_PRUNED, _NODES_WEIGHED = 16, 24, 64
_SYSTEM_PRIORITY = 2_000_000_000
_SCALED = ("ReplicaSet", "StatefulSet")
# Seconds until the jobs are stopped, by when the pending pods have been tried, and from their end to the run's.
_STOPPED_AT, _RETRIED_WITHIN = 60.0, 360.0
_QUESTION = (
    "Once the pods that can start today have, which jobs can be stopped so that the gang starts, and then be submitted "
    "again and all find nodes?"
)
_NOT_YET_RUNNING = "Some of the pods to move are still pending. They are taken to start where this seed puts them."
_CARDS = "Shared GPUs of pods that an earlier step placed count in their nodes' totals, and not card by card."


class JobMove(Struct, kw_only=True):
    job: str
    pods: int
    before: list[str]
    after: list[str]
    """The nodes that it runs on."""
    has_controller: bool
    """If not, its pods must be submitted again by hand."""


class Rearrangement(Answer, kw_only=True):
    """Its `runs` are that of the cluster as it is and, with `moves`, that in which those jobs are stopped."""

    fits: bool | None
    """None if it is withheld."""
    moves: list[JobMove] = []
    placements: dict[str, str | None] = {}
    """Where the gang's pods land."""


class _Proof(Struct):
    started: Result
    """The run in which the jobs are stopped."""
    returned: Result | None = None
    """The run in which they come back, if the gang started."""
    homeless: list[str] = []

    @property
    def holds(self) -> bool:
        return self.returned is not None and not self.homeless


def make_room(
    cluster: Cluster,
    setup: Setup,
    gang: Workload,
    *,
    scenario: Scenario | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Rearrangement:
    """The set is small, and no job of it is needless, but a smaller may exist. What else can start today has."""
    ground = without_gang = Ground.of(cluster, setup, scenario, seed, progress)
    if isinstance(gang, str):
        pods = _waiting(ground.cluster, gang)
    else:
        submitted = ground.extended(add=checked(gang))
        pods = new_pods(ground, submitted)
        ground = Ground.of(cluster, setup, submitted, seed, progress)
    if strangers := [pod for pod in pods if pod.template.scheduler not in ground.served]:
        raise InputError(f"{strangers[0].key} is not this scheduler's to place", "workload")
    today, mover = ground.today, _Mover(ground, pods)
    names, proof = (mover.search() if mover.waiting else None) or ([], None)
    results = [today, proof.started, proof.returned] if proof and proof.returned else [today]
    answer = Rearrangement(
        question=_QUESTION,
        fits=None,
        message=NO_ANSWER,
        withheld=reasons_to_withhold(*results),
        unmodelled=features_of(results),
    )
    if answer.withheld:
        return answer
    answer.runs = [CitedRun.of("With nothing moved", ground.scenario)]
    if not mover.waiting:
        answer.fits, answer.placements = True, {pod.key: today.placements[pod.key] for pod in pods}
        harm = without_gang.harm(today, answer.placements)
        answer.message = f"It starts as things are, but {harm}" if harm else "It fits as things are."
    elif proof and proof.returned:
        answer.fits, answer.placements = True, {pod.key: proof.started.placements[pod.key] for pod in pods}
        answer.moves = [_move(name, mover.jobs[name], proof.returned) for name in sorted(names)]
        answer.runs.append(CitedRun.of(f"With {counted(len(names), 'job')} stopped", mover.stopping(names)))
        moved = [pod for name in names for pod in mover.jobs[name]]
        answer.message = (
            f"Stop {counted(len(names), 'job')} ({counted(len(moved), 'pod')}), wait for the gang to start, then "
            f"submit {'it' if len(names) == 1 else 'them'} again. "
            "In runs of those steps, every pod of each found a node."
        )
        answer.unmodelled += mover.evictability.assumptions(moved)
        answer.unmodelled += [_NOT_YET_RUNNING] * any(pod.key in today.placements for pod in moved)
        answer.unmodelled += [_CARDS] * any(VGPU_CORES in pod.template.requests for pod in mover.cluster.pods)
    else:
        why = why_pending(today, min(mover.waiting, key=lambda pod: len(today.pending[pod.key])))
        answer.fits = False
        answer.message = f"No jobs were found that make room for it and can be placed again. As things are: {why}"
        if mover.refusals:
            answer.message += f" {counted(len(mover.refusals), 'job')} may not move. {mover.refusals[0]}"
    return answer


def _move(name: str, pods: list[Pod], returned: Result) -> JobMove:
    return JobMove(
        job=name,
        pods=len(pods),
        before=sorted({pod.node for pod in pods}),
        after=sorted({returned.placements[pod.key] or "" for pod in pods}),
        has_controller=all(pod.template.owner for pod in pods),
    )


class _Mover:
    def __init__(self, ground: Ground, gang: list[Pod]) -> None:
        self._ground, self._gang = ground, gang
        self.cluster = as_left_by(ground.cluster, ground.today)
        self.evictability = Evictability(self.cluster, ground.served)
        self.waiting = [pod for pod in gang if not ground.today.placements[pod.key]]
        own, running = {pod.key for pod in gang}, defaultdict(list)
        for pod in self.cluster.pods:
            if moving.is_running(pod) and not pod.template.terminating:
                running[_job_of(pod)].append(pod)
        refusals = {
            name: self.evictability.refusal(pods)
            for name, pods in running.items()
            if all(pod.key not in own and _is_candidate(pod, ground.served) for pod in pods)
        }
        self.refusals = list(filter(None, refusals.values()))
        self.jobs = {name: running[name] for name, refusal in refusals.items() if not refusal}
        self._disruptions = {name: self.evictability.disruptions(pods) for name, pods in self.jobs.items()}
        self._on: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        """By node, what each job that may move holds there."""
        for name, pods in self.jobs.items():
            for pod in pods:
                self._on[pod.node][name].update(pod.template.demand)

    def search(self) -> tuple[list[str], _Proof] | None:
        """Plan by resources and selectors, prove by runs, and learn from each proof that fails."""
        stuck: set[str] = set()
        wanted = [pod.template for pod in self.waiting]
        for _ in range(_MOST_PLANS):
            names = self._plan(wanted, stuck)
            if names is None:
                return None
            proof = self._prove(names)
            if proof.holds:
                return self._pruned(names, proof)
            if proof.returned:
                stuck.update(proof.homeless)
            else:
                # The scheduler used the room otherwise, or gave some to another pod that waits.
                wanted.append(self.waiting[len(wanted) % len(self.waiting)].template)
        return None

    def stopping(self, names: Sequence[str]) -> Scenario:
        """The scenario in which these jobs are stopped, as their users would stop them."""
        groups, events = {group.key for group in self.cluster.groups}, {}
        for pod in (pod for name in sorted(names) for pod in self.jobs[name]):
            owner = pod.template.owner
            target = workload_name(pod) if owner else group_key(pod) if group_key(pod) in groups else pod.key
            if owner and owner.kind in _SCALED:
                events[target] = TimedEvent(at=_STOPPED_AT, action="scale", target=target, replicas=0)
            else:
                events[target] = TimedEvent(at=_STOPPED_AT, action="delete", target=target)
        # A StatefulSet stops its pods one after another.
        stopping = max(sum(pod.template.grace for pod in self.jobs[name]) for name in names)
        until = _STOPPED_AT + stopping + _RETRIED_WITHIN
        return structs.replace(self._ground.scenario, events=tuple(events.values()), until=until)

    def _pruned(self, names: list[str], proof: _Proof) -> tuple[list[str], _Proof]:
        for name in sorted(names, key=self._cost, reverse=True)[:_MOST_PRUNED]:
            fewer = [each for each in names if each != name]
            if fewer and (without := self._prove(fewer)).holds:
                names, proof = fewer, without
        return names, proof

    def _plan(self, wanted: list[Template], stuck: Collection[str]) -> list[str] | None:
        """Each pod in turn, the largest first, takes the node that is cheapest to clear for it."""
        room, chosen = Room(self._ground.cluster, self._ground.today), list[str]()
        nodes, taken = room.nodes, ~room.nodes.everywhere
        for pod in sorted(wanted, key=lambda each: -max(n / nodes.divisor[r].min() for r, n in each.demand.items())):
            lack = sum((amount - room.free[name]).clip(0) / nodes.divisor[name] for name, amount in pod.demand.items())
            rows = (room.open_to(pod) & ~(taken & bool(pod.anti_affinity))).nonzero()[0]
            spent = sum((self._disruptions[name] for name in chosen), Counter[str]())
            options: list[tuple[int, int, int, list[str]]] = []
            for row in rows[np.argsort(np.asarray(lack)[rows], kind="stable")]:
                if (names := self._clearing(room, row, pod, {*stuck, *chosen}, spent)) is not None:
                    options.append((sum(map(self._cost, names)), len(options), row, names))
                    if not names or len(options) == _NODES_WEIGHED:
                        break
            if not options:
                return None
            _, _, row, names = min(options)
            chosen += names
            for leaver in (each for name in names for each in self.jobs[name] if each.node in nodes.row):
                for resource, amount in leaver.template.demand.items():
                    room.free[resource][nodes.row[leaver.node]] += amount
            for resource, amount in pod.demand.items():
                room.free[resource][row] -= amount
            taken[row] = True
        return chosen

    def _clearing(
        self, room: Room, row: int, pod: Template, barred: Collection[str], spent: Counter[str]
    ) -> list[str] | None:
        """Jobs whose leaving lets the pod onto a node, by how much of the lack each makes up for its cost.

        `spent` is what the jobs that are already chosen take of each disruption budget.
        """
        lack = +Counter({name: int(amount - room.free[name][row]) for name, amount in pod.demand.items()})
        here = {name: held for name, held in self._on[room.nodes.names[row]].items() if name not in barred}
        names = []
        while lack:
            worth = {
                name: sum(min(held[each] / amount, 1) for each, amount in lack.items()) / self._cost(name)
                for name, held in here.items()
                if not self.evictability.over_budget(spent + self._disruptions[name])
            }
            if not any(worth.values()):
                return None
            names.append(max(worth, key=worth.__getitem__))
            lack -= here.pop(names[-1])
            spent = spent + self._disruptions[names[-1]]
        return names

    def _cost(self, name: str) -> int:
        """One for the job and one for each pod, and more if no controller would bring it back."""
        pods = self.jobs[name]
        return (1 + len(pods)) * (1 if pods[0].template.owner else 3)

    def _prove(self, names: Sequence[str]) -> _Proof:
        pods = [pod for name in names for pod in self.jobs[name]]
        draft = Draft(self.cluster)
        for pod in pods:
            del draft.pods[pod.key]
        emptied = ({group_key(pod) for pod in pods} & draft.groups.keys()) - draft.by_group().keys()
        groups = [draft.groups.pop(key) for key in sorted(emptied)]
        without = draft.freeze()
        started = self._ground.run_on(without)
        if started.evictions or not all(started.placements.get(pod.key) for pod in self.waiting):
            return _Proof(started)
        # Pods take time to stop, and another pod that waits may take the room that the first of them leave.
        started = self._ground.run(self.stopping(names))
        if not all(started.placements.get(pod.key) for pod in self._gang):
            return _Proof(started)
        draft = Draft(as_left_by(without, structs.replace(started, evictions=[])))
        draft.now += 1
        for group in groups:
            draft.groups[group.key] = structs.replace(group, phase="Pending", created=draft.now)
        for pod in pods:
            draft.pods[pod.key] = structs.replace(moving.replacement(pod), created=draft.now)
        self._ground.give_groups(draft, [draft.pods[pod.key] for pod in pods])
        returned = self._ground.run_on(draft.freeze())
        homeless = [name for name in names if not all(returned.placements.get(pod.key) for pod in self.jobs[name])]
        return _Proof(started, returned, list(names) if returned.evictions else homeless)


def _waiting(cluster: Cluster, name: str) -> list[Pod]:
    named = defaultdict(list)
    for pod in pods_of(cluster).values():
        if not pod.node:
            for key in {pod.key, pod.workload, workload_name(pod), group_key(pod), _job_of(pod)} - {""}:
                named[key].append(pod)
    key = name if "/" in name else f"default/{name}"
    if key not in named:
        raise InputError(f"the snapshot has no waiting gang or workload {name:.300}{suggest(name, named)}")
    return named[key]


def _job_of(pod: Pod) -> str:
    """What must move as one: its gang or application if a user made that, else its workload."""
    template, group = pod.template, group_key(pod)
    if group and not template.owner and "/podgroup-" not in group:
        return group
    labels = {**template.labels, **pod.annotations}
    application = next((labels[key] for key in APPLICATION if key in labels), "")
    return f"{template.namespace}/{application}" if application else workload_name(pod)


def _is_candidate(pod: Pod, served: Collection[str]) -> bool:
    template = pod.template
    return not moving.is_tied_to_node(pod) and template.scheduler in served and template.priority < _SYSTEM_PRIORITY
