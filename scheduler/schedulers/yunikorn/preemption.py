"""Preemption between queues (`scheduler/objects/preemption.go`), and for a pod that requires one node."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from math import inf

import numpy as np

from scheduler.framework.interface import Scope
from scheduler.model.columns import ALL, Mask
from scheduler.model.nodes import Resources
from scheduler.schedulers.yunikorn.applications import Ask
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.plugins import ROOM
from scheduler.schedulers.yunikorn.queues import Queue
from scheduler.schedulers.yunikorn.resources import add, component_min, exceeded_resource, fits_in, subtract

_ORIGINATOR, _OPTED_OUT, _UNFIT = 1 << 33, 1 << 34, 1 << 35


def victim_order(ask: Ask) -> tuple[bool, bool, float, str]:
    """The sort key of victims, which ignores priority."""
    return ask.opted_out, ask.originator, -ask.created, ask.pod.key


class GuaranteeSnapshot:
    """The remaining guarantees during a dry run of preemption for one queue, as in `QueuePreemptionSnapshot`."""

    def __init__(self, asker: Queue) -> None:
        self._asker = asker
        self._moves: dict[Queue, dict[str, int]] = {}

    def move(self, queue: Queue, amounts: Resources, sign: int) -> None:
        for ancestor in queue.lineage:
            if ancestor.guaranteed:
                add(self._moves.setdefault(ancestor, {}), amounts, sign)

    def remaining(self, queue: Queue) -> Resources:
        """Empty if no guarantee applies."""
        above = self.remaining(queue.parent) if queue.parent else {}
        if not queue.guaranteed:
            return above
        own = subtract(subtract(queue.guaranteed, queue.allocated), self._moves.get(queue, {}))
        for name in own:
            own[name] += queue.preempting.get(name, 0)
        if queue is self._asker:
            return {**above, **own}
        # YuniKorn tests for an ancestor by path prefix, so `root.a` counts as an ancestor of `root.ab`.
        if self._asker.guaranteed and self._asker.path.startswith(queue.path):
            return {}
        return component_min(own, above)

    def take(self, victim: Ask, asked: Resources) -> bool:
        """Subtract the victim from its queue, if that queue is over its guarantee in a requested resource."""
        remaining = self.remaining(victim.app.queue)
        if remaining and not _overdrawn(remaining, asked):
            return False
        self.move(victim.app.queue, victim.demand, -1)
        return True

    def asker_may_have(self, amounts: Resources) -> bool:
        remaining = self.remaining(self._asker)
        return bool(remaining) and fits_in(amounts, remaining)

    def asker_is_under(self, asked: Resources) -> bool:
        remaining = self.remaining(self._asker)
        return bool(remaining) and not _overdrawn(remaining, asked)


def victim_priority_limits(ask: Ask) -> dict[Queue, float]:
    """`findEligiblePreemptionVictims`: map each leaf that may lose pods to the highest priority that it may lose."""
    leaf, guarantees = ask.app.queue, GuaranteeSnapshot(ask.app.queue)
    on_path: dict[Queue, float] = {}
    priority = ask.priority
    for fence in leaf.lineage:
        priority = on_path[fence] = fence.offset + (0 if fence.priority_fence else priority)
        projected = dict(fence.allocated)
        add(projected, ask.demand)
        if fence.preemption == "fence" or not fits_in(projected, fence.effective_max()):
            break
    limits: dict[Queue, float] = {}

    def descend(queue: Queue, priority: float, fenced: bool) -> None:
        if queue.leaf and queue is not leaf and queue.preemption != "disabled" and queue.allocated.get("pods"):
            remaining = guarantees.remaining(queue)
            if not remaining or min(remaining.values()) < 0:
                limits[queue] = inf if fenced else priority
        for child in queue.children.values():
            if child in on_path:
                descend(child, on_path[child], fenced)
            elif not child.priority_fence:
                descend(child, priority - child.offset, fenced)
            elif child.offset <= priority:
                descend(child, priority, True)

    descend(fence, priority, False)
    return limits


def _overdrawn(remaining: Resources, asked: Resources) -> bool:
    return any(remaining.get(name, 0) < 0 for name in asked)


class Preemptor:
    """One preemption attempt for one ask. `allocations` returns all allocated asks, in `victim_order`."""

    def __init__(self, partition: PartitionContext, ask: Ask, allocations: Callable[[], Sequence[Ask]]) -> None:
        self._partition, self._ask, self._allocations = partition, ask, allocations
        self._leaf = ask.app.queue
        self._priority_limits = victim_priority_limits(ask)
        self._best_score: float = inf

    def within_guarantee(self) -> bool:
        """Whether the ask fits its queue's guarantee, if need be once victims under a shared ancestor have gone."""
        leaf, demand, guarantees = self._leaf, self._ask.demand, GuaranteeSnapshot(self._leaf)
        if not self._priority_limits:
            return False
        if guarantees.asker_may_have(demand):
            return True
        if exceeded_resource(leaf.guaranteed, subtract(leaf.allocated, leaf.preempting), demand):
            return False
        guarantees.move(leaf, demand, 1)
        for victim in filter(self._is_eligible, self._allocations()):
            guarantees.move(victim.app.queue, victim.demand, -1)
            if guarantees.asker_is_under(demand):
                return True
        return False

    def choose(self, *, nodes_tried: bool) -> tuple[int, list[Ask]] | None:
        """The node to reserve and the pods to evict."""
        if not (best := self._best_node(nodes_tried)):
            return None
        row, on_node = best
        demand, guarantees = self._ask.demand, GuaranteeSnapshot(self._leaf)
        for victim in on_node:
            guarantees.move(victim.app.queue, victim.demand, -1)
        settled = guarantees.asker_is_under(demand)
        more: Iterable[Ask] = self._additional_victims(guarantees, on_node)
        if not settled and (more := list(more)) and not guarantees.asker_is_under(demand):
            return None
        has_room = fits_in(demand, self._partition.nodes.available(row, demand))
        victims: list[Ask] = []
        total: dict[str, int] = {}
        for victim in chain(on_node, more):
            if has_room or victim.row == row:
                victims.append(victim)
                add(total, victim.demand)
                # Every pod counts 1 of the resource `pods`, as does the ask, so a second victim always ends the list.
                if not _falls_short(total, demand):
                    return row, victims
        return None

    def _is_eligible(self, victim: Ask) -> bool:
        is_low_enough = victim.priority <= self._priority_limits.get(victim.app.queue, -inf)
        return is_low_enough and victim.row >= 0 and not (victim.preempted or victim.required_node)

    def _best_node(self, nodes_tried: bool) -> tuple[int, list[Ask]] | None:
        best = None
        for row, eligible, victims, needed in self._options(nodes_tried):
            count = self._count_to_pass(row, victims, needed)
            if count is None:
                continue
            # Upstream scores the first eligible pods on the node, which need not be the chosen victims.
            score = _score(eligible[:count]) if eligible else _UNFIT
            if score < self._best_score:
                best, self._best_score = (row, victims[:count]), score
            if score < _ORIGINATOR or (count and score <= self._lowest_score):
                break
        return best

    @cached_property
    def _lowest_score(self) -> int:
        """A lower bound for any node that needs a victim: the score of the cluster's first eligible pod."""
        return _score([next(filter(self._is_eligible, self._allocations()))])

    def _options(self, nodes_tried: bool) -> Iterator[tuple[int, list[Ask], list[Ask], int]]:
        """Yield each node's row, eligible pods, victims and number needed. Fewest victims come first, then by name."""
        nodes, ask = self._partition.nodes, self._ask
        fit = nodes.fit(ask.pod.template)
        usable = nodes.open.copy()
        if ask.reserved >= 0:
            usable[ask.reserved] = not nodes.nodes.unschedulable[ask.reserved]
        usable &= fit.fixed & nodes.large_enough(ask.demand)
        # Affinity and spread are evaluated before victims are removed, so evictions cannot satisfy them.
        for check in fit.all:
            if check.scope is Scope.CLUSTER:
                usable &= check.admits(ALL)
        has_room: Mask = np.all([check.admits(ALL) for check in fit.checks[ROOM][0]], axis=0)
        if not nodes_tried:
            for row in np.flatnonzero(usable & has_room).tolist():
                yield row, self._eligible_on(row), [], 0
        later = []
        for row in np.flatnonzero(usable & ~has_room).tolist():
            eligible = self._eligible_on(row)
            can_win = eligible and _score(eligible[:1]) < self._best_score
            victims, needed = self._victims_on(row, eligible) if can_win else ([], 0)
            if needed == 1:
                yield row, eligible, victims, needed
            elif needed:
                later.append((row, eligible, victims, needed))
        yield from sorted(later, key=lambda option: option[3])

    def _eligible_on(self, row: int) -> list[Ask]:
        return sorted(filter(self._is_eligible, self._partition.asks_on(row)), key=victim_order)

    def _victims_on(self, row: int, eligible: list[Ask]) -> tuple[list[Ask], int]:
        """`calculateVictimsByNode`: return the victims, useful ones first, and how many make room (0 if none do)."""
        demand, guarantees = self._ask.demand, GuaranteeSnapshot(self._leaf)
        available = self._partition.nodes.available(row, demand)
        room, helpful, others = dict(available), [], []
        for victim in eligible:
            if not guarantees.take(victim, demand):
                continue
            if not guarantees.asker_may_have(victim.demand):
                break
            if any(room[name] < amount and name in victim.demand for name, amount in demand.items()):
                guarantees.move(self._leaf, victim.demand, 1)
                add(room, victim.demand)
                helpful.append(victim)
            else:
                guarantees.move(victim.app.queue, victim.demand, 1)
                others.append(victim)
        guarantees, victims, needed = GuaranteeSnapshot(self._leaf), [], 0
        for victim in helpful + others:
            if guarantees.take(victim, demand):
                victims.append(victim)
                add(available, victim.demand)
                if not needed and fits_in(demand, available):
                    needed = len(victims)
        return victims, needed

    def _count_to_pass(self, row: int, victims: list[Ask], needed: int) -> int | None:
        """How many victims must go for the node's own filters, such as host ports, to pass."""
        state, fit = self._partition.state, self._partition.nodes.fit(self._ask.pod.template)
        local = [check.admits for check in fit.all if check.scope is Scope.NODE]
        self._partition.count_attempts(self._ask.app, 1)
        gone, passes = 0, not needed and all(admits(row) for admits in local)
        while not passes and gone < len(victims):
            state.count_pod(victims[gone].pod, row, -1)
            gone += 1
            passes = gone >= needed and all(admits(row) for admits in local)
        for victim in victims[:gone]:
            state.count_pod(victim.pod, row, 1)
        return gone if passes else None

    def _additional_victims(self, guarantees: GuaranteeSnapshot, taken: Sequence[Ask]) -> Iterator[Ask]:
        """`calculateAdditionalVictims`: yield victims on any node while they fit the ask's remaining guarantee."""
        for victim in filter(self._is_eligible, self._allocations()):
            if victim in taken or not guarantees.take(victim, self._ask.demand):
                continue
            before = guarantees.remaining(self._leaf)
            if not guarantees.asker_may_have(victim.demand):
                guarantees.move(victim.app.queue, victim.demand, 1)
                return
            guarantees.move(self._leaf, victim.demand, 1)
            if guarantees.remaining(self._leaf) != before:
                yield victim
            else:
                guarantees.move(self._leaf, victim.demand, -1)
                guarantees.move(victim.app.queue, victim.demand, 1)


def _score(victims: Sequence[Ask]) -> int:
    """Score a set of victims. The lowest wins."""
    originator, opted_out = any(victim.originator for victim in victims), any(victim.opted_out for victim in victims)
    return _OPTED_OUT * opted_out + _ORIGINATOR * originator + len(victims)


def _falls_short(total: Resources, asked: Resources) -> bool:
    """Whether the total is below the ask in some resource that both list, and above it in none."""
    return fits_in(total, asked) and any(total.get(name, amount) < amount for name, amount in asked.items())


def required_node_victims(partition: PartitionContext, ask: Ask) -> list[Ask]:
    """Choose victims for a DaemonSet's pod, as `required_node_preemptor.go` does. Guarantees do not protect them."""
    lower = (other for other in partition.asks_on(ask.reserved) if other.priority <= ask.priority)
    eligible = (other for other in lower if other.row >= 0 and not (other.required_node or other.preempted))
    victims, total = [], dict.fromkeys(ask.demand, 0)
    # Victims are added until they alone hold as much as the ask, however much is free on the node.
    for victim in sorted(eligible, key=_required_node_order):
        if fits_in(ask.demand, total):
            break
        victims.append(victim)
        add(total, victim.demand)
    add(total, partition.nodes.available(ask.reserved, ask.demand))
    return victims if fits_in(ask.demand, total) else []


def _required_node_order(ask: Ask) -> tuple[int, int, float, list[tuple[str, int]]]:
    """Lowest first. Unlike preemption between queues, this uses priority, and takes an originator last."""
    return 2 if ask.originator else ask.opted_out, ask.priority, -ask.created, sorted(ask.demand.items())
