"""The tree of HyperNodes that describes the network. Mirrors `api/hyper_node_info.go`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

import msgspec
import numpy as np

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.columns import Domains, Mask, Nodes, Rows, Vector
from scheduler.model.memo import Memo
from scheduler.model.selectors import Requirement, Selector

TOP = "<cluster-top-hypernode>"
_MEMO_SIZE = 256


class _Expression(msgspec.Struct):
    key: str
    operator: str
    values: tuple[str, ...] | None = None


class _LabelMatch(msgspec.Struct, rename="camel"):
    match_labels: dict[str, str] | None = None
    match_expressions: list[_Expression] | None = None


class _Selector(msgspec.Struct, rename="camel"):
    exact_match: dict[str, str] | None = None
    regex_match: dict[str, str] | None = None
    label_match: _LabelMatch | None = None


class _Member(msgspec.Struct):
    type: str
    selector: _Selector = msgspec.field(default_factory=_Selector)


class _Spec(msgspec.Struct, rename="camel"):
    tier: int = 0
    tier_name: str = ""
    members: list[_Member] | None = None


@dataclass(eq=False)
class HyperNode:
    name: str
    tier: int
    nodes: Mask
    ancestors: list["HyperNode"] = field(default_factory=list)
    """The HyperNode itself, then its ancestors up to the top."""
    subtree: list["HyperNode"] = field(default_factory=list)
    """The HyperNode and its descendants, by tier from the lowest."""

    @cached_property
    def rows(self) -> Rows:
        return self.nodes.nonzero()[0]

    @cached_property
    def outside(self) -> Mask:
        return ~self.nodes


def summing(hypernodes: Sequence[HyperNode]) -> Callable[[Vector], Vector]:
    """A function that sums a column over the nodes of each of these HyperNodes."""
    parts = [hypernode.rows for hypernode in hypernodes]
    rows, owners = np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
    return lambda column: np.bincount(owners, column[rows], len(parts)).astype(float)


class HyperNodes:
    def __init__(self, manifests: Sequence[Manifest], nodes: Nodes) -> None:
        specs = {manifest["metadata"]["name"]: _spec(manifest) for manifest in manifests}
        self.tier_names = {spec.tier_name: spec.tier for spec in specs.values() if spec.tier_name}
        self.top = HyperNode(TOP, max((spec.tier for spec in specs.values()), default=0) + 1, nodes.everywhere)
        self.by_name = {name: HyperNode(name, spec.tier, _members(name, spec, nodes)) for name, spec in specs.items()}
        self._missing: dict[str, HyperNode] = {}
        """The members that a HyperNode names but that do not exist. Volcano keeps each as an empty one of tier 0."""
        self.error = self._link(specs)
        """Why Volcano would place no job that asks for a topology, or empty."""
        self.by_name[TOP] = self.top
        self.top.ancestors = [self.top]
        for hypernode in sorted(self.by_name.values(), key=lambda hypernode: hypernode.tier):
            for ancestor in hypernode.ancestors:
                ancestor.subtree.append(hypernode)
        self.tiers: dict[int, Domains] = {}
        """Each node's HyperNode in each tier, lowest first."""
        for tier in sorted({hypernode.tier for hypernode in self.by_name.values()}):
            names = np.full(len(nodes), None, object)
            for hypernode in reversed(self.by_name.values()):
                if hypernode.tier == tier:
                    names[hypernode.nodes] = hypernode.name
            self.tiers[tier] = Domains.of(names)
        self.lowest = min(self.tiers)
        self.by_name |= self._missing
        self._memo = Memo(_MEMO_SIZE)

    def above_leaves(self, rows: Rows) -> HyperNode | None:
        """The common ancestor of these nodes' leaves. Nodes that are in no leaf do not count."""
        leaves = self.tiers[self.lowest]
        codes = np.bincount(leaves.codes[rows])[: len(leaves.values)].nonzero()[0]

        def ancestor() -> HyperNode | None:
            return reduce(self.common_ancestor, (self.by_name[leaves.values[code]] for code in codes.tolist()), None)

        return self._memo(codes.tobytes(), ancestor)

    def closeness(self, span: HyperNode) -> Vector:
        """By leaf's code, from 0 to 1, how low its common ancestor with `span` is. Nodes in no leaf have 0."""

        def by_leaf() -> Vector:
            top, names, height = self.top, self.tiers[self.lowest].values, self.top.tier - self.lowest
            ancestors = (self.common_ancestor(self.by_name[name], span) or top for name in names)
            return np.array([*((top.tier - each.tier) / height if height else 1.0 for each in ancestors), 0.0])

        return self._memo(span, by_leaf)

    def common_ancestor(self, first: HyperNode | None, second: HyperNode | None) -> HyperNode | None:
        if first is None or second is None:
            return first or second
        return next((ancestor for ancestor in first.ancestors if ancestor in second.ancestors), self.top)

    def lowest_holding(self, rows: Sequence[int]) -> HyperNode:
        return next(hypernode for hypernode in self.top.subtree if hypernode.nodes[rows].all())

    def _link(self, specs: dict[str, _Spec]) -> str:
        error = ""
        parents: dict[str, str] = {}
        for name, spec in specs.items():
            for member in spec.members or ():
                child = (member.selector.exact_match or {}).get("name", "")
                if member.type == "HyperNode" and parents.setdefault(child, name) != name:
                    error = f"The HyperNode {child} has two parents."
        direct = {name: hypernode.nodes for name, hypernode in self.by_name.items()}
        for name, hypernode in self.by_name.items():
            hypernode.ancestors = [hypernode]
            while parent := self.by_name.get(parents.get(hypernode.ancestors[-1].name, "")):
                if parent in hypernode.ancestors:
                    error = f"The HyperNode {parent.name} contains itself."
                    break
                hypernode.ancestors.append(parent)
                parent.nodes = parent.nodes | direct[name]
            hypernode.ancestors.append(self.top)
        for name in parents.keys() - self.by_name.keys():
            self._missing[name] = empty = HyperNode(name, 0, ~self.top.nodes)
            empty.ancestors = [empty, *self.by_name[parents[name]].ancestors]
        return error


def _spec(manifest: Manifest) -> _Spec:
    try:
        return msgspec.convert(manifest.get("spec") or {}, _Spec)
    except msgspec.ValidationError as error:
        raise InputError(str(error), place=f"HyperNode {manifest['metadata']['name']}") from None


def _members(name: str, spec: _Spec, nodes: Nodes) -> Mask:
    mask = ~nodes.everywhere
    for selector in (member.selector for member in spec.members or () if member.type == "Node"):
        if selector.exact_match and (row := nodes.row.get(selector.exact_match.get("name", ""))) is not None:
            mask[row] = True
        if selector.regex_match:
            try:
                pattern = re.compile(selector.regex_match.get("pattern", ""))
            except re.error as error:
                raise InputError(f"its pattern cannot be read: {error}", place=f"HyperNode {name}") from None
            mask |= np.array([bool(pattern.search(node)) for node in nodes.names], bool)
        if (labels := selector.label_match) and (labels.match_labels or labels.match_expressions):
            expressions = (
                Requirement(rule.key, rule.operator, rule.values or ()) for rule in labels.match_expressions or ()
            )
            mask |= nodes.selected(Selector.of(labels.match_labels or {}) & Selector(tuple(expressions)))
    return mask
