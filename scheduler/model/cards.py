"""The usage of each GPU card, as Volcano's deviceshare plugin tracks it (api/devices/nvidia/vgpu)."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from msgspec import Struct

from scheduler.model.columns import ALL, At, Mask, Rows, Vector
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
    assigned_cards,
    cards_of,
)
from scheduler.model.holdings import Holdings, Offers
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import VGPU_CORES
from scheduler.model.state import State

_USERS, _MEMORY, _CORES = range(3)
_ASKS_KEPT = 128
_AFTER_ALL_RANKS = np.finfo(float).max


class CardSharing(Struct, frozen=True):
    """deviceshare's settings, and its behaviour by version."""

    mode: Mode = "vgpu"
    policy: str = ""
    """`binpack` or `spread`. Any other policy scores 0."""
    policy_orders_cards: bool = True
    """Before 1.15 the last card is tried first under any policy."""
    spread_scores: bool = False
    """From 1.15 spread looks for an unused card after adding the pod to it, and so never finds one."""
    needs_totals: bool = True
    """Whether a node's vGPUs count when it offers every vGPU resource, or else when it has the handshake."""
    reads_first_only: bool = True
    """Whether the scheduler reads back only the first of a bound pod's containers that share a card."""
    reads_ids: bool = False
    """Whether a pod may name the cards that it takes or avoids, as it may from 1.16."""
    assigns: bool = True
    """False without the predicates plugin, which assigns the cards. A cycle's pods then take none."""

    @property
    def scores(self) -> bool:
        return self.mode == "vgpu" and (self.policy == "binpack" or (self.policy == "spread" and self.spread_scores))

    def cards(self, node: Node) -> list[Card]:
        if self.needs_totals:
            registered = all(node.allocatable.get(name) for name in (VGPU_NUMBER, VGPU_MEMORY, VGPU_CORES))
        else:
            registered = "Deleted" not in node.annotations.get(VGPU_HANDSHAKE, "Deleted")
        return cards_of(node, self.mode) if registered or self.mode != "vgpu" else []


class _Column:
    """A value for each node, worked out again for the nodes whose cards have changed."""

    def __init__(self, touched: list[int], of: Callable[[At], Any]) -> None:
        self._touched, self._of = touched, of
        self._seen, self._values = len(touched), of(ALL)

    def current(self) -> Any:
        if behind := len(self._touched) - self._seen:
            if behind > len(self._values) // 8:
                at: At = ALL
            else:
                at = self._touched[-1] if behind == 1 else np.array(self._touched[self._seen :])
            self._values[at] = self._of(at)
            self._seen += behind
        return self._values


class CardLedger(Holdings[CardAsk]):
    """The cards under one `CardSharing`. `taken` has the users, memory and cores of each card of each node."""

    freed_by_eviction = True

    def __init__(self, state: State, sharing: CardSharing) -> None:
        super().__init__(state)
        self._sharing = sharing
        self.cards = [sharing.cards(node) for node in state.nodes.list]
        self.equipped: Mask = np.array([bool(cards) for cards in self.cards], bool)
        width = max([1, *map(len, self.cards)])
        self._memory, self._slots = np.zeros((2, len(self.cards), width))
        for row, cards in enumerate(self.cards):
            self._memory[row, : len(cards)] = [card.memory for card in cards]
            self._slots[row, : len(cards)] = [card.slots for card in cards]
        self._divisor = np.where(self._memory > 0, self._memory, np.inf)
        self._indexes = np.arange(width, dtype=float)
        self._usable: dict[tuple[str | None, ...], Vector] = {}
        self._read_back: dict[str, Vector] = {}
        """What this cycle's multi-container pods will be charged from the next cycle on."""
        # Nodes are the last axis in memory, which makes a test of all their cards several times as fast.
        self._by_card = np.zeros((3, width, len(self.cards)))
        self.taken = self._by_card.transpose(2, 0, 1)
        self._most_taken = lru_cache(_ASKS_KEPT)(self._most_taken_for)
        self._admitting = lru_cache(_ASKS_KEPT)(lambda ask: _Column(self._touched, partial(self._enough_fit, ask)))
        self._scores = lru_cache(_ASKS_KEPT)(lambda ask: _Column(self._touched, partial(self._one_card_score, ask)))
        self._open()

    def admits(self, ask: CardAsk, at: At) -> Any:
        """Whether the nodes' cards can meet the ask."""
        if ask.distinct_cards is None:
            return self.offers(ask).refusal[at] == 0
        self._catch_up()
        return self._admitting(ask).current()[at]

    def score(self, ask: CardAsk, at: At) -> Any:
        """The nodes' scores, for a policy that `scores`."""
        if ask.distinct_cards != 1:
            return self.offers(ask).score[at]
        self._catch_up()
        return self._scores(ask).current()[at]

    def allocated(self) -> float:
        """The allocation in whole cards. A card counts for the larger of its memory share and its core share."""
        self._catch_up()
        taken = self.taken.copy()
        shares = np.maximum(taken[:, _MEMORY] / self._divisor, taken[:, _CORES] / ALL_CORES)
        return float(shares.clip(0, 1).sum())

    def _ask(self, pod: Template) -> CardAsk | None:
        return ask_of(pod, self._sharing.mode)

    def _recorded(self, pod: Pod, row: int) -> Vector | None:
        if pod.template.terminating or not (given := assigned_cards(pod, self.cards[row], self._sharing.mode)):
            return None
        parts = np.zeros(self.taken.shape[1:])
        for index, memory, cores in given:
            if not (self._sharing.reads_first_only and parts[_USERS, index]):
                parts[:, index] += 1, memory, cores
        return parts

    def _choose(self, pod: Pod, row: int) -> Vector | None:
        self._read_back.pop(pod.key, None)
        ask = self.ask(pod.template)
        if ask is None or not self._sharing.assigns:
            return None
        if ask.distinct_cards == 1:
            return self._one_card(ask, row)
        if self._sharing.reads_first_only and sum(piece.cores < ALL_CORES for piece in ask.slices) > 1:
            self._read_back[pod.key] = self._offer(ask, np.array([row]), first_only=True).parts[0]
        offers = self._offer(ask, np.array([row]))
        return None if offers.refusal[0] else offers.parts[0]

    def _enough_fit(self, ask: CardAsk, at: At) -> Any:
        fits, wanted = self._fitting_cards(ask, at, _of_nodes(self._by_card, at)), ask.distinct_cards
        return np.logical_or.reduce(fits) if wanted == 1 else np.add.reduce(fits) >= wanted

    def _one_card_score(self, ask: CardAsk, at: At) -> Any:
        taken, asked = _of_nodes(self._by_card, at), ask.slices[0].memory
        if self._sharing.policy == "binpack":
            memory = taken[_MEMORY].T + (self._memory[at] if asked is None else float(asked))
            by_card = 100.0 * (memory / self._divisor[at])
        else:
            by_card = 100.0 * (taken[_USERS].T == 0.0)
        ranks = self._fitting_ranks(ask, at, taken)
        first = np.minimum.reduce(ranks, -1, keepdims=True, initial=_AFTER_ALL_RANKS)
        return np.floor(np.add.reduce(by_card * (ranks == first), -1) + 0.5)

    def _one_card(self, ask: CardAsk, row: int) -> Vector | None:
        """What a pod that asks for one card would hold on the node."""
        ranks, piece = self._fitting_ranks(ask, row, self._by_card[..., row]), ask.slices[0]
        if ranks[card := ranks.argmin()] == np.inf:
            return None
        parts = np.zeros(self.taken.shape[1:])
        parts[:, card] = 1, self._memory[row, card] if piece.memory is None else piece.memory, piece.cores
        return parts

    def _fitting_ranks(self, ask: CardAsk, at: At, taken: Vector) -> Any:
        """By node and card, the card's rank, or infinity if the ask's first slice does not fit it."""
        return np.where(self._fitting_cards(ask, at, taken).T, self._ranks(taken[_USERS].T, taken[_MEMORY].T), np.inf)

    def _fitting_cards(self, ask: CardAsk, at: At, taken: Vector) -> Any:
        """By card and node, whether the ask's first slice fits. `taken` is that of these nodes."""
        return np.logical_and.reduce(taken <= _of_nodes(self._most_taken(ask), at))

    def _most_taken_for(self, ask: CardAsk) -> Vector:
        """The most users, memory and cores with which each card still fits the ask's first slice."""
        piece, most = ask.slices[0], np.empty_like(self._by_card)
        most[_USERS] = np.minimum(self._slots_for(ask).T - 1, 0 if piece.cores == ALL_CORES else np.inf)
        most[_MEMORY] = 0 if piece.memory is None else self._memory.T - piece.memory
        most[_CORES] = ALL_CORES - max(piece.cores, 1)
        return most

    def _rebuild(self) -> None:
        for key, parts in self._read_back.items():
            if held := self._held.get(key):
                self._release(key, returns=False)
                self._hold(key, held[0], parts)
        self._read_back = {}

    def _offer(self, ask: CardAsk, rows: Rows, *, first_only: bool = False) -> Offers:
        """With `first_only`, a card that several of the pod's containers share is charged for the first alone."""
        before, slots, size = self.taken[rows], self._slots_for(ask).take(rows, 0), self._memory.take(rows, 0)
        # Making users, memory and cores contiguous speeds up the sums below several times.
        taken = before.transpose(1, 0, 2).copy()
        users, memory, cores = taken
        refused, score = np.zeros(len(rows), bool), np.zeros(len(rows))
        unread: Any = 0.0
        for piece in ask.slices:
            if not 0 < piece.cards <= len(self._indexes):
                refused |= piece.cards > 0
                continue
            wanted = size if piece.memory is None else float(piece.memory)
            # A card whose cores are all taken refuses even a pod that asks for none.
            fits = (users < slots) & (memory + wanted <= size) & (cores <= float(ALL_CORES - max(piece.cores, 1)))
            if piece.cores == ALL_CORES:
                fits &= users == 0.0
            ranks = np.where(fits, self._ranks(users, memory), np.inf)
            last = np.sort(ranks)[:, piece.cards - 1]
            refused |= np.isinf(last)
            chosen = (ranks <= last[:, None]).astype(float)
            part = np.array((chosen, chosen * wanted, chosen * float(piece.cores)))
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
            return self._indexes
        if sharing.policy_orders_cards and sharing.policy == "binpack":
            return self._indexes - memory * float(MOST_CARDS)
        if sharing.policy_orders_cards and sharing.policy == "spread":
            return self._indexes + users * MOST_CARDS
        return -self._indexes

    def _slots_for(self, ask: CardAsk) -> Vector:
        """Each card's slots, or 0 if it is not of a kind that the ask accepts."""
        if self._sharing.mode != "vgpu":
            return self._slots
        kinds = ask.models, ask.excluded_models, ask.sharing_mode, ask.ids, ask.excluded_ids
        if kinds not in self._usable:
            slots = self._usable[kinds] = self._slots.copy()
            for row, cards in enumerate(self.cards):
                same_mode = bool(cards) and ask.sharing_mode in (None, "mig" if cards[-1].mig else "hami-core")
                slots[row, : len(cards)] *= [same_mode and ask.accepts(card.model) for card in cards]
                if self._sharing.reads_ids and (ask.ids or ask.excluded_ids):
                    slots[row, : len(cards)] *= [ask.accepts_id(card.id) for card in cards]
        return self._usable[kinds]


def _of_nodes(by_card: Vector, at: At) -> Vector:
    return by_card.take(at, -1) if type(at) is np.ndarray else by_card[..., at]


class Cards:
    """A state's card ledgers. There is none until deviceshare asks for one."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._ledgers: dict[CardSharing, CardLedger] = {}

    def for_sharing(self, sharing: CardSharing) -> CardLedger:
        if sharing not in self._ledgers:
            self._ledgers[sharing] = CardLedger(self._state, sharing)
        return self._ledgers[sharing]

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        for ledger in self._ledgers.values():
            ledger.shift(pod, row, sign)

    def allocated_share(self) -> float | None:
        """The allocated share of all cards' capacity, or None if no cards are shared."""
        for ledger in self._ledgers.values():
            if count := sum(map(len, ledger.cards)):
                return ledger.allocated() / count
        return None
