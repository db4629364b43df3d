"""Label selectors, node selectors and pod affinity terms."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Generic, TypeVar

from msgspec import Struct

Labels = Mapping[str, str]
T = TypeVar("T")

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Requirement(Struct, frozen=True):
    """One test of one label. `Gt` and `Lt` are for nodes only."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Test the label's value, which is None when the label is absent."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or len(self.values) != 1 or not all(map(_INTEGER.fullmatch, (value, *self.values))):
            return False
        return int(value) > int(self.values[0]) if self.operator == "Gt" else int(value) < int(self.values[0])


class Selector(Struct, frozen=True, cache_hash=True):
    """Requirements that must all hold. An empty one matches everything; an absent one (None), nothing."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: Labels) -> "Selector":
        return cls(tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items())))

    def matches(self, labels: Labels) -> bool:
        for rule in self.requirements:  # noqa: SIM110  A generator would double the time.
            if not rule.accepts(labels.get(rule.key)):
                return False
        return True

    def __and__(self, other: "Selector") -> "Selector":
        return Selector(self.requirements + other.requirements)


class LabelIndex(Generic[T]):
    """An index by namespace and label, so that a selector need not test every entry."""

    def __init__(self, entries: Iterable[tuple[str, Labels, T]]) -> None:
        """The entries are read when the first selector is tried."""
        self._entries = entries

    def selected(self, namespace: str, selector: Selector) -> list[T]:
        exact = (rule for rule in selector.requirements if rule.operator == "In" and len(rule.values) == 1)
        keys = [(namespace,), *((namespace, rule.key, *rule.values) for rule in exact)]
        fewest = min((self._having[key] for key in keys), key=len)
        return [item for labels, item in fewest if selector.matches(labels)]

    @cached_property
    def _having(self) -> dict[tuple[str, ...], list[tuple[Labels, T]]]:
        having = defaultdict(list)
        for namespace, labels, item in self._entries:
            for label in ((), *labels.items()):
                having[namespace, *label].append((labels, item))
        return having


class NodeSelectorTerm(Struct, frozen=True):
    """A term of node affinity. `fields` test `metadata.name`. An empty term matches no node."""

    labels: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()


class NodeAffinity(Struct, frozen=True):
    """A node must match any one required term, unless that is None. Preferred terms carry their weight."""

    required: tuple[NodeSelectorTerm, ...] | None = None
    preferred: tuple[tuple[int, NodeSelectorTerm], ...] = ()


class PodAffinityTerm(Struct, frozen=True, cache_hash=True):
    """A term of pod affinity or anti-affinity.

    As after admission, `selector` includes `matchLabelKeys` and `mismatchLabelKeys`. A term that names no
    namespace and has no namespace selector holds its own pod's namespace in `namespaces`.
    """

    topology_key: str
    selector: Selector | None
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None = None
    weight: int = 0


class SpreadConstraint(Struct, frozen=True, cache_hash=True):
    """`selector` includes `matchLabelKeys`."""

    topology_key: str
    max_skew: int
    hard: bool
    selector: Selector | None
    min_domains: int = 1
    honour_affinity: bool = True
    honour_taints: bool = False
