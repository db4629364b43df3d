from dataclasses import dataclass
from typing import Annotated

from scheduler.config.controls import Slider
from scheduler.model.cards import Cards, Sharing
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.scorers.base import Score


@dataclass(frozen=True)
class CardPolicy:
    """Prefer the nodes on which the pod's virtual GPUs would be fullest, or would be its own."""

    weight: Annotated[int, Slider("GPU card packing", 0, 100)]
    sharing: Sharing

    def score(self, pod: Template, state: State) -> Score | float:
        books = state.ledger(Cards).books(self.sharing)
        ask = books.ask(pod)
        if ask is None or self.sharing.mode != "vgpu" or self.sharing.policy not in ("binpack", "spread"):
            return 0.0
        return Score(lambda at: books.offers(ask).score[at])
