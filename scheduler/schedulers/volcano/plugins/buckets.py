"""A job's tasks, sorted into buckets that should each share a node. Mirrors task-topology's `manager.go`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import permutations

import numpy as np
from msgspec import Struct, field

from scheduler.model.annotations import TASK_SPEC
from scheduler.model.nodes import Resources
from scheduler.model.selectors import Labels
from scheduler.schedulers.volcano.jobs import Task

AFFINITY, ANTI_AFFINITY, TASK_ORDER = (
    f"volcano.sh/task-topology-{name}" for name in ("affinity", "anti-affinity", "task-order")
)
# Which roles are put in buckets first, by the annotation and by whether it relates a role to itself.
_PRIORITY = {(ANTI_AFFINITY, True): 4, (AFFINITY, False): 3, (AFFINITY, True): 2, (ANTI_AFFINITY, False): 1}


class Topology(Struct):
    """What a PodGroup's annotations say of its roles."""

    pairs: dict[str, set[tuple[str, str]]] = field(default_factory=lambda: {AFFINITY: set(), ANTI_AFFINITY: set()})
    priority: Counter[str] = field(default_factory=Counter)
    order: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, annotations: Labels, roles: Collection[str]) -> "Topology | None":
        """None if Volcano ignores the annotations: one names a role that the job lacks, or names it twice."""
        topology, ordered = cls(), annotations.get(TASK_ORDER, "").split(",")
        groups = [
            (key, group.split(","))
            for key in topology.pairs
            if key in annotations
            for group in annotations[key].split(";")
        ]
        for names in (ordered, *(names for _, names in groups)):
            if any(count > 1 or name not in roles for name, count in Counter(filter(None, names)).items()):
                return None
        for key, names in groups:
            topology.pairs[key].update(
                permutations(dict.fromkeys(names), 2) if len(names) > 1 else [(names[0], names[0])]
            )
            for name in names:
                topology.priority[name] = max(topology.priority[name], _PRIORITY[key, len(names) == 1])
        topology.order.update({name: len(ordered) - index for index, name in enumerate(ordered)})
        return topology

    def precedence(self, task: Task) -> tuple[int, int]:
        """The higher goes first."""
        return self.order[role_of(task)], self.priority[role_of(task)]


class Bucket(Struct, eq=False):
    index: int
    pending: dict[str, Task] = field(default_factory=dict)
    bound: Counter[int] = field(default_factory=Counter)
    """How many of its tasks each node has, by row."""
    demand: Resources | None = None
    """What each of its pending tasks demands, if that is the same."""


class Buckets:
    def __init__(self, topology: Topology, tasks: Sequence[Task], rows: Mapping[str, int]) -> None:
        """`rows` has the node of each task that has one."""
        self.topology = topology
        self.of: dict[str, Bucket] = {}
        """By pod key. A task whose role has no affinity or anti-affinity is in no bucket."""
        self.allocated: dict[int, Counter[str]] = defaultdict(Counter)
        """By row, the roles that this cycle has allocated there. Upstream takes none back when it discards a gang."""
        members = [task for task in tasks if role_of(task) and role_of(task) in topology.priority]
        placed = sorted((task for task in members if task.pod.key in rows), key=lambda task: rows[task.pod.key])
        waiting = sorted((task for task in members if task.pod.key not in rows), key=lambda task: task.pod.name)
        self._fill([*placed, *sorted(waiting, key=topology.precedence, reverse=True)], rows)
        self.largest = max(Counter(self.of.values()).values(), default=0)

    def allocate(self, task: Task, row: int) -> None:
        self.allocated[row][role_of(task)] += 1
        if bucket := self.of.get(task.pod.key):
            bucket.bound[row] += 1
            bucket.pending.pop(task.pod.key, None)

    def _fill(self, tasks: Sequence[Task], rows: Mapping[str, int]) -> None:
        """A task joins the bucket of most affinity, and then of least requests. If all repel it, it starts one."""
        roles, pairs = list(dict.fromkeys(map(role_of, tasks))), self.topology.pairs
        pull = np.array(
            [[((a, b) in pairs[AFFINITY]) - ((a, b) in pairs[ANTI_AFFINITY]) for b in roles] for a in roles]
        )
        affinities, requested = np.zeros((len(tasks), len(roles))), np.zeros(len(tasks))
        buckets: list[Bucket] = []
        by_row: dict[int, Bucket] = {}
        for task in tasks:
            role, row = roles.index(role_of(task)), rows.get(task.pod.key)
            bucket = None if row is None else by_row.get(row)
            if row is None and buckets and (best := (scores := affinities[: len(buckets), role]).max()) >= 0:
                bucket = buckets[int(np.where(scores == best, requested[: len(buckets)], np.inf).argmin())]
            if bucket is None:
                buckets.append(bucket := Bucket(len(buckets)))
            self.of[task.pod.key] = bucket
            affinities[bucket.index] += pull[role]
            if row is None:
                demand = task.pod.template.demand
                bucket.demand = demand if not bucket.pending or bucket.demand == demand else None
                bucket.pending[task.pod.key] = task
                requested[bucket.index] += sum(
                    value / 2**20 if name == "memory" else value for name, value in task.amount.items()
                )
            else:
                by_row[row] = bucket
                bucket.bound[row] += 1


def role_of(task: Task) -> str:
    """The plugin reads the annotation alone, where `Task.role` also takes the label."""
    return task.pod.annotations.get(TASK_SPEC, "")
