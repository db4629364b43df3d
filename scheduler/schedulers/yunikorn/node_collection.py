"""Nodes sorted by the node sort policy, with reservations (`scheduler/objects/node_collection.go`)."""

from collections.abc import Hashable, Iterator
from math import inf
from typing import Any, NamedTuple

import numpy as np

from scheduler.config.resolved import Version
from scheduler.formats.objects.templates import replace_template
from scheduler.framework.fits import Fit, Fits
from scheduler.model.columns import ALL, At, Mask, Rows, Vector
from scheduler.model.nodes import Resources
from scheduler.model.pods import Template
from scheduler.model.selectors import NodeAffinity, NodeSelectorTerm, Requirement
from scheduler.model.state import State
from scheduler.schedulers.yunikorn.applications import Ask
from scheduler.schedulers.yunikorn.config import DEFAULT_WEIGHTS, PartitionConfig
from scheduler.schedulers.yunikorn.plugins import RESERVATION_PLUGINS, plugins_of
from scheduler.schedulers.yunikorn.reservations import Reservations

_MOST_FITS = 256
# From this many pods of one template, it pays to search only the nodes that were feasible for the first.
_LONG_RUN = 12


class _Selection(NamedTuple):
    mask: Mask
    rows: Rows


class NodeCollection:
    """Rows are in order of name, which is how YuniKorn breaks a tie between scores."""

    def __init__(self, state: State, partition: PartitionConfig, version: Version) -> None:
        self._state = state
        self._weights = {name: weight for name, weight in (partition.weights or DEFAULT_WEIGHTS).items() if weight}
        self._packs = partition.node_sort == "binpacking"
        filters = {name: {name: plugin} for name, plugin in plugins_of(version).items()}
        self._fits = Fits(state, filters)
        self._representatives: dict[Template, Template] = {}
        self._recent_fits: dict[Template, Fit] = {}
        """Those of the templates that stand for others."""
        self._unpinned: dict[Template, Template] = {}
        """By base, a template without its node affinity."""
        self._shared: dict[Hashable, Template] = {}
        self._epoch = state.epoch
        self.reservations = Reservations()
        self._offered: list[Resources] = []
        self._resources: list[str] = []
        self.refresh()

    def refresh(self) -> None:
        """Rebuild the sort order, after nodes were added, removed or changed."""
        nodes = self.nodes = self._state.nodes
        allocatable, used = nodes.allocatable, self._state.used
        self._terms = [
            (allocatable[name], nodes.divisor[name], used[name], weight * (allocatable[name] > 0))
            for name, weight in self._weights.items()
        ]
        total = sum((weights for *_, weights in self._terms), np.zeros(len(nodes)))
        self._total_weight = np.where(total > 0, total, np.inf)
        if self._offered != (offered := [node.allocatable for node in nodes.list]):
            self._offered = offered
            self._resources = sorted({name for own in offered for name, amount in own.items() if amount})
        self.capacity: Resources = {name: int(nodes.allocatable[name].sum()) for name in self._resources}
        self.open: Mask = ~nodes.unschedulable
        """Neither cordoned nor reserved."""
        self.open[list(self.reservations.by_row)] = False
        self._scores = self.scores(ALL)
        self._sort_keys = np.where(self.open, self._scores, np.inf)
        # One item of a view is read much faster than one of an array.
        self._term_views = [[column.data for column in term] for term in self._terms]
        self._last_spare: tuple[object, Vector] = None, self._scores
        self._large: tuple[Resources | None, Any] = None, None

    def scores(self, at: At) -> Vector:
        """The node sort policy's scores, as in `nodesorting.go`. The lowest is tried first."""
        return self._score(self._terms, at)

    def resort(self, row: int) -> None:
        score = self._scores[row] = self._score(self._term_views, row)
        if self.open[row]:
            self._sort_keys[row] = score

    def representative(self, pod: Template) -> Template:
        """Return one template for all those that the filters treat alike, although their labels differ."""
        if self._epoch != self._state.epoch:
            self._epoch, self._representatives, self._recent_fits = self._state.epoch, {}, {}
        found = self._representatives.get(pod)
        if found is None:
            found = self._representatives[pod] = self._find_representative(pod)
        return found

    def fit(self, pod: Template) -> Fit:
        kind = self.representative(pod)
        if (fit := self._recent_fits.get(kind)) is None:
            fit = self._fits(kind)
            if kind is not pod:
                if len(self._recent_fits) == _MOST_FITS:
                    self._recent_fits.clear()
                self._recent_fits[kind] = fit
        return fit

    def admits(self, ask: Ask, row: int) -> bool:
        """Check one node. A DaemonSet's pods, which differ only in the node that they require, share the work."""
        pod = ask.pod.template
        if (
            ask.required_node
            and pod.node_affinity.required == _pinned_to(self.nodes.names[row])
            and self._is_plain(pod)
        ):
            if pod.base not in self._unpinned:
                self._unpinned[pod.base] = replace_template(pod, node_affinity=NodeAffinity())
            if self._is_plain(self._unpinned[pod.base]):
                pod = self._unpinned[pod.base]
        return self.fit(pod).admits(row)

    def large_enough(self, demand: Resources) -> Mask:
        return self._large_enough(demand).mask

    def available(self, row: int, resources: Resources) -> dict[str, int]:
        return {name: int(self.nodes.allocatable[name][row] - self._state.used[name][row]) for name in resources}

    def first_fit(self, pod: Template) -> tuple[int, int]:
        """Return the first open node that fits the pod, or -1, and the number of nodes that YuniKorn would try."""
        if not len(self.nodes):
            return -1, 0
        fit, keys = self.fit(pod), self._sort_keys
        row = int(keys.argmin())
        if not self.open[row]:
            return -1, 0
        if fit.admits(row):
            return row, 1
        rows, large = fit.rows(), self._large_enough(pod.demand)
        row = int(rows[keys.take(rows).argmin()]) if len(rows) else -1
        if row < 0 or not self.open[row]:
            return -1, int(np.count_nonzero(self.open & large.mask))
        key, place = keys[row], row
        if len(large.rows) < len(keys):
            keys, place = keys.take(large.rows), int(large.rows.searchsorted(row))
        return row, 1 + _count_before(keys, place, key)

    def first_fits(self, pod: Template, count: int) -> Iterator[tuple[int, int]]:
        """Yield `first_fit` for about `count` pods of a template. The caller binds each, and changes nothing else."""
        yield self.first_fit(pod)
        narrows = count >= _LONG_RUN and self._is_plain(pod)
        while True:
            yield self.first_fit(pod)
            if narrows:
                yield from self._among_feasible(pod)

    def closest_fit(self, demand: Resources) -> int:
        """The open node that the ask would leave with least to spare, or -1 if none is large enough."""
        rows = (self.open & self.large_enough(demand)).nonzero()[0]
        if len(rows) <= 1:
            return int(rows[0]) if len(rows) else -1
        spare = self._spare(demand).take(rows)
        rows = rows[spare == spare[spare.argmin()]]
        return int(rows[self._sort_keys.take(rows).argmin()])

    def admits_volumes(self, pod: Template, row: int) -> bool:
        checks = self.fit(pod).checks
        return all(check.admits(row) for name in checks if "Volume" in name for check in checks[name][0])

    def could_take(self, pod: Template, row: int) -> bool:
        """Whether the pod passes the filters for a reservation, which ignore resources and volumes."""
        checks = self.fit(pod).checks
        return all(check.admits(row) for name in RESERVATION_PLUGINS for check in checks[name][0])

    def reserve(self, ask: Ask, row: int) -> None:
        self.reservations.add(ask, row)
        self.open[row], self._sort_keys[row] = False, inf

    def unreserve(self, ask: Ask) -> None:
        row = ask.reserved
        self.reservations.remove(ask)
        if row not in self.reservations.by_row and not self.nodes.unschedulable[row]:
            self.open[row], self._sort_keys[row] = True, self._scores[row]

    def _score(self, terms: Any, at: At) -> Vector:
        usage: Any = 0.0
        for capacity, divisor, used, weights in terms:
            usage = usage + (1 - (capacity[at] - used[at]) / divisor[at]) * weights[at]
        share: Vector = usage / self._total_weight[at]
        return 1 - share if self._packs else share

    def _among_feasible(self, pod: Template) -> Iterator[tuple[int, int]]:
        """`first_fits` of a plain template, up to a node that it has filled. Only the chosen nodes change meanwhile."""
        fit = self.fit(pod)
        rows, refused = fit.rows(), (self.open & self.large_enough(pod.demand) & ~fit.mask()).nonzero()[0]
        keys, refused_keys, chosen = self._sort_keys.take(rows), self._sort_keys.take(refused), set()
        while len(rows) and (key := keys[at := keys.argmin()]) < inf:
            row = int(rows[at])
            if row in chosen and not fit.admits(row):
                return
            yield row, 1 + (_count_before(refused_keys, refused.searchsorted(row), key) if len(refused) else 0)
            chosen.add(row)
            keys[at] = self._sort_keys[row]

    def _spare(self, demand: Resources) -> Vector:
        """The sum of the shares of each node's free resources that the ask would leave."""
        state = self._state
        if self._last_spare[0] != (key := (state.epoch, len(state.journal), demand)):
            spare = np.zeros(len(self.nodes))
            for name in self._resources:
                available = self.nodes.allocatable[name] - state.used[name]
                if name in demand:
                    spare += np.maximum(available - demand[name], 0) / np.maximum(available, 1)
                else:
                    spare += available > 0
            self._last_spare = key, spare
        return self._last_spare[1]

    def _find_representative(self, pod: Template) -> Template:
        if pod.base.has_host_ports or not self._is_plain(pod):
            return pod
        key = (tuple(pod.demand.items()), pod.node_selector, pod.node_affinity.required, pod.tolerations)
        shared = self._shared.setdefault(key, pod)
        if shared is not pod and not self._is_plain(shared):
            shared = self._shared[key] = pod
        return shared

    def _is_plain(self, pod: Template) -> bool:
        """Whether it has no volumes or required terms, and no other pod's required anti-affinity matches it."""
        if pod.affinity or pod.anti_affinity or pod.spread or pod.claims or pod.storage:
            return False
        terms = self._state.templates.terms_picking(pod)
        return not terms or not any(held.role == "anti_affinity" for held in terms)

    def _large_enough(self, demand: Resources) -> _Selection:
        def select() -> _Selection:
            mask = self.nodes.everywhere
            for name, amount in demand.items():
                mask = mask & (self.nodes.allocatable[name] >= amount)
            return _Selection(mask, mask.nonzero()[0])

        if self._large[0] is not demand:
            self._large = demand, self.nodes.memo(("holds", *demand.items()), select)
        found: _Selection = self._large[1]
        return found


def _count_before(keys: Vector, place: int | np.intp, key: float) -> int:
    """How many of the nodes with these sort keys are tried before one that has this key, and this place by name."""
    return int(np.count_nonzero(keys[:place] <= key) + np.count_nonzero(keys[place:] < key))


def _pinned_to(node: str) -> tuple[NodeSelectorTerm, ...]:
    return (NodeSelectorTerm(fields=(Requirement("metadata.name", "In", (node,)),)),)
