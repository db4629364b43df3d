"""Volcano's deviceshare plugin (`deviceshare/deviceshare.go`)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, ClassVar

from msgspec import Struct

from scheduler.config.controls import Slider
from scheduler.framework.interface import Check, Reads, Scope, Score, fixed_check
from scheduler.model import devices
from scheduler.model.arrivals import arrivals
from scheduler.model.cards import Cards, CardSharing
from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State

_PERCENTAGE = "volcano.sh/vgpu-memory-percentage"
_GROUP_POLICY = "volcano.sh/vgpu-podgroup-policy"


class DeviceShareFilter(Struct, frozen=True):
    """Reject nodes on which the individual GPU cards lack room for the pod."""

    reads: ClassVar[Reads] = Reads.BASE
    sharing: CardSharing
    reason: str = "hami-vgpuDeviceSharing error"
    bare_reason: str = ""
    """The reason for rejecting a node with no cards. If empty, as from 1.14, only the node's totals are tested."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        ledger = state.ledger(Cards).for_sharing(self.sharing)
        ask = ledger.ask(pod)
        if ask is None:
            return
        bare = ~ledger.equipped
        if self.bare_reason:
            yield fixed_check(self.bare_reason, ledger.equipped)
        yield Check(self.reason, lambda at: ledger.admits(ask, at) | bare[at], Scope.NODE, True)

    def unmodelled(self, state: State) -> Iterator[Unmodelled]:
        ledger, virtual = state.ledger(Cards).for_sharing(self.sharing), self.sharing.mode == "vgpu"
        asking = [pod for pod in arrivals(state) if ledger.ask(pod.template)]

        def note(feature: str, affects: Callable[[Pod], object], *, decisive: bool = False) -> Iterator[Unmodelled]:
            if pods := tuple(pod.key for pod in asking if affects(pod)):
                yield Unmodelled(f"deviceshare: {feature}", pods, decisive)

        counted = devices.VGPU_NUMBER if virtual else devices.GPU_NUMBER
        held = devices.VGPU_HOLDINGS if virtual else devices.GPU_INDEX
        if unread := int(((state.nodes.allocatable[counted] > 0) & ~ledger.equipped).sum()):
            needs = "all three vGPU resources" if self.sharing.needs_totals else devices.VGPU_HANDSHAKE
            needs = f"{devices.VGPU_REGISTER} and {needs}" if virtual else f"{devices.GPU_MEMORY} in its capacity"
            feature = f"{unread} node(s) offer {counted} but show no cards, for which a node needs {needs}"
            yield from note(feature, lambda pod: not pod.node)
        yield from note(
            f"these bound pods have no {held} annotation, so they count against no card",
            lambda pod: pod.node and held not in pod.annotations,
        )
        if not virtual:
            return
        if mig := sum(any(card.mig for card in cards) for cards in ledger.cards):
            feature = f"MIG geometries are not modelled, so the cards of {mig} node(s) count as freely divisible"
            yield from note(feature, lambda pod: not pod.node, decisive=True)
        yield from note(
            f"{_PERCENTAGE} is not modelled: a container without vgpu-memory takes all of a card's",
            lambda pod: not pod.node and any(_PERCENTAGE in container.limits for container in pod.template.containers),
            decisive=True,
        )
        yield from note(
            f"{_GROUP_POLICY} is not modelled: pods of one group may share a card",
            lambda pod: not pod.node and pod.annotations.get(_GROUP_POLICY) == "spread",
            decisive=True,
        )


class DeviceShareScorer(Struct, frozen=True):
    """Prefer nodes whose cards the pod would leave fullest (binpack), or would not have to share (spread)."""

    reads: ClassVar[Reads] = Reads.BASE
    weight: Annotated[int, Slider("GPU card packing", 0, 100)]
    sharing: CardSharing

    def score(self, pod: Template, state: State) -> Score | float:
        ledger = state.ledger(Cards).for_sharing(self.sharing)
        ask = ledger.ask(pod)
        if ask is None or not self.sharing.scores:
            return 0.0
        return Score(partial(ledger.score, ask))
