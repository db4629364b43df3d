"""The searches that have failed since the partition last changed, which like asks need not repeat."""

from collections.abc import Hashable

from scheduler.model.pods import Template
from scheduler.schedulers.yunikorn.applications import Ask
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.preemption import Preemptor
from scheduler.schedulers.yunikorn.victims import Victims

# Each holds a few columns.
_MOST_PREEMPTORS = 64


class Failures:
    """No method changes the partition."""

    def __init__(self, partition: PartitionContext) -> None:
        self._partition, self._changes = partition, -1
        self.victims = Victims(partition)
        self._refused: dict[Template, int] = {}
        self._unreservable: dict[Template, bool] = {}
        self._preemptions: set[Hashable] = set()
        self._preemptors: dict[Hashable, Preemptor] = {}

    def first_fit(self, ask: Ask) -> tuple[int, int]:
        """See `NodeCollection.first_fit`."""
        kind = self._kind(ask)
        if kind in self._refused:
            return -1, self._refused[kind]
        row, tried = self._partition.nodes.first_fit(kind)
        if row < 0:
            self._refused[kind] = tried
        return row, tried

    def node_to_reserve(self, ask: Ask) -> tuple[int, bool]:
        """Return the node's row or -1, and whether any open node is large enough."""
        kind, nodes = self._kind(ask), self._partition.nodes
        if kind not in self._unreservable:
            row = nodes.closest_fit(ask.demand)
            if row >= 0 and nodes.could_take(kind, row):
                return row, True
            self._unreservable[kind] = row >= 0
        return -1, self._unreservable[kind]

    def preemptor(self, ask: Ask) -> Preemptor:
        key = ask.app.queue, self._kind(ask), ask.priority
        if key not in self._preemptors:
            if len(self._preemptors) == _MOST_PREEMPTORS:
                self._preemptors.clear()
            self._preemptors[key] = Preemptor(self._partition, ask, self.victims)
        return self._preemptors[key]

    def has_preemption(self, ask: Ask, *, nodes_tried: bool) -> bool:
        case = self._case(ask, nodes_tried)
        return case in self._preemptions

    def add_preemption(self, ask: Ask, *, nodes_tried: bool) -> None:
        case = self._case(ask, nodes_tried)
        self._preemptions.add(case)

    def _case(self, ask: Ask, nodes_tried: bool) -> Hashable:
        return ask.app.queue, self._kind(ask), ask.priority, ask.reserved, nodes_tried

    def _kind(self, ask: Ask) -> Template:
        if self._changes != self._partition.changes:
            self._changes = self._partition.changes
            self._refused, self._unreservable, self._preemptions, self._preemptors = {}, {}, set(), {}
        return self._partition.nodes.representative(ask.pod.template)
