"""GPU cards as Volcano's device plugins describe them: what a node has, what a pod asks for, and what it was given."""

import re
from functools import cached_property
from typing import Literal

from msgspec import Struct

from scheduler.model.nodes import Node
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import VGPU_CORES
from scheduler.model.requests import Container

VGPU_NUMBER = "volcano.sh/vgpu-number"
VGPU_MEMORY = "volcano.sh/vgpu-memory"
VGPU_REGISTER = "volcano.sh/node-vgpu-register"
VGPU_HANDSHAKE = "volcano.sh/node-vgpu-handshake"
VGPU_HOLDINGS = "volcano.sh/vgpu-ids-new"
GPU_NUMBER = "volcano.sh/gpu-number"
GPU_MEMORY = "volcano.sh/gpu-memory"
GPU_INDEX = "volcano.sh/gpu-index"

ALL_CORES = 100
MOST_CARDS = 64
"""Per node. A node that reports more is taken to have none."""

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")

Mode = Literal["vgpu", "sharing", "number"]


class Card(Struct, frozen=True):
    id: str
    memory: int
    slots: float = float("inf")
    model: str = ""
    mig: bool = False


class Slice(Struct, frozen=True):
    """The same amounts on each of `cards` distinct cards."""

    cards: int
    memory: int | None
    """None means all of the card's memory."""
    cores: int = 0


class CardAsk(Struct, frozen=True, dict=True, cache_hash=True):
    slices: tuple[Slice, ...]
    models: str | None = None
    excluded_models: str | None = None
    sharing_mode: str | None = None
    ids: str = ""
    """The only cards that it takes, between commas. `excluded_ids` are those that it never takes."""
    excluded_ids: str = ""

    @cached_property
    def distinct_cards(self) -> int | None:
        """How many cards it takes, if it wants the same of each and its slices cannot share one."""
        first = self.slices[0]
        is_uniform = len(self.slices) == 1 or (first.cores == ALL_CORES and len(set(self.slices)) == 1)
        return first.cards * len(self.slices) if is_uniform else None

    def accepts_id(self, card_id: str) -> bool:
        wanted, excluded = ({*map(str.strip, listed.split(","))} - {""} for listed in (self.ids, self.excluded_ids))
        return card_id in wanted - excluded if wanted else card_id not in excluded

    def accepts(self, model: str) -> bool:
        """Whether the pod accepts a vGPU of this model. `models` overrides `excluded_models`."""
        if "NVIDIA" not in model:
            return False
        listed = self.excluded_models if self.models is None else self.models
        if listed is None:
            return True
        return any(name in model.upper() for name in listed.upper().split(",")) == (self.models is not None)


def cards_of(node: Node, mode: Mode) -> list[Card]:
    cards = _virtual_cards(node) if mode == "vgpu" else _equal_cards(node)
    return cards if len(cards) <= MOST_CARDS else []


def ask_of(pod: Template, mode: Mode) -> CardAsk | None:
    if mode != "vgpu":
        if not (amount := _peak_limit(pod, GPU_MEMORY if mode == "sharing" else GPU_NUMBER)):
            return None
        return CardAsk((Slice(1, amount) if mode == "sharing" else Slice(amount, 0, ALL_CORES),))
    slices = tuple(
        Slice(_limit(container, VGPU_NUMBER, 1), _limit(container, VGPU_MEMORY) or None, _limit(container, VGPU_CORES))
        for container in pod.containers
        if VGPU_NUMBER in container.limits or VGPU_MEMORY in container.limits
    )
    if not slices:
        return None
    get = pod.annotations.get
    kinds = get("nvidia.com/use-gputype"), get("nvidia.com/nouse-gputype"), get("volcano.sh/vgpu-mode")
    return CardAsk(slices, *kinds, get("volcano.sh/vgpu-use-gpuuuid", ""), get("volcano.sh/vgpu-nouse-gpuuuid", ""))


def assigned_cards(pod: Pod, cards: list[Card], mode: Mode) -> list[tuple[int, int, int]]:
    """The cards in a bound pod's annotations: for each, its index in `cards`, its memory and its cores."""
    if mode != "vgpu":
        memory, whole = _peak_limit(pod.template, GPU_MEMORY), _peak_limit(pod.template, GPU_NUMBER)
        indexes = pod.annotations.get(GPU_INDEX, "").split(",") if memory or whole else []
        cores = ALL_CORES if whole and mode == "number" else 0
        return [(index, memory, cores) for index, card in enumerate(cards) if card.id in indexes]
    given = []
    for entry in re.split("[;:]", pod.annotations.get(VGPU_HOLDINGS, "")):
        fields = entry.split(",")
        # A MIG instance's id is its card's with a suffix, so an id need only contain the card's.
        matches = [index for index, card in enumerate(cards) if card.id in fields[0]]
        if matches and len(fields) >= 4:
            index = max(matches, key=lambda match: len(cards[match].id))
            given.append((index, _integer(fields[2]), _integer(fields[3])))
    return given


def _virtual_cards(node: Node) -> list[Card]:
    register = node.annotations.get(VGPU_REGISTER, "")
    entries = [entry.split(",") for entry in register.split(":") if "," in entry]
    if ":" not in register or any(len(fields) < 5 for fields in entries):
        return []
    return [Card(card[0], _integer(card[2]), _integer(card[1]), card[3], card[5:6] == ["mig"]) for card in entries]


def _equal_cards(node: Node) -> list[Card]:
    count = node.capacity.get(GPU_NUMBER, 0)
    if GPU_MEMORY not in node.capacity or not 0 < count <= MOST_CARDS:
        return []
    unhealthy = node.annotations.get("volcano.sh/gpu-unhealthy-ids", "").split(",")
    memory = node.capacity[GPU_MEMORY] // count
    return [Card(card_id, memory) for card_id in map(str, range(count)) if card_id not in unhealthy]


def _peak_limit(pod: Template, resource: str) -> int:
    running = sum(_limit(container, resource) for container in pod.containers)
    return max([running, *(_limit(container, resource) for container in pod.init_containers)])


def _limit(container: Container, resource: str, default: int = 0) -> int:
    return -(-container.limits[resource] // 1000) if resource in container.limits else default


def _integer(text: str) -> int:
    """Volcano reads an invalid number as 0."""
    return int(text) if _INTEGER.fullmatch(text) else 0
