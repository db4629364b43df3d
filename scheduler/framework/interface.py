"""The interfaces of filter and score plugins."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from scheduler.model.columns import ARRAYS, FLOATS, At, Mask, Numbers, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State


class Scope(Enum):
    """What a node's result depends on, which decides how long it can be cached."""

    FIXED = auto()
    """Nothing that placing pods changes."""
    NODE = auto()
    """The pods on that node."""
    CLUSTER = auto()
    """Pods anywhere or, for a score, the other candidates."""


class Reads(Enum):
    """What a filter or scorer reads of a template, which decides which templates share its results.

    A plugin states it as its class's `reads`.
    """

    BASE = auto()
    """Only its `base`."""
    TERMS = auto()
    """Also its node affinity, affinity terms and spread constraints, and which selectors match it."""
    UNLOCATED_CLAIMS = auto()
    """Like `CLAIMS`, but not the volumes' `node_terms`."""
    CLAIMS = auto()
    """Only its `storage`, and what `claims_of` returns. It may be given a `StandIn`.

    A filter has no checks for a template without claims and storage.
    """
    ANYTHING = auto()
    """The default, with which no two templates share a result."""


def reads(plugin: object) -> Reads:
    return getattr(plugin, "reads", Reads.ANYTHING)


class Check(Struct, frozen=True, eq=False):
    """One reason for which nodes may refuse a pod."""

    reason: str
    admits: Callable[[At], Mask]
    scope: Scope
    resolvable: bool = False
    """Whether evicting pods could make the check pass."""
    incurable: Callable[[At], Mask] | None = None
    """The nodes on which a `resolvable` check is unresolvable after all."""
    adds_up: bool = False
    """Whether the filter's later checks report on a node that this one refused."""
    early: bool = False
    """Whether it is a PreFilter's narrowing of the nodes, which comes before every filter."""
    outright: bool = False
    """Whether it is a PreFilter's rejection of the pod, which replaces every other reason."""
    aborts: bool = False
    """Whether a refusal is an error, which fails the pod on every node once one node gets as far as this check."""
    only: list[int] | None = None
    """The rows that a `Scope.FIXED` check admits, in order, if they are few. Other checks may then skip other rows."""


class Filter(Protocol):
    def checks(self, pod: Template, state: State) -> Iterable[Check]:
        """The filter's checks for this template, in order. They are valid for the state's epoch."""


def fixed_check(reason: str, admitted: Mask, *, early: bool = False) -> Check:
    return Check(reason, admitted.__getitem__, Scope.FIXED, early=early)


def prefilter_rejection(reason: str, state: State) -> Check:
    return Check(reason, (~state.nodes.everywhere).__getitem__, Scope.FIXED, outright=True)


MAX_NODE_SCORE = 100.0


class Score(Struct, frozen=True, eq=False):
    """One scorer's formula for one template, before its weight.

    With `Scope.CLUSTER`, `of` is given exactly the candidates' rows, and may normalise over them. Otherwise it may be
    given any `At`, one row included, so it must work on both arrays and scalars.
    """

    of: Callable[[At], Vector]
    scope: Scope = Scope.NODE
    written: "Formula | None" = None

    @classmethod
    def of_formula(cls, formula: "Formula") -> "Score":
        """A score that depends on the node alone, and is quick to work out again for one row."""
        return cls(formula(ARRAYS), Scope.NODE, formula)

    def for_one_row(self) -> Callable[[int], Any]:
        return self.written(FLOATS) if self.written else self.of


Formula = Callable[[Numbers], Callable[[At], Any]]


class Scorer(Protocol):
    @property
    def weight(self) -> float: ...

    def score(self, pod: Template, state: State) -> Score | float:
        """The formula, or a number if every node scores the same. It is valid for the state's epoch."""


def normalize_score(raw: Vector) -> Vector:
    """Kubernetes' `DefaultNormalizeScore`: whole percent of the highest score, or 0 if that is 0."""
    scaled: Vector = np.floor(MAX_NODE_SCORE * raw / (raw.max() or 1.0))
    return scaled
