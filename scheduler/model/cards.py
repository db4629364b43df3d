"""What is in use on each GPU card, as Volcano's deviceshare keeps it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scheduler.model.columns import Mask, Rows, Vector
from scheduler.model.devices import (
    ALL_CORES,
    MOST_CARDS,
    VGPU_HANDSHAKE,
    VGPU_MEMORY,
    VGPU_NUMBER,
    Card,
    CardAsk,
    Mode,
    ask_of,
    cards_of,
    given_to,
)
from scheduler.model.holdings import Holdings, Offers
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import VGPU_CORES
from scheduler.model.state import State

_USERS, _MEMORY, _CORES = range(3)


@dataclass(frozen=True)
class Sharing:
    """How cards are handed out."""

    mode: Mode = "vgpu"
    policy: str = ""
    """`binpack` or `spread`. Any other scores nothing."""
    policy_orders_cards: bool = True
    """Before 1.15 the last card is tried first under any policy."""
    spread_scores: bool = False
    """From 1.15 spread looks for an unused card after adding the pod to it, and so never finds one."""
    needs_totals: bool = True
    """Whether a node's virtual cards count if it has some of each vGPU resource, or if it has shaken hands."""
    reads_first_only: bool = True
    """Whether, of a bound pod's containers on one card, the scheduler reads back only the first."""
    assigns: bool = True
    """The predicates plugin does the assigning. Without it, a cycle's pods take no card."""

    def cards(self, node: Node) -> list[Card]:
        if self.needs_totals:
            registered = all(node.allocatable.get(each) for each in (VGPU_NUMBER, VGPU_MEMORY, VGPU_CORES))
        else:
            registered = "Deleted" not in node.annotations.get(VGPU_HANDSHAKE, "Deleted")
        return cards_of(node, self.mode) if registered or self.mode != "vgpu" else []


class CardBooks(Holdings[CardAsk]):
    """`taken` has, for each node, its cards' users, memory and cores."""

    freed_by_eviction = True

    def __init__(self, state: State, sharing: Sharing) -> None:
        super().__init__(state)
        self._sharing = sharing
        self.cards = [sharing.cards(node) for node in state.nodes.list]
        self.equipped: Mask = np.array([bool(each) for each in self.cards], bool)
        width = max([1, *map(len, self.cards)])
        self._memory, self._slots = np.zeros((2, len(self.cards), width))
        for row, cards in enumerate(self.cards):
            self._memory[row, : len(cards)] = [each.memory for each in cards]
            self._slots[row, : len(cards)] = [each.slots for each in cards]
        self._divisor = np.where(self._memory > 0, self._memory, np.inf)
        self._places = np.arange(width, dtype=float)
        self._usable: dict[tuple[str | None, ...], Vector] = {}
        self._read_back: dict[str, Vector] = {}
        """What the cycle's pods of several containers will count for from the next cycle on."""
        self.taken = np.zeros((len(self.cards), 3, width))
        self._open()

    def allocated(self) -> float:
        """How many cards' worth is handed out. A card counts for the larger of its memory's and its cores' share."""
        self._catch_up()
        shares = np.maximum(self.taken[:, _MEMORY] / self._divisor, self.taken[:, _CORES] / ALL_CORES)
        return float(shares.clip(0, 1).sum())

    def _ask(self, pod: Template) -> CardAsk | None:
        return ask_of(pod, self._sharing.mode)

    def _recorded(self, pod: Pod, row: int) -> Vector | None:
        if pod.template.terminating or not (given := given_to(pod, self.cards[row], self._sharing.mode)):
            return None
        parts = np.zeros(self.taken.shape[1:])
        for place, memory, cores in given:
            if not (self._sharing.reads_first_only and parts[_USERS, place]):
                parts[:, place] += 1, memory, cores
        return parts

    def _choose(self, pod: Pod, row: int) -> Vector | None:
        self._read_back.pop(pod.key, None)
        ask = self.ask(pod.template)
        if ask is None or not self._sharing.assigns:
            return None
        if self._sharing.reads_first_only and sum(each.cores < ALL_CORES for each in ask.slices) > 1:
            self._read_back[pod.key] = self._offer(ask, np.array([row]), first_only=True).parts[0]
        return super()._choose(pod, row)

    def _rebuild(self) -> None:
        for key, parts in self._read_back.items():
            if held := self._held.get(key):
                self._release(key, returns=False)
                self._hold(key, held[0], parts)
        self._read_back = {}

    def _offer(self, ask: CardAsk, rows: Rows, *, first_only: bool = False) -> Offers:
        """With `first_only`, a card that several of the pod's containers share is charged for the first alone."""
        before, slots, size = self.taken.take(rows, 0), self._slots_for(ask).take(rows, 0), self._memory.take(rows, 0)
        # With each kind of amount in one block, the sums below run several times faster.
        taken = before.transpose(1, 0, 2).copy()
        users, memory, cores = taken
        refused, score = np.zeros(len(rows), bool), np.zeros(len(rows))
        unread: Any = 0.0
        for each in ask.slices:
            if not 0 < each.cards <= len(self._places):
                refused |= each.cards > 0
                continue
            wanted = size if each.memory is None else float(each.memory)
            # A card whose cores are all taken refuses even a pod that asks for none.
            fits = (users < slots) & (memory + wanted <= size) & (cores <= float(ALL_CORES - max(each.cores, 1)))
            if each.cores == ALL_CORES:
                fits &= users == 0.0
            ranks = np.where(fits, self._ranks(users, memory), np.inf)
            last = np.sort(ranks)[:, each.cards - 1]
            refused |= np.isinf(last)
            chosen = (ranks <= last[:, None]).astype(float)
            part = np.array((chosen, chosen * wanted, chosen * float(each.cores)))
            if first_only:
                unread = unread + part * (users > before[:, _USERS])
            taken += part
            if self._sharing.policy == "binpack":
                score += (100.0 * (memory / self._divisor.take(rows, 0)) * chosen).sum(1)
            elif self._sharing.policy == "spread" and self._sharing.spread_scores:
                score += 100.0 * (chosen * (users == 1.0)).sum(1)
        return Offers(refused, np.floor(score + 0.5) * ~refused, (taken - unread).transpose(1, 0, 2) - before)

    def _ranks(self, users: Vector, memory: Vector) -> Any:
        """The order in which cards are tried, lowest first. No two cards of a node share a rank."""
        sharing = self._sharing
        if sharing.mode != "vgpu":
            return self._places
        if sharing.policy_orders_cards and sharing.policy == "binpack":
            return self._places - memory * float(MOST_CARDS)
        if sharing.policy_orders_cards and sharing.policy == "spread":
            return self._places + users * MOST_CARDS
        return -self._places

    def _slots_for(self, ask: CardAsk) -> Vector:
        """Each card's slots, or 0 if it is not of a kind that the ask accepts."""
        if self._sharing.mode != "vgpu":
            return self._slots
        kinds = ask.models, ask.shunned_models, ask.sharing_mode
        if kinds not in self._usable:
            slots = self._usable[kinds] = self._slots.copy()
            for row, cards in enumerate(self.cards):
                same_mode = bool(cards) and ask.sharing_mode in (None, "mig" if cards[-1].mig else "hami-core")
                slots[row, : len(cards)] *= [same_mode and ask.accepts(each.model) for each in cards]
        return self._usable[kinds]


class Cards:
    """The ledger of GPU cards. It is blank until deviceshare says how they are shared."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._books: dict[Sharing, CardBooks] = {}

    def books(self, sharing: Sharing) -> CardBooks:
        if sharing not in self._books:
            self._books[sharing] = CardBooks(self._state, sharing)
        return self._books[sharing]

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        for books in self._books.values():
            books.shift(pod, row, sign)

    def allocated_share(self) -> float | None:
        """The share of all cards' capacity that is handed out, or None if no cards are being shared."""
        for books in self._books.values():
            if count := sum(map(len, books.cards)):
                return books.allocated() / count
        return None
