"""What a filter is."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Protocol

from msgspec import Struct

from scheduler.model.columns import At, Mask
from scheduler.model.pods import Template
from scheduler.model.state import State


class Reach(Enum):
    """What a node's answer depends on, which says how long it may be kept."""

    FIXED = auto()
    """Nothing that placing pods changes."""
    NODE = auto()
    """The pods on that node."""
    CLUSTER = auto()
    """Pods anywhere or, for a score, the other candidates."""


class Check(Struct, frozen=True, eq=False):
    """One reason for which nodes may refuse a pod."""

    reason: str
    admits: Callable[[At], Mask]
    reach: Reach
    resolvable: bool = False
    """Whether evicting pods could cure it."""
    incurable: Callable[[At], Mask] | None = None
    """The nodes on which it is not resolvable after all."""
    adds_up: bool = False
    """Whether the filter's later checks report on a node that this one refused."""
    early: bool = False
    """A pre-filter's narrowing of the nodes, which comes before every filter."""
    outright: bool = False
    """A pre-filter's refusal of the pod, which replaces every other reason."""


class Filter(Protocol):
    def checks(self, pod: Template, state: State) -> Iterable[Check]:
        """Its checks for this template, in order; none if it has nothing to say. They last for the state's epoch."""


def fixed(reason: str, admitted: Mask, *, early: bool = False) -> Check:
    return Check(reason, admitted.__getitem__, Reach.FIXED, early=early)


def outright(reason: str, state: State) -> Check:
    return Check(reason, (~state.nodes.everywhere).__getitem__, Reach.FIXED, outright=True)
