"""An index of the allocations that preemption between queues may take, in the order in which it takes them."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from math import inf

import numpy as np

from scheduler.model.columns import Columns, Mask, Rows, Vector
from scheduler.model.nodes import Resources
from scheduler.schedulers.yunikorn.applications import Ask
from scheduler.schedulers.yunikorn.demand_table import DemandTable
from scheduler.schedulers.yunikorn.guarantees import PriorityLimits, preemption_fence, victim_priority_limits
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.queues import Queue

ORIGINATOR, OPTED_OUT, UNFIT = 1 << 33, 1 << 34, 1 << 35
_MOST_SELECTIONS = 32
_MOST_LIMITS = 1_000_000
_FIRST_CHUNK = 64


def victim_order(ask: Ask) -> tuple[bool, bool, float, str]:
    """The sort key of victims, which ignores priority."""
    return ask.opted_out, ask.originator, -ask.created, ask.pod.key


def victims_score(victims: Sequence[Ask]) -> int:
    """Score a set of victims. The lowest wins."""
    originator, opted_out = any(victim.originator for victim in victims), any(victim.opted_out for victim in victims)
    return OPTED_OUT * opted_out + ORIGINATOR * originator + len(victims)


class Victims:
    """It is built when first asked, and then catches up from `PartitionContext.moved`.

    Victims of one leaf, priority and demand are of one kind.
    """

    def __init__(self, partition: PartitionContext) -> None:
        self.partition = partition
        self.asks: list[Ask] = []
        self.kinds: Rows = np.zeros(0, np.intp)
        """The kind of each of `asks`."""
        self.leaves: dict[Queue, int] = {}
        self.kind_leaves: list[int] = []
        self.kind_priorities: list[int] = []
        self.kind_demands = DemandTable(0.0)
        self.on_node: dict[int, list[Ask]] = defaultdict(list)
        self.versions = np.zeros(len(partition.state.nodes), np.intp)
        """For each node, how often its victims have changed."""
        self._rows: dict[Queue, dict[Ask, int]] = defaultdict(dict)
        self._kinds: dict[Hashable, int] = {}
        self._selections: dict[Hashable, EligibleVictims] = {}
        self._tree = (-1, -1)
        self._over_guarantee: dict[Queue, bool] = {}
        self._limits: dict[Hashable, PriorityLimits] = {}

    def limits(self, leaf: Queue, priority: int, demand: Resources | None) -> PriorityLimits:
        """See `victim_priority_limits`."""
        self._catch_up()
        partition, key = self.partition, (leaf, priority, preemption_fence(leaf, demand))
        if self._tree != (tree := (partition.limit_changes, partition.root.descendants)):
            self._tree, self._limits = tree, {}
            self._over_guarantee = {queue: queue.is_over_guarantee() for queue in partition.root.walk()}
        if key not in self._limits:
            if len(self._limits) * partition.root.descendants >= _MOST_LIMITS:
                self._limits.clear()
            self._limits[key] = victim_priority_limits(*key, self._over_guarantee)
        return self._limits[key]

    def eligible(self, limits: PriorityLimits) -> "EligibleVictims":
        """The victims within these limits. The answer is valid until the partition changes."""
        self._catch_up()
        key, selections = tuple(limits.items()), self._selections
        if (found := selections.pop(key, None)) is None:
            found = EligibleVictims(self, limits)
            if selections:
                found.start_from(next(reversed(selections.values())))
            if len(selections) == _MOST_SELECTIONS:
                del selections[next(iter(selections))]
        selections[key] = found
        return found

    def position(self, victim: Ask) -> int:
        return bisect_left(self.asks, victim_order(victim), key=victim_order)

    def rows_of(self, leaf: Queue) -> list[int]:
        return list(self._rows[leaf].values())

    def _catch_up(self) -> None:
        partition = self.partition
        moved = partition.asks.values() if partition.moved is None else partition.moved
        if not moved:
            return
        for queue in {queue for leaf in {ask.app.queue for ask in moved} for queue in leaf.lineage}:
            if self._over_guarantee.get(queue) != (is_over := queue.is_over_guarantee()):
                self._over_guarantee[queue], self._limits = is_over, {}
        gone = [ask for ask in moved if ask in self._rows[ask.app.queue]]
        new = [ask for ask in moved if ask.row >= 0 and not (ask.preempted or ask.required_node)]
        partition.moved = {}
        for ask in gone:
            row = self._rows[ask.app.queue].pop(ask)
            self.on_node[row].remove(ask)
            self.versions[row] += 1
        for ask in new:
            self._rows[ask.app.queue][ask] = ask.row
            insort(self.on_node[ask.row], ask, key=victim_order)
            self.versions[ask.row] += 1
        self._reorder(gone, sorted(new, key=victim_order))

    def _reorder(self, gone: Sequence[Ask], new: Sequence[Ask]) -> None:
        if gone:
            positions = sorted(map(self.position, gone), reverse=True)
            self.kinds = np.delete(self.kinds, positions[0] if len(gone) == 1 else positions)
            for position in positions:
                del self.asks[position]
        if new:
            positions = list(map(self.position, new))
            self.kinds = np.insert(self.kinds, positions, list(map(self._kind, new)))
            for earlier, (position, ask) in enumerate(zip(positions, new, strict=True)):
                self.asks.insert(position + earlier, ask)

    def _kind(self, ask: Ask) -> int:
        key = (ask.app.queue, ask.priority, *ask.demand.items())
        if key not in self._kinds:
            self._kinds[key] = self.kind_demands.append(ask.demand)
            self.kind_leaves.append(self.leaves.setdefault(ask.app.queue, len(self.leaves)))
            self.kind_priorities.append(ask.priority)
        return self._kinds[key]


class EligibleVictims:
    """The victims within some priority limits, with what they hold on each node."""

    def __init__(self, victims: Victims, limits: PriorityLimits) -> None:
        self._victims, self._limits = victims, limits
        size = len(victims.versions)
        self._held, self._largest = (Columns(lambda _: np.zeros(size)) for _ in range(2))
        self._first_scores = np.zeros(size)
        self._versions = np.full(size, -1)
        self._kinds: Mask = np.zeros(0, bool)
        self._kind_leaves: Rows = np.zeros(0, np.intp)

    def start_from(self, other: "EligibleVictims") -> None:
        """Copy the sums of the nodes on which the other's limits select the same victims."""
        for own, theirs in ((self._held, other._held), (self._largest, other._largest)):
            own.update({name: column.copy() for name, column in theirs.items()})
        self._first_scores, self._versions = other._first_scores.copy(), other._versions.copy()
        for leaf in {leaf for leaf, _ in self._limits.items() ^ other._limits.items()}:
            self._versions[self._victims.rows_of(leaf)] = -1

    def on(self, row: int) -> list[Ask]:
        limit = self._limits.get
        return [ask for ask in self._victims.on_node[row] if ask.priority <= limit(ask.app.queue, -inf)]

    def in_order(self, start: int = 0, end: int | None = None) -> Iterator[Ask]:
        """Yield those between two of `Victims.position`."""
        victims, eligible, size = self._victims, self._eligible_kinds(), _FIRST_CHUNK
        kinds = victims.kinds[:end]
        while start < len(kinds):
            for offset in eligible.take(kinds[start : start + size]).nonzero()[0].tolist():
                yield victims.asks[start + offset]
            start, size = start + size, 4 * size

    def totals(self, start: int, end: int, resources: Iterable[str]) -> dict[Queue, Resources]:
        """What each leaf's victims between two positions hold. Those that hold none of `resources` are left out."""
        victims, counted = self._victims, self._eligible_kinds()
        names, amounts = victims.kind_demands.names, victims.kind_demands.amounts
        counted = counted & amounts[[names[name] for name in resources if name in names]].any(0)
        held = amounts * (np.bincount(victims.kinds[start:end], minlength=len(counted)) * counted)
        by_leaf = zip(*[np.bincount(self._kind_leaves, row).tolist() for row in held], strict=True)
        return {
            leaf: {name: int(amount) for name, amount in zip(names, total, strict=True) if amount}
            for leaf, total in zip(victims.leaves, by_leaf, strict=True)
            if any(total)
        }

    @property
    def first_scores(self) -> Vector:
        """The score of each node's first victim, or infinity."""
        self._sum_changed_nodes()
        return self._first_scores

    def held(self, resources: Iterable[str]) -> list[Vector]:
        self._sum_changed_nodes()
        return [self._held[name] for name in resources]

    def most_on_a_node(self) -> Resources:
        self._sum_changed_nodes()
        return {name: most for name, held in self._held.items() if (most := int(held.max()))}

    def fewest_needed(self, demand: Resources) -> Vector:
        """For each node, a lower bound on the victims that make room for the demand. Infinity if all would not."""
        state = self._victims.partition.state
        fewest, too_little = np.zeros(len(self._versions)), np.zeros(len(self._versions), bool)
        for (name, amount), held in zip(demand.items(), self.held(demand), strict=True):
            short = state.used[name] + amount - state.nodes.allocatable[name]
            if np.count_nonzero(short > 0):
                fewest = np.maximum(fewest, short / np.maximum(self._largest[name], 1))
                too_little |= short > held
        return np.where(too_little, inf, np.ceil(fewest))

    def _eligible_kinds(self) -> Mask:
        victims = self._victims
        if len(self._kinds) < len(victims.kind_leaves):
            limits = np.array([self._limits.get(leaf, -inf) for leaf in victims.leaves])
            self._kind_leaves = np.array(victims.kind_leaves)
            self._kinds = np.array(victims.kind_priorities) <= limits.take(self._kind_leaves)
        return self._kinds

    def _sum_changed_nodes(self) -> None:
        for row in (self._versions != self._victims.versions).nonzero()[0].tolist():
            victims = self.on(row)
            for name in {*self._held, *(name for victim in victims for name in victim.demand)}:
                amounts = [victim.demand.get(name, 0) for victim in victims] or [0]
                self._held[name][row], self._largest[name][row] = sum(amounts), max(amounts)
            self._first_scores[row] = victims_score(victims[:1]) if victims else inf
            self._versions[row] = self._victims.versions[row]
