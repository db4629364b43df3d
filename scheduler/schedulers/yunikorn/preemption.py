"""Preemption between queues (`scheduler/objects/preemption.go`), and for a pod that requires one node."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from heapq import heappop, heappush
from itertools import chain
from math import inf

from scheduler.framework.interface import Scope
from scheduler.model.columns import ALL, Mask
from scheduler.model.nodes import Resources
from scheduler.schedulers.yunikorn.applications import Ask
from scheduler.schedulers.yunikorn.guarantees import GuaranteeSnapshot, PriorityLimits, victim_priority_limits
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.plugins import ROOM
from scheduler.schedulers.yunikorn.resources import add, fits_in
from scheduler.schedulers.yunikorn.victims import ORIGINATOR, UNFIT, EligibleVictims, Victims, victims_score

# Up to this many victims, taking each is faster than summing them.
_FEW_VICTIMS = 16

# A node's row, its eligible pods, its victims, and how many of those are needed.
_Option = tuple[int, list[Ask], list[Ask], int]


class Preemptor:
    """One preemption attempt for one ask."""

    def __init__(self, partition: PartitionContext, ask: Ask, victims: Victims) -> None:
        self._partition, self._ask, self._victims = partition, ask, victims
        self._leaf = ask.app.queue
        self._best_score: float = inf

    def within_guarantee(self) -> bool:
        """Whether the ask fits its queue's guarantee, if need be once victims under a shared ancestor have gone."""
        leaf, demand, guarantees = self._leaf, self._ask.demand, GuaranteeSnapshot(self._leaf)
        if not fits_in(demand, leaf.unused_guarantee()) or not self._priority_limits:
            return False
        if guarantees.asker_may_have(demand):
            return True
        guarantees.move(leaf, demand, 1)
        for victim in self._eligible.in_order():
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
        has_room = fits_in(demand, self._partition.nodes.available(row, demand))
        more: Iterable[Ask] = self._additional_victims(guarantees, on_node)
        if not guarantees.asker_is_under(demand):
            if (more := list(more)) and not guarantees.asker_is_under(demand):
                return None
        elif not has_room:
            more = self._additional_victims_on(row, guarantees, on_node)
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

    @cached_property
    def _priority_limits(self) -> PriorityLimits:
        return victim_priority_limits(self._leaf, self._ask.priority, self._ask.demand)

    @cached_property
    def _eligible(self) -> EligibleVictims:
        return self._victims.eligible(self._priority_limits)

    def _best_node(self, nodes_tried: bool) -> tuple[int, list[Ask]] | None:
        best = None
        for row, eligible, victims, needed in self._options(nodes_tried):
            count = self._count_to_pass(row, victims, needed)
            if count is None:
                continue
            # Upstream scores the first eligible pods on the node, which need not be the chosen victims.
            score = victims_score(eligible[:count]) if eligible else UNFIT
            if score < self._best_score:
                best, self._best_score = (row, victims[:count]), score
            if score < ORIGINATOR or (count and score <= self._lowest_score):
                break
        return best

    @cached_property
    def _lowest_score(self) -> int:
        """A lower bound for any node that needs a victim: the score of the cluster's first eligible pod."""
        return victims_score([next(self._eligible.in_order())])

    def _options(self, nodes_tried: bool) -> Iterator[_Option]:
        """Yield the nodes on which victims would make room. Fewest victims come first, then by name."""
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
        has_room = nodes.nodes.everywhere
        for check in fit.checks[ROOM][0]:
            has_room = has_room & check.admits(ALL)
        if not nodes_tried:
            for row in _rows_of(usable & has_room):
                yield row, self._eligible.on(row), [], 0
        yield from self._options_with_victims(usable & ~has_room)

    def _options_with_victims(self, full: Mask) -> Iterator[_Option]:
        """A node's victims are worked out only when the fewest that it could need make it the next."""
        fewest, scores = self._eligible.fewest_needed(self._ask.demand), self._eligible.first_scores
        to_beat = self._best_score
        may_win = full & (fewest < inf) & (scores < to_beat)
        first, later = may_win & (fewest <= 1), may_win & (fewest > 1)
        found: list[tuple[int, int, _Option]] = []
        for row in _rows_of(first):
            option = self._option(row)
            if option[3] == 1:
                yield option
            elif option[3]:
                heappush(found, (option[3], row, option))
            if self._best_score < to_beat:
                to_beat = self._best_score
                for mask in (first, later):
                    mask[row + 1 :] &= scores[row + 1 :] < to_beat
        rows = later.nonzero()[0]
        for row in map(int, rows[fewest.take(rows).argsort(kind="stable")]):
            while found and found[0][:2] < (fewest[row], row):
                yield heappop(found)[2]
            if (option := self._option(row))[3]:
                heappush(found, (option[3], row, option))
        while found:
            yield heappop(found)[2]

    def _option(self, row: int) -> _Option:
        eligible = self._eligible.on(row)
        return row, eligible, *self._victims_on(row, eligible)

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
        for victim in self._eligible.in_order():
            if victim in taken:
                continue
            if (moved := guarantees.transfer(victim, self._ask.demand)) is None:
                return
            if moved:
                yield victim

    def _additional_victims_on(self, row: int, guarantees: GuaranteeSnapshot, taken: Sequence[Ask]) -> Iterator[Ask]:
        """Those of `_additional_victims` that are on this node. The ones between them are transferred as sums."""
        start, on_node = 0, self._eligible.on(row)
        while on_node and on_node[-1] in taken:
            on_node.pop()
        for victim in on_node:
            end = self._victims.position(victim)
            if not self._transfer_between(guarantees, start, end):
                return
            start = end + 1
            if (moved := victim not in taken and guarantees.transfer(victim, self._ask.demand)) is None:
                return
            if moved:
                yield victim

    def _transfer_between(self, guarantees: GuaranteeSnapshot, start: int, end: int) -> bool:
        """Transfer the eligible victims between two positions. Return False if one of them ends the search."""
        demand = self._ask.demand
        if end - start <= _FEW_VICTIMS + 2 * len(self._priority_limits):
            return all(guarantees.transfer(own, demand) is not None for own in self._eligible.in_order(start, end))
        if guarantees.transfer_all(self._eligible.totals(start, end, guarantees.remaining(self._leaf)), demand):
            return True
        middle = (start + end) // 2
        return self._transfer_between(guarantees, start, middle) and self._transfer_between(guarantees, middle, end)


def _rows_of(mask: Mask) -> Iterator[int]:
    """Yield the mask's rows one by one, so that the caller may clear later ones meanwhile."""
    row = 0
    while row < len(mask) and mask[row := row + int(mask[row:].argmax())]:
        yield row
        row += 1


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
