"""Keeps a job's tasks together or apart by their roles. Mirrors task-topology's `topology.go`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from scheduler.config.arguments import Argument
from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE
from scheduler.model.columns import Rows, Vector
from scheduler.model.log import Op
from scheduler.schedulers.volcano.jobs import Job, Task
from scheduler.schedulers.volcano.plugins.base import RECORDED, SessionInfo, SessionPlugin, VolcanoPlugin
from scheduler.schedulers.volcano.plugins.buckets import AFFINITY, ANTI_AFFINITY, Bucket, Buckets, Topology, role_of
from scheduler.schedulers.volcano.resolved import PluginOption

_WEIGHT = "task-topology.weight"
_ALLOCATIONS = (Op.BIND, Op.PIPELINE, Op.RESTORE)


class TaskTopologyPlugin(SessionPlugin):
    def __init__(self, option: PluginOption, info: SessionInfo) -> None:
        super().__init__(option, info)
        self._buckets: dict[Job, Buckets] = {}
        self._tasks: dict[str, Task] = {}
        self._ranks: dict[str, int] = {}
        self._read = len(info.state.log)
        for job in info.jobs:
            annotations = job.group.annotations
            has_topology = job.pending and (AFFINITY in annotations or ANTI_AFFINITY in annotations)
            if has_topology and (topology := Topology.of(annotations, self._roles(job))):
                self._buckets[job] = Buckets(topology, list(job.tasks.values()), self._rows(job))
                self._tasks |= job.tasks
                self._ranks |= self._ranked(job)

    def task_key(self, task: Task) -> float:
        return self._ranks.get(task.pod.key, 0)

    def node_order(self, task: Task, rows: Rows) -> Vector | float:
        """Mirrors `calcBucketScore`: how much of the task's bucket the node has or could take, less its conflicts."""
        buckets = self._buckets.get(task.job)
        if not buckets or not (bucket := buckets.of.get(task.pod.key)):
            return 0.0
        self._catch_up()
        score = np.zeros(len(self.info.state.nodes))
        score[list(bucket.bound)] += list(bucket.bound.values())
        repelled = {other for role, other in buckets.topology.pairs[ANTI_AFFINITY] if role == role_of(task)}
        for row, roles in buckets.allocated.items() if repelled else ():
            score[row] -= sum(roles[role] for role in repelled)
        weight: int = self.option.arguments[_WEIGHT]
        fitting = self._fitting(task, bucket, rows)
        # A task whose allocation was discarded has left its bucket, and no longer counts for itself.
        score -= task.pod.key not in bucket.pending
        return np.where(fitting > 0, score[rows] + fitting, 0) * weight * MAX_NODE_SCORE / buckets.largest

    def _fitting(self, task: Task, bucket: Bucket, rows: Rows) -> Vector:
        """How many of the bucket's pending tasks fit each node together, this one first."""
        state, count = self.info.state, len(bucket.pending) + (bucket.pending.get(task.pod.key) is not task)
        fitting = np.full(len(rows), float(count))
        for name, needed in self._needs(task, bucket, count).items():
            room = state.nodes.allocatable[name] - state.future_used[name]
            for key in state.pipelined:
                room[state.where[key]] += state.pods[key].template.demand.get(name, 0)
            fitting = np.minimum(fitting, np.searchsorted(needed, room[rows], side="right"))
        return fitting

    def _needs(self, task: Task, bucket: Bucket, count: int) -> dict[str, Any]:
        """By resource, what the task needs alone, with one more of the bucket's pending tasks, with two, and so on."""
        demand = task.pod.template.demand
        if bucket.demand == demand:
            return {name: np.arange(1, count + 1) * demand[name] for name in task.amount}
        draw, others = self.info.ties.draw, [other for other in bucket.pending.values() if other is not task]
        if len({other.pod.template for other in others}) > 1:
            # Upstream takes them in the order of a map.
            others.sort(key=lambda other: draw(task.pod.key, other.pod.key))
        demands = [demand, *(other.pod.template.demand for other in others)]
        names = {name for member in (task, *others) for name in member.amount}
        return {name: np.cumsum([each.get(name, 0) for each in demands]) for name in names}

    def _catch_up(self) -> None:
        """Follow the log rather than `count_task`, so that an explanation, which replays steps, sees the same."""
        state = self.info.state
        for op, key, row, _, _ in state.log[self._read :]:
            if op in _ALLOCATIONS and (task := self._tasks.get(key)):
                self._buckets[task.job].allocate(task, row)
        self._read = len(state.log)

    def _rows(self, job: Job) -> dict[str, int]:
        """A finished pod still names its node."""
        state = self.info.state
        rows = {key: state.where.get(key, state.nodes.row.get(task.pod.node)) for key, task in job.tasks.items()}
        return {key: row for key, row in rows.items() if row is not None}

    def _roles(self, job: Job) -> set[str]:
        """The roles that the annotations may name. Before 1.10 they are cut out of the pods' names."""
        version, tasks = self.info.config.version, job.tasks.values()
        if version >= (1, 10):
            return {task.role for task in tasks}
        stems = {task.pod.name.rpartition("-")[0] for task in tasks}
        if version >= (1, 9):
            return {stem.removeprefix(f"{job.group.key.partition('/')[2]}-") for stem in stems}
        return {stem.rpartition("-")[2] for stem in stems}

    def _ranked(self, job: Job) -> dict[str, int]:
        """Ranks below 0, so that the tasks in buckets go before all others.

        The larger bucket goes first, and buckets shrink as their tasks are allocated. So the order is the one in which
        upstream's heap gives them up if each finds a node. The heap is filled in the order of a map.
        """
        buckets, ties = self._buckets[job], self.info.ties
        sizes = {bucket: len(bucket.pending) for bucket in buckets.of.values()}

        def key(task: Task) -> tuple[Any, ...]:
            bucket, (order, priority) = buckets.of[task.pod.key], buckets.topology.precedence(task)
            return -sizes[bucket], bucket.index, -order, -priority, task.index or 0, task.pod.created, task.pod.name

        heap = _Heap(key)
        waiting = (task for bucket in sizes for task in bucket.pending.values())
        for task in sorted(waiting, key=lambda task: ties.draw(task.pod.key, str(job.redraws))):
            heap.push(task)
        ranks = dict.fromkeys(buckets.of, -1)
        while heap.items:
            task = heap.pop()
            ranks[task.pod.key] = -2 - len(heap.items)
            sizes[buckets.of[task.pod.key]] -= 1
        return ranks


class _Heap:
    """Sifts as Go's `container/heap` does. `heapq` does not, which shows once keys change inside the heap."""

    def __init__(self, key: Callable[[Task], tuple[Any, ...]]) -> None:
        self.items: list[Task] = []
        self._key = key

    def push(self, task: Task) -> None:
        self.items.append(task)
        at = len(self.items) - 1
        while at and self._swap_if_less(at, parent := (at - 1) // 2):
            at = parent

    def pop(self) -> Task:
        items, at = self.items, 0
        items[0], items[-1] = items[-1], items[0]
        first = items.pop()
        while children := range(2 * at + 1, min(2 * at + 3, len(items))):
            least = min(children, key=lambda child: self._key(items[child]))
            if not self._swap_if_less(least, at):
                break
            at = least
        return first

    def _swap_if_less(self, child: int, parent: int) -> bool:
        items = self.items
        if is_less := self._key(items[child]) < self._key(items[parent]):
            items[child], items[parent] = items[parent], items[child]
        return is_less


TASK_TOPOLOGY = VolcanoPlugin(
    RECORDED,
    "Keeps a job's pods together or apart, as its task-topology annotations say.",
    arguments=(Argument(_WEIGHT, 1, slider=Slider("Task topology", 0, 100)),),
    session_plugin=TaskTopologyPlugin,
)
