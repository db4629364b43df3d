"""A few whole jobs to move so that a waiting gang fits: stop them, let the gang start, and submit them again."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct, structs

from scheduler.analysis.copies import APPLICATION, Workload, new_pods
from scheduler.analysis.occupancy import Ground, Progress, Room, as_left_by, pods_of, why_pending
from scheduler.analysis.sizing import is_pinned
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
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.validation import suggest

_MOST_PLANS, _MOST_PRUNED, _NODES_WEIGHED = 16, 24, 64
_SYSTEM_PRIORITY = 2_000_000_000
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


class Rearrangement(Struct, kw_only=True):
    schema: int = 1
    fits: bool
    moves: list[JobMove] = []
    placements: dict[str, str | None] = {}
    """Where the gang's pods land."""
    message: str
    unmodelled: list[str]


class _Proof(Struct):
    started: Result
    """The run without the moved jobs."""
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
    ground = Ground.of(cluster, setup, scenario, seed, progress)
    if isinstance(gang, str):
        pods = _waiting(ground.cluster, gang)
    else:
        added = ground.with_added(gang)
        pods = new_pods(ground, added)
        ground = Ground.of(added, setup, None, seed, progress)
    today = ground.today
    unmodelled = [each.feature for each in today.unmodelled]
    if strangers := [pod for pod in pods if pod.key not in today.placements]:
        raise InputError(f"{strangers[0].key} is not this scheduler's to place", "workload")
    if all(today.placements[pod.key] for pod in pods):
        placements = {pod.key: today.placements[pod.key] for pod in pods}
        return Rearrangement(fits=True, placements=placements, message="It fits as things are.", unmodelled=unmodelled)

    mover = _Mover(ground, pods)
    found = mover.search()
    if found is None:
        why = why_pending(today, min(mover.waiting, key=lambda pod: len(today.pending[pod.key])))
        message = f"No jobs were found that make room for it and can be placed again. As things are: {why}"
        return Rearrangement(fits=False, message=message, unmodelled=unmodelled)
    names, proof = found
    assert proof.returned
    moves = [
        JobMove(
            job=name,
            pods=len(mover.jobs[name]),
            before=sorted({pod.node for pod in mover.jobs[name]}),
            after=sorted({proof.returned.placements[pod.key] or "" for pod in mover.jobs[name]}),
            has_controller=all(pod.template.owner for pod in mover.jobs[name]),
        )
        for name in sorted(names)
    ]
    if any(pod.key in today.placements for name in names for pod in mover.jobs[name]):
        unmodelled.append(_NOT_YET_RUNNING)
    count, moved = len(moves), sum(each.pods for each in moves)
    return Rearrangement(
        fits=True,
        moves=moves,
        placements={pod.key: today.placements[pod.key] or proof.started.placements[pod.key] for pod in pods},
        message=(
            f"Stop {counted(count, 'job')} ({counted(moved, 'pod')}), wait for "
            f"the gang to start, then submit {'it' if count == 1 else 'them'} again. In runs of those steps, every "
            "pod of each found a node."
        ),
        unmodelled=unmodelled + [_CARDS] * any(VGPU_CORES in pod.template.requests for pod in mover.cluster.pods),
    )


class _Mover:
    def __init__(self, ground: Ground, gang: list[Pod]) -> None:
        self._ground = ground
        self.cluster = as_left_by(ground.cluster, ground.today)
        self.waiting = [pod for pod in gang if not ground.today.placements[pod.key]]
        own, running = {pod.key for pod in gang}, defaultdict(list)
        for pod in self.cluster.pods:
            if moving.is_running(pod) and not pod.template.terminating:
                running[_job_of(pod)].append(pod)
        self.jobs = {
            name: pods
            for name, pods in running.items()
            if all(pod.key not in own and _may_move(pod, ground.served) for pod in pods)
        }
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
            options: list[tuple[int, int, int, list[str]]] = []
            for row in rows[np.argsort(np.asarray(lack)[rows], kind="stable")]:
                if (names := self._clearing(room, row, pod, {*stuck, *chosen})) is not None:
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

    def _clearing(self, room: Room, row: int, pod: Template, barred: Collection[str]) -> list[str] | None:
        """Jobs whose leaving lets the pod onto a node, by how much of the lack each makes up for its cost."""
        lack = +Counter({name: int(amount - room.free[name][row]) for name, amount in pod.demand.items()})
        here = {name: held for name, held in self._on[room.nodes.names[row]].items() if name not in barred}
        names = []
        while lack:
            worth = {
                name: sum(min(held[each] / amount, 1) for each, amount in lack.items()) / self._cost(name)
                for name, held in here.items()
            }
            if not any(worth.values()):
                return None
            names.append(max(worth, key=worth.__getitem__))
            lack -= here.pop(names[-1])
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
        started = self._ground.run(without)
        if started.evictions or not all(started.placements.get(pod.key) for pod in self.waiting):
            return _Proof(started)
        draft = Draft(as_left_by(without, started))
        draft.now += 1
        for group in groups:
            draft.groups[group.key] = structs.replace(group, phase="Pending", created=draft.now)
        for pod in pods:
            draft.pods[pod.key] = structs.replace(moving.pending(pod, pod.template), created=draft.now)
        self._ground.give_groups(draft, [draft.pods[pod.key] for pod in pods])
        returned = self._ground.run(draft.freeze())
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


def _may_move(pod: Pod, served: Collection[str]) -> bool:
    template = pod.template
    is_free = not moving.is_tied_to_node(pod) and not is_pinned(pod)
    return is_free and template.scheduler in served and template.priority < _SYSTEM_PRIORITY
