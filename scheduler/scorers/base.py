"""What a scorer is."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from msgspec import Struct

from scheduler.filters.base import Reach
from scheduler.model.columns import At, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State

MAX_NODE_SCORE = 100.0


class Score(Struct, frozen=True, eq=False):
    """One scorer's formula for one template, before its weight.

    With `Reach.CLUSTER`, `of` is given exactly the candidates' rows, and may normalise over them. Otherwise it may be
    given any `At`, one row included, so it sticks to arithmetic that suits arrays and scalars alike.
    """

    of: Callable[[At], Vector]
    reach: Reach = Reach.NODE


class Scorer(Protocol):
    @property
    def weight(self) -> float: ...

    def score(self, pod: Template, state: State) -> Score | float:
        """A number if every node scores the same. The answer lasts for the state's epoch."""


def share_of_best(raw: Vector) -> Vector:
    """Kubernetes' default normalisation: whole percent of the highest, or 0 if that is 0."""
    scaled: Vector = np.floor(MAX_NODE_SCORE * raw / (raw.max() or 1.0))
    return scaled
