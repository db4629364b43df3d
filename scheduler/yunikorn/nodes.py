"""The nodes as YuniKorn sees them: sorted by use, filtered, and some of them reserved."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from scheduler.filters.base import Check, Reach
from scheduler.filters.node_affinity import RequiredNodeAffinity
from scheduler.filters.pod_affinity import RequiredPodAffinity, shunning
from scheduler.filters.ports import NodePorts
from scheduler.filters.resources import has_room
from scheduler.filters.spread import HardSpread
from scheduler.filters.taints import TaintToleration
from scheduler.filters.unschedulable import NodeUnschedulable
from scheduler.filters.volumes import VolumeBinding, VolumeRestrictions, VolumeZone
from scheduler.model.columns import ALL, At, Mask, Vector
from scheduler.model.nodes import Resources
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.placement.cache import TemplateCache
from scheduler.placement.view import Filters, Fit
from scheduler.yunikorn.applications import Ask
from scheduler.yunikorn.config import DEFAULT_WEIGHTS, Partition


@dataclass(frozen=True)
class Room:
    """YuniKorn's own test, before Kubernetes' filters. A victim takes up room until it has gone."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        for resource, amount in pod.demand.items():
            reason = "Too many pods" if resource == "pods" else f"Insufficient {resource}"
            yield Check(reason, has_room(state, state.used, resource, amount), Reach.NODE, True, adds_up=True)


ROOM = "Room"
FILTERS: Filters = {
    name: {name: rule}
    for name, rule in (
        (ROOM, Room()),
        ("NodeUnschedulable", NodeUnschedulable()),
        ("TaintToleration", TaintToleration()),
        ("NodeAffinity", RequiredNodeAffinity()),
        ("NodePorts", NodePorts()),
        ("VolumeRestrictions", VolumeRestrictions()),
        ("VolumeBinding", VolumeBinding()),
        ("VolumeZone", VolumeZone()),
        ("PodTopologySpread", HardSpread()),
        ("InterPodAffinity", RequiredPodAffinity()),
    )
}
_FOR_RESERVING = [name for name in FILTERS if name != ROOM and not name.startswith("Volume")]


class NodeList:
    """Rows are in order of name, which is how YuniKorn breaks a tie between scores."""

    def __init__(self, state: State, partition: Partition) -> None:
        self._state = state
        self._weights = {name: weight for name, weight in (partition.weights or DEFAULT_WEIGHTS).items() if weight}
        self._packs = partition.node_sort == "binpacking"
        self._fits = TemplateCache(state, lambda pod: Fit(pod, state, FILTERS))
        self._kinds: dict[Template, Template] = {}
        self._alike: dict[Hashable, Template] = {}
        self._epoch = state.epoch
        self.reservations: dict[int, dict[str, Ask]] = {}
        self.refresh()

    def refresh(self) -> None:
        """Sort all nodes again, as after a change to the nodes themselves."""
        nodes = self.nodes = self._state.nodes
        self._terms = [
            (
                nodes.allocatable[name],
                nodes.divisor[name],
                self._state.used[name],
                weight * (nodes.allocatable[name] > 0),
            )
            for name, weight in self._weights.items()
        ]
        total = sum((weights for *_, weights in self._terms), np.zeros(len(nodes)))
        self._total_weight = np.where(total > 0, total, np.inf)
        self._resources = sorted({name for node in nodes.list for name, amount in node.allocatable.items() if amount})
        self.capacity: Resources = {name: int(nodes.allocatable[name].sum()) for name in self._resources}
        self.open: Mask = ~nodes.unschedulable
        """Neither cordoned nor reserved."""
        self.open[list(self.reservations)] = False
        self._scores = self.scores(ALL)
        self._line = np.where(self.open, self._scores, np.inf)

    def scores(self, at: At) -> Vector:
        """The lowest is tried first."""
        usage: Any = 0.0
        for capacity, divisor, used, weights in self._terms:
            usage = usage + (1 - (capacity[at] - used[at]) / divisor[at]) * weights[at]
        share: Vector = usage / self._total_weight[at]
        return 1 - share if self._packs else share

    def resort(self, row: int) -> None:
        score = self._scores[row] = self.scores(row)
        self._line[row] = score if self.open[row] else np.inf

    def kind(self, pod: Template) -> Template:
        """One template for all that the filters cannot tell apart. Each application has labels of its own."""
        if self._epoch != self._state.epoch:
            self._epoch, self._kinds = self._state.epoch, {}
        if pod not in self._kinds:
            ports = any(each.host_ports for each in pod.containers + pod.init_containers)
            own = ports or pod.affinity or pod.anti_affinity or pod.spread or pod.claims or shunning(pod, self._state)
            key = (tuple(pod.demand.items()), pod.node_selector, pod.node_affinity.required, pod.tolerations)
            if not own and (key not in self._alike or shunning(self._alike[key], self._state)):
                self._alike[key] = pod
            self._kinds[pod] = pod if own else self._alike[key]
        return self._kinds[pod]

    def fit(self, pod: Template) -> Fit:
        return self._fits(self.kind(pod))

    def large_enough(self, demand: Resources) -> Mask:
        nodes = self.nodes
        return nodes.memo(
            ("holds", *demand.items()),
            lambda: np.all([nodes.allocatable[name] >= amount for name, amount in demand.items()], axis=0),
        )

    def available(self, row: int, resources: Resources) -> dict[str, int]:
        return {name: int(self.nodes.allocatable[name][row] - self._state.used[name][row]) for name in resources}

    def first_fit(self, pod: Template) -> tuple[int, int]:
        """The first open node that takes the pod, or -1, and how many nodes YuniKorn tries to learn that."""
        if not len(self.nodes):
            return -1, 0
        fit, row = self.fit(pod), int(self._line.argmin())
        if self.open[row] and fit.admits(row):
            return row, 1
        tried = self.open & self.large_enough(pod.demand)
        rows = np.flatnonzero(fit.mask() & self.open)
        if not len(rows):
            return -1, int(np.count_nonzero(tried))
        row = int(rows[self._line.take(rows).argmin()])
        tried[:row] &= self._line[:row] <= self._line[row]
        tried[row:] &= self._line[row:] < self._line[row]
        return row, int(np.count_nonzero(tried)) + 1

    def closest_fit(self, demand: Resources) -> int:
        """The open node that the ask would leave with least to spare, or -1 if none is large enough."""
        rows = np.flatnonzero(self.open & self.large_enough(demand))
        if not len(rows):
            return -1
        spare = np.zeros(len(self.nodes))
        for name in self._resources:
            available = self.nodes.allocatable[name] - self._state.used[name]
            spare += np.maximum(available - demand.get(name, 0), 0) / np.maximum(available, 1)
        spare = spare.take(rows)
        rows = rows[spare == spare.min()]
        return int(rows[self._line.take(rows).argmin()])

    def could_take(self, pod: Template, row: int) -> bool:
        """Whether it passes the filters that do not count resources or volumes."""
        checks = self.fit(pod).checks
        return all(check.admits(row) for name in _FOR_RESERVING for check in checks[name][0])

    def reserve(self, ask: Ask, row: int) -> None:
        ask.reserved = row
        self.reservations.setdefault(row, {})[ask.pod.key] = ask
        self.open[row], self._line[row] = False, np.inf

    def unreserve(self, ask: Ask) -> None:
        row, ask.reserved = ask.reserved, -1
        del self.reservations[row][ask.pod.key]
        if not self.reservations[row]:
            del self.reservations[row]
            if not self.nodes.unschedulable[row]:
                self.open[row], self._line[row] = True, self._scores[row]
