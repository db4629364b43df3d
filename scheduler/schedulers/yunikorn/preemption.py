"""Preemption between queues (`scheduler/objects/preemption.go`), and for a pod that requires one node."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from heapq import heappop, heappush
from itertools import chain
from math import inf

import numpy as np

from scheduler.framework.fits import Fit
from scheduler.framework.interface import Scope
from scheduler.model.columns import ALL, At, Mask, Rows, Vector
from scheduler.model.nodes import Resources
from scheduler.schedulers.yunikorn.applications import Ask
from scheduler.schedulers.yunikorn.guarantees import GuaranteeSnapshot, PriorityLimits
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.queues import Queue
from scheduler.schedulers.yunikorn.resources import add, fits_in
from scheduler.schedulers.yunikorn.victims import ORIGINATOR, UNFIT, EligibleVictims, Victims, victims_score

# Up to this many victims, taking each is faster than summing them.
_FEW_VICTIMS = 16

# A node's row, its eligible pods, its victims, and how many of those are needed.
_Option = tuple[int, list[Ask], list[Ask], int]


class Preemptor:
    """The preemption attempts of like asks: those of one leaf and priority that the filters treat alike.

    It is valid until the partition changes.
    """

    def __init__(self, partition: PartitionContext, like: Ask, victims: Victims) -> None:
        self._partition, self._victims = partition, victims
        self._leaf, self._template, self._demand = like.app.queue, like.pod.template, like.demand
        self._priority = like.priority
        self._known_options: dict[int, _Option] = {}
        self._hopeless: set[int] = set()
        """The nodes that were the best, but whose victims came to too little."""
        self._best_score: float = inf
        self._attempts = 0

    @cached_property
    def within_guarantee(self) -> bool:
        """Whether the ask fits its queue's guarantee, if need be once victims under a shared ancestor have gone."""
        leaf, demand, guarantees = self._leaf, self._demand, GuaranteeSnapshot(self._leaf)
        if not fits_in(demand, leaf.unused_guarantee()) or not any(map(_has_pods, self._priority_limits)):
            return False
        if guarantees.asker_may_have(demand):
            return True
        guarantees.move(leaf, demand, 1)
        for victim in self._eligible.in_order():
            guarantees.move(victim.app.queue, victim.demand, -1)
            if guarantees.asker_is_under(demand):
                return True
        return False

    def choose(self, ask: Ask, *, nodes_tried: bool) -> tuple[int, list[Ask]] | None:
        """The node to reserve and the pods to evict."""
        best = self._best_node(ask, nodes_tried)
        if not best or best[0] in self._hopeless:
            return None
        if victims := self._final_victims(*best):
            return best[0], victims
        self._hopeless.add(best[0])
        return None

    def _final_victims(self, row: int, on_node: list[Ask]) -> list[Ask]:
        demand, guarantees = self._demand, GuaranteeSnapshot(self._leaf)
        for victim in on_node:
            guarantees.move(victim.app.queue, victim.demand, -1)
        has_room = self._room[row]
        more: Iterable[Ask] = self._additional_victims(guarantees, on_node)
        if not guarantees.asker_is_under(demand):
            if (more := list(more)) and not guarantees.asker_is_under(demand):
                return []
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
                    return victims
        return []

    @cached_property
    def _priority_limits(self) -> PriorityLimits:
        return self._victims.limits(self._leaf, self._priority, self._demand)

    @cached_property
    def _eligible(self) -> EligibleVictims:
        return self._victims.eligible(self._priority_limits)

    @cached_property
    def _fit(self) -> Fit:
        return self._partition.nodes.fit(self._template)

    @cached_property
    def _suitable(self) -> Mask:
        """The nodes that pass the checks which evictions do not help."""
        suitable = self._fit.fixed & self._partition.nodes.large_enough(self._demand)
        # Affinity and spread are evaluated before victims are removed, so evictions cannot satisfy them.
        for check in self._fit.all:
            if check.scope is Scope.CLUSTER:
                suitable &= check.admits(ALL)
        return suitable

    @cached_property
    def _local_checks(self) -> list[Callable[[At], Mask]]:
        return [check.admits for check in self._fit.all if check.scope is Scope.NODE]

    @cached_property
    def _room(self) -> Mask:
        room: Mask = self._fewest == 0
        return room

    @cached_property
    def _fewest(self) -> Vector:
        return self._eligible.fewest_needed(self._demand)

    @cached_property
    def _clearable(self) -> Mask:
        """The suitable nodes that lack room, and on which the eligible victims hold enough."""
        return self._suitable & ~self._room & (self._fewest < inf)

    @cached_property
    def _lowest_score(self) -> int:
        """A lower bound for any node that needs a victim: the score of the cluster's first eligible pod."""
        return victims_score([next(self._eligible.in_order())])

    def _best_node(self, ask: Ask, nodes_tried: bool) -> tuple[int, list[Ask]] | None:
        best, self._best_score, self._attempts = None, inf, 0
        for row, eligible, victims, needed in self._options(ask.reserved, nodes_tried):
            self._attempts += 1
            count = self._count_to_pass(row, victims, needed)
            if count is None:
                continue
            # Upstream scores the first eligible pods on the node, which need not be the chosen victims.
            score = victims_score(eligible[:count]) if eligible else UNFIT
            if score < self._best_score:
                best, self._best_score = (row, victims[:count]), score
            if score < ORIGINATOR or (count and score <= self._lowest_score):
                break
        if self._attempts:
            self._partition.count_attempts(ask.app, self._attempts)
        return best

    def _options(self, reserved: int, nodes_tried: bool) -> Iterator[_Option]:
        """Yield the nodes on which victims would make room. Fewest victims come first, then by name."""
        nodes = self._partition.nodes
        usable = nodes.open.copy()
        if reserved >= 0:
            usable[reserved] = not nodes.nodes.unschedulable[reserved]
        if not nodes_tried:
            for row in _rows_of(usable & self._suitable & self._room):
                yield row, self._eligible.on(row), [], 0
        usable &= self._clearable
        if np.count_nonzero(usable):
            yield from self._options_with_victims(usable)

    def _options_with_victims(self, usable: Mask) -> Iterator[_Option]:
        """A node's victims are worked out only when the fewest that it could need make it the next."""
        fewest, scores, to_beat = self._fewest, self._eligible.first_scores, self._best_score
        if to_beat < inf:
            usable &= scores < to_beat
        found: list[tuple[int, int, _Option]] = []
        first = usable & (fewest == 1)
        later = usable ^ first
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
        rows = rows[fewest.take(rows).argsort(kind="stable")]
        for index, row in enumerate(map(int, rows)):
            while found and found[0][:2] < (fewest[row], row):
                yield heappop(found)[2]
            if self._best_score < to_beat:
                to_beat = self._best_score
                if self._would_all_lose(rows[index:], [entry[1] for entry in found]):
                    self._attempts += len(rows) - index
                    break
            if (option := self._option(row))[3]:
                heappush(found, (option[3], row, option))
        while found:
            yield heappop(found)[2]

    def _would_all_lose(self, rows: Rows, others: list[int]) -> bool:
        """Whether each of these nodes is an option that scores no better, and none of `others` ends the search."""
        scores = self._eligible.first_scores
        if len(rows) < _FEW_VICTIMS or any(scores[row] < ORIGINATOR for row in others):
            return False
        if (scores.take(rows) - 1 + self._fewest.take(rows)).min() < self._best_score:
            return False
        # If no guarantee could run out on any one node, each node's eligible pods would all be victims.
        guarantees, most = GuaranteeSnapshot(self._leaf), self._eligible.most_on_a_node()
        all_may_lose = all(guarantees.may_lose(leaf, self._demand) for leaf in self._priority_limits)
        return all_may_lose and guarantees.transfer_all(dict.fromkeys(self._priority_limits, most), self._demand)

    def _option(self, row: int) -> _Option:
        if row not in self._known_options:
            eligible = self._eligible.on(row)
            self._known_options[row] = row, eligible, *self._victims_on(row, eligible)
        return self._known_options[row]

    def _victims_on(self, row: int, eligible: list[Ask]) -> tuple[list[Ask], int]:
        """`calculateVictimsByNode`: return the victims, useful ones first, and how many make room (0 if none do)."""
        demand, guarantees = self._demand, GuaranteeSnapshot(self._leaf)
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
        state, local = self._partition.state, self._local_checks
        if len(local) == len(self._demand):
            return needed  # The only checks are those of room.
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
            if (moved := guarantees.transfer(victim, self._demand)) is None:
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
            # With many leaves the sums are dear, and the search often ends among the first victims.
            head = min(start + 2 * len(self._priority_limits), end)
            if not (self._transfer_between(guarantees, start, head) and self._transfer_between(guarantees, head, end)):
                return
            start = end + 1
            if (moved := victim not in taken and guarantees.transfer(victim, self._demand)) is None:
                return
            if moved:
                yield victim

    def _transfer_between(self, guarantees: GuaranteeSnapshot, start: int, end: int) -> bool:
        """Transfer the eligible victims between two positions. Return False if one of them ends the search."""
        demand = self._demand
        if end - start <= _FEW_VICTIMS + 2 * len(self._priority_limits):
            return all(guarantees.transfer(own, demand) is not None for own in self._eligible.in_order(start, end))
        if guarantees.transfer_all(self._eligible.totals(start, end, guarantees.remaining(self._leaf)), demand):
            return True
        middle = (start + end) // 2
        return self._transfer_between(guarantees, start, middle) and self._transfer_between(guarantees, middle, end)


def _has_pods(queue: Queue) -> bool:
    return bool(queue.allocated.get("pods"))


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
