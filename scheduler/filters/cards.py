from collections.abc import Callable, Iterator
from dataclasses import dataclass

from scheduler.filters.base import Check, Reach, fixed
from scheduler.model.arrivals import arrivals
from scheduler.model.cards import Cards, Sharing
from scheduler.model.cluster import Unmodelled
from scheduler.model.devices import (
    GPU_INDEX,
    GPU_MEMORY,
    GPU_NUMBER,
    VGPU_HANDSHAKE,
    VGPU_HOLDINGS,
    VGPU_NUMBER,
    VGPU_REGISTER,
)
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State

_PERCENTAGE = "volcano.sh/vgpu-memory-percentage"
_GROUP_POLICY = "volcano.sh/vgpu-podgroup-policy"


@dataclass(frozen=True)
class CardFit:
    """Keep pods off nodes whose GPU cards, taken one by one, lack room for them."""

    sharing: Sharing
    reason: str = "hami-vgpuDeviceSharing error"
    bare_reason: str = ""
    """Why a node with no cards refuses. Without one, as from 1.14, it passes and only its totals are tested."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        books = state.ledger(Cards).books(self.sharing)
        ask = books.ask(pod)
        if ask is None:
            return
        bare = ~books.equipped
        if self.bare_reason:
            yield fixed(self.bare_reason, books.equipped)
        yield Check(self.reason, lambda at: (books.offers(ask).refusal[at] == 0) | bare[at], Reach.NODE, True)

    def unmodelled(self, state: State) -> Iterator[Unmodelled]:
        books, virtual = state.ledger(Cards).books(self.sharing), self.sharing.mode == "vgpu"
        asking = [pod for pod in arrivals(state) if books.ask(pod.template)]

        def note(feature: str, touches: Callable[[Pod], object], *, decisive: bool = False) -> Iterator[Unmodelled]:
            if pods := tuple(pod.key for pod in asking if touches(pod)):
                yield Unmodelled(f"deviceshare: {feature}", pods, decisive)

        counted, held = (VGPU_NUMBER, VGPU_HOLDINGS) if virtual else (GPU_NUMBER, GPU_INDEX)
        if unread := int(((state.nodes.allocatable[counted] > 0) & ~books.equipped).sum()):
            needs = "all three vGPU resources" if self.sharing.needs_totals else VGPU_HANDSHAKE
            needs = f"{VGPU_REGISTER} and {needs}" if virtual else f"{GPU_MEMORY} in its capacity"
            yield from note(
                f"{unread} node(s) offer {counted} but show no cards, for which a node needs {needs}",
                lambda pod: not pod.node,
            )
        yield from note(
            f"these bound pods have no {held} annotation, so they count against no card",
            lambda pod: pod.node and held not in pod.annotations,
        )
        if not virtual:
            return
        if mig := sum(any(card.mig for card in cards) for cards in books.cards):
            yield from note(
                f"MIG geometries are not modelled, so the cards of {mig} node(s) count as freely divisible",
                lambda pod: not pod.node,
                decisive=True,
            )
        yield from note(
            f"{_PERCENTAGE} is not modelled: a container without vgpu-memory takes all of a card's",
            lambda pod: not pod.node and any(_PERCENTAGE in each.limits for each in pod.template.containers),
            decisive=True,
        )
        yield from note(
            f"{_GROUP_POLICY} is not modelled: pods of one group may share a card",
            lambda pod: not pod.node and pod.annotations.get(_GROUP_POLICY) == "spread",
            decisive=True,
        )
