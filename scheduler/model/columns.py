"""Nodes as columns: one array for each property, with a row for each node."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import attrgetter, or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.model.memo import Memo
from scheduler.model.nodes import Node, Taint
from scheduler.model.selectors import NodeSelectorTerm, Requirement, Selector

# Amounts are float64, which is exact for whole numbers up to 9 PB, cannot overflow, and divides faster than int64.
Vector = NDArray[np.float64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

# The rows that a plugin is asked about: `ALL`, an array of rows, or one row. With one row a formula runs on NumPy
# scalars, so it is cheap to rescore the one node that a placement changed.
At = Any
ALL = slice(None)

_MEMO_SIZE = 1024
# All of a node but what a failure, a drain or a reading of its usage changes.
_lasting_fields = attrgetter(
    *(name for name in Node.__struct_fields__ if name not in ("taints", "ready", "unschedulable", "usage"))
)


class Columns(dict[str, Vector]):
    """A column for each resource, made when it is first read."""

    def __init__(self, make: Callable[[str], Vector]) -> None:
        super().__init__()
        self._make = make

    def __missing__(self, resource: str) -> Vector:
        column = self[resource] = self._make(resource)
        return column


@dataclass(frozen=True, eq=False)
class Domains:
    """Nodes grouped by the value of a label. Nodes without it share the last code, `len(values)`."""

    codes: Rows
    values: Sequence[str]
    present: Mask
    complete: bool
    """Whether every node has the label."""
    are_nodes: bool
    """Whether each node is a domain, so that its code is its row."""
    code_of: Mapping[str, int]

    @classmethod
    def of(cls, values: Iterable[str | None]) -> "Domains":
        found: dict[str, int] = {}
        codes = np.array([-1 if value is None else found.setdefault(value, len(found)) for value in values], np.intp)
        present = codes >= 0
        complete, are_nodes = bool(present.all()), len(found) == len(codes)
        return cls(np.where(present, codes, len(found)), list(found), present, complete, are_nodes, found)

    def having(self, values: Iterable[str]) -> Mask:
        """The nodes whose label has one of the values."""
        chosen = np.zeros(len(self.values) + 1, bool)
        for value in values:
            if value in self.code_of:
                chosen[self.code_of[value]] = True
        return chosen[:-1] if self.are_nodes else chosen.take(self.codes)


class Nodes:
    """The nodes' properties that do not depend on pods. The arrays are shared, so never write to one."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.list = nodes
        self.names = [node.name for node in nodes]
        self.row = {name: row for row, name in enumerate(self.names)}
        self.allocatable = Columns(lambda name: np.array([node.allocatable.get(name, 0) for node in nodes], float))
        # Dividing by this leaves 0 on a node that lacks the resource.
        self.divisor = Columns(lambda name: np.where(self.allocatable[name] > 0, self.allocatable[name], np.inf))
        self.everywhere: Mask = np.full(len(nodes), True)
        self.memo = Memo(_MEMO_SIZE)
        """Caches values that depend on the nodes alone."""
        self.lasting = Memo(_MEMO_SIZE)
        """Like `memo`, for values that read no node's taints, `ready`, `unschedulable` or usage. It outlasts those."""
        self._domains: dict[str, Domains] = {}

    def __len__(self) -> int:
        return len(self.names)

    def replaced(self, changed: Iterable[Node]) -> "Nodes":
        """A copy with these nodes in place of those with their names. It keeps the columns that are still true."""
        nodes, by_row = list(self.list), {self.row[node.name]: node for node in changed}
        for row, node in by_row.items():
            nodes[row] = node
        if any(_lasting_fields(node) != _lasting_fields(self.list[row]) for row, node in by_row.items()):
            return Nodes(nodes)
        new = copy(self)
        new.list, new.memo = nodes, Memo(_MEMO_SIZE)
        new.ready, new.unschedulable, taint_sets = self.ready.copy(), self.unschedulable.copy(), dict(self.taint_sets)
        for row, node in by_row.items():
            new.ready[row], new.unschedulable[row] = node.ready, node.unschedulable
            if before := self.list[row].taints:
                taint_sets[before] = taint_sets[before][taint_sets[before] != row]
            if node.taints:
                rows = taint_sets.get(node.taints, np.empty(0, np.intp))
                taint_sets[node.taints] = np.insert(rows, rows.searchsorted(row), row)
        in_use = (entry for entry in taint_sets.items() if len(entry[1]))
        new.taint_sets = dict(sorted(in_use, key=lambda entry: entry[1][0]))
        return new

    def mask(self, test: Callable[[Node], bool]) -> Mask:
        return np.fromiter(map(test, self.list), bool, len(self))

    def at_rows(self, rows: Rows | Sequence[int]) -> Mask:
        mask = np.zeros(len(self), bool)
        mask[rows] = True
        return mask

    def domains(self, key: str) -> Domains:
        if key not in self._domains:
            if key not in self._label_keys:
                return self._no_domains
            self._domains[key] = Domains.of(node.labels.get(key) for node in self.list)
        return self._domains[key]

    @cached_property
    def _label_keys(self) -> set[str]:
        return {key for node in self.list for key in node.labels}

    @cached_property
    def _no_domains(self) -> Domains:
        return Domains.of([None] * len(self))

    @cached_property
    def node_domains(self) -> Domains:
        """Each node as its own domain."""
        return Domains.of(self.names)

    @cached_property
    def ready(self) -> Mask:
        return self.mask(lambda node: node.ready)

    @cached_property
    def unschedulable(self) -> Mask:
        return self.mask(lambda node: node.unschedulable)

    @cached_property
    def taint_sets(self) -> dict[tuple[Taint, ...], Rows]:
        """The nodes that have each distinct list of taints."""
        rows = defaultdict(list)
        for row, node in enumerate(self.list):
            if node.taints:
                rows[node.taints].append(row)
        return {taints: np.array(members, np.intp) for taints, members in rows.items()}

    @cached_property
    def images(self) -> dict[str, list[int]]:
        """The nodes that have each image name."""
        rows = defaultdict(list)
        for row, node in enumerate(self.list):
            for name in node.images:
                rows[name].append(row)
        return dict(rows)

    def selected(self, selector: Selector) -> Mask:
        mask = self.everywhere
        for requirement in selector.requirements:
            mask = self.both(mask, self._accepted(requirement, self.domains(requirement.key)))
        return mask

    def both(self, mask: Mask, other: Mask) -> Mask:
        """`mask & other`. It is `everywhere` itself if both are, which callers can test at no cost."""
        return other if mask is self.everywhere else mask if other is self.everywhere else mask & other

    def matching(self, term: NodeSelectorTerm) -> Mask:
        if not term.labels and not term.fields:
            return ~self.everywhere
        masks = [self._accepted(field, self.node_domains) for field in term.fields]
        return reduce(self.both, masks, self.selected(Selector(term.labels)))

    def matching_any(self, terms: tuple[NodeSelectorTerm, ...] | None) -> Mask:
        if terms is None:
            return self.everywhere
        return reduce(or_, map(self.matching, terms)) if terms else ~self.everywhere

    def _accepted(self, requirement: Requirement, domains: Domains) -> Mask:
        def accepted() -> Mask:
            if requirement.operator in ("In", "NotIn"):
                having = domains.having(requirement.values)
                return having if requirement.operator == "In" else ~having
            return np.array([requirement.accepts(value) for value in (*domains.values, None)])[domains.codes]

        return self.lasting((requirement, domains), accepted)


class Numbers(NamedTuple):
    """What a formula is written in, so that it runs on arrays for many nodes and on Python's floats for one."""

    column: Callable[[Vector], Any]
    """Returns what the formula indexes with `At`."""
    floor: Callable[[Any], Any]
    minimum: Callable[[Any, Any], Any]
    maximum: Callable[[Any, Any], Any]
    sqrt: Callable[[Any], Any]


ARRAYS = Numbers(lambda column: column, np.floor, np.minimum, np.maximum, np.sqrt)
FLOATS = Numbers(
    lambda column: column.data if isinstance(column, np.ndarray) else column,
    math.floor,
    lambda one, other: other if other < one else one,
    lambda one, other: other if one < other else one,
    math.sqrt,
)
