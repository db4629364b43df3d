"""Preemption between queues: the node for an ask, and the pods that leave it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from math import inf

import numpy as np

from scheduler.filters.base import Reach
from scheduler.model.columns import ALL, Mask
from scheduler.model.nodes import Resources
from scheduler.yunikorn.applications import Ask
from scheduler.yunikorn.books import Books
from scheduler.yunikorn.guarantees import Guarantees, ceilings_for
from scheduler.yunikorn.nodes import ROOM
from scheduler.yunikorn.resources import add, left, overrun, within

_ORIGINATOR, _OPTED_OUT, _UNFIT = 1 << 33, 1 << 34, 1 << 35


def victim_order(ask: Ask) -> tuple[bool, bool, float, str]:
    """Priority does not order victims."""
    return ask.opted_out, ask.originator, -ask.created, ask.pod.key


@dataclass(frozen=True)
class _Plan:
    row: int
    victims: Sequence[Ask]


class Preemptor:
    """One ask's attempt. `allocations` gives all that YuniKorn has placed, in `victim_order`."""

    def __init__(self, books: Books, ask: Ask, allocations: Callable[[], Sequence[Ask]]) -> None:
        self._books, self._ask, self._allocations = books, ask, allocations
        self._leaf = ask.app.queue
        self._ceilings = ceilings_for(ask)
        self._to_beat: float = inf

    def within_guarantee(self) -> bool:
        """Whether the ask fits its queue's guarantee, if need be once victims under a shared ancestor have gone."""
        leaf, demand, guarantees = self._leaf, self._ask.demand, Guarantees(self._leaf)
        if not self._ceilings:
            return False
        if guarantees.asker_may_have(demand):
            return True
        if overrun(leaf.guaranteed, left(leaf.allocated, leaf.preempting), demand):
            return False
        guarantees.move(leaf, demand, 1)
        for victim in filter(self._exposed, self._allocations()):
            guarantees.move(victim.app.queue, victim.demand, -1)
            if guarantees.asker_is_under(demand):
                return True
        return False

    def choose(self, *, nodes_tried: bool) -> tuple[int, list[Ask]] | None:
        """The node to reserve and the pods to evict."""
        plan = self._best(nodes_tried)
        if plan is None:
            return None
        demand = self._ask.demand
        guarantees = Guarantees(self._leaf)
        for victim in plan.victims:
            guarantees.move(victim.app.queue, victim.demand, -1)
        settled = guarantees.asker_is_under(demand)
        more: Iterable[Ask] = self._more(guarantees, plan.victims)
        if not settled and (more := list(more)) and not guarantees.asker_is_under(demand):
            return None
        has_room = within(demand, self._books.nodes.available(plan.row, demand))
        victims: list[Ask] = []
        total: dict[str, int] = {}
        for victim in chain(plan.victims, more):
            if has_room or victim.row == plan.row:
                victims.append(victim)
                add(total, victim.demand)
                # Each pod holds one of `pods`, as does the ask, so a second victim always ends the list.
                if not _falls_short(total, demand):
                    return plan.row, victims
        return None

    def _exposed(self, victim: Ask) -> bool:
        ceiling = self._ceilings.get(victim.app.queue)
        return (
            ceiling is not None
            and victim.priority <= ceiling
            and victim.row >= 0
            and not (victim.preempted or victim.required_node)
        )

    def _best(self, nodes_tried: bool) -> _Plan | None:
        best = None
        for row, exposed, victims, needed in self._options(nodes_tried):
            count = self._count_to_pass(row, victims, needed)
            if count is None:
                continue
            # The score looks at the first pods that are exposed, which need not be the ones chosen.
            score = _score(exposed[:count]) if exposed else _UNFIT
            if score < self._to_beat:
                best, self._to_beat = _Plan(row, victims[:count]), score
            if score < _ORIGINATOR or (count and score <= self._lowest_score):
                break
        return best

    @cached_property
    def _lowest_score(self) -> int:
        """No node that needs a victim can do better than the first in the whole cluster's order."""
        return _score([next(filter(self._exposed, self._allocations()))])

    def _options(self, nodes_tried: bool) -> Iterator[tuple[int, list[Ask], list[Ask], int]]:
        """Each node with its exposed pods, its victims and how many make room: fewest first, then by name."""
        nodes, ask = self._books.nodes, self._ask
        fit = nodes.fit(ask.pod.template)
        usable = nodes.open.copy()
        if ask.reserved >= 0:
            usable[ask.reserved] = not nodes.nodes.unschedulable[ask.reserved]
        usable &= fit.fixed & nodes.large_enough(ask.demand)
        # Affinity and spread are worked out before any victim is taken off, so no eviction cures them.
        for check in fit.all:
            if check.reach is Reach.CLUSTER:
                usable &= check.admits(ALL)
        roomy: Mask = np.all([check.admits(ALL) for check in fit.checks[ROOM][0]], axis=0)
        if not nodes_tried:
            for row in np.flatnonzero(usable & roomy).tolist():
                yield row, self._exposed_on(row), [], 0
        later = []
        for row in np.flatnonzero(usable & ~roomy).tolist():
            exposed = self._exposed_on(row)
            victims, needed = (
                self._victims_on(row, exposed) if exposed and _score(exposed[:1]) < self._to_beat else ([], 0)
            )
            if needed == 1:
                yield row, exposed, victims, needed
            elif needed:
                later.append((row, exposed, victims, needed))
        yield from sorted(later, key=lambda option: option[3])

    def _exposed_on(self, row: int) -> list[Ask]:
        asks = self._books.asks
        residents = (asks[key] for key in self._books.state.residents[row] if key in asks)
        return sorted(filter(self._exposed, residents), key=victim_order)

    def _victims_on(self, row: int, exposed: list[Ask]) -> tuple[list[Ask], int]:
        """Those that guarantees let go, the helpful first, and how many of them make room; 0 if all do not."""
        demand, guarantees = self._ask.demand, Guarantees(self._leaf)
        available = self._books.nodes.available(row, demand)
        room, helpful, others = dict(available), [], []
        for victim in exposed:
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
        guarantees, victims, needed = Guarantees(self._leaf), [], 0
        for victim in helpful + others:
            if guarantees.take(victim, demand):
                victims.append(victim)
                add(available, victim.demand)
                if not needed and within(demand, available):
                    needed = len(victims)
        return victims, needed

    def _count_to_pass(self, row: int, victims: list[Ask], needed: int) -> int | None:
        """How many victims must go for the node's own filters, such as host ports, to pass."""
        state = self._books.state
        local = [each.admits for each in self._books.nodes.fit(self._ask.pod.template).all if each.reach is Reach.NODE]
        self._books.tried(self._ask.app, 1)
        gone, passes = 0, not needed and all(admits(row) for admits in local)
        while not passes and gone < len(victims):
            state.suppose(victims[gone].pod, row, -1)
            gone += 1
            passes = gone >= needed and all(admits(row) for admits in local)
        for victim in victims[:gone]:
            state.suppose(victim.pod, row, 1)
        return gone if passes else None

    def _more(self, guarantees: Guarantees, taken: Sequence[Ask]) -> Iterator[Ask]:
        """Further victims, on any node, for as long as they fit what is left of the asker's guarantee."""
        for victim in filter(self._exposed, self._allocations()):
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
    """The lowest wins."""
    originator, opted_out = any(each.originator for each in victims), any(each.opted_out for each in victims)
    return _OPTED_OUT * opted_out + _ORIGINATOR * originator + len(victims)


def _falls_short(total: Resources, asked: Resources) -> bool:
    """Below the ask in some resource that both list, and above it in none."""
    return within(total, asked) and any(total.get(name, amount) < amount for name, amount in asked.items())
