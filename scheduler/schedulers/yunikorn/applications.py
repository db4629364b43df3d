"""Applications and their asks, accounted to queues and users (`scheduler/objects/application.go`, `allocation.go`)."""

from bisect import bisect_left
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod, Template
from scheduler.schedulers.yunikorn.queues import Queue, Quota
from scheduler.schedulers.yunikorn.resources import add, component_min, exceeded_resource, subtract, times_within
from scheduler.schedulers.yunikorn.task_groups import NO_GANG, GangSpec

_RANK = attrgetter("rank")

Obstacle = Quota | Queue | Literal["nodes"]
"""What refused an ask: a user's or group's limit, a queue's max, or every node."""


class Ask(Struct, eq=False, kw_only=True):
    """YuniKorn's record of a pod, pending or allocated."""

    pod: Pod
    app: "Application"
    demand: Resources
    priority: int
    created: float
    rank: tuple[int, float]
    """The sort key among its application's asks."""
    group: str
    placeholder: bool
    originator: bool
    opted_out: bool
    required_node: str
    pending: bool = False
    """Whether the ask waits for a node. False while the shim holds the pod back."""
    listed: bool = False
    row: int = -1
    reserved: int = -1
    reserved_at: float = 0.0
    preempted: bool = False
    """Whether the pod has been evicted, but has not left its node yet."""
    was_victim: bool = False
    has_preempted: bool = False
    has_cancelled: bool = False
    preemption_tried: tuple[float, int] = (-inf, -1)
    """The time of the last preemption attempt, and `PartitionContext.changes` at that time."""
    failed: Obstacle | None = None
    """Why the last attempt to allocate it failed."""
    refused_as: Template | None = None
    """Its equivalence class (see `NodeCollection.representative`), once every node has rejected it."""
    dropped: bool = False
    """Whether a timeout after a restart made YuniKorn forget it."""

    def is_like(self, other: "Ask") -> bool:
        """Whether the two are of one task group, and count the same in every account."""
        return (
            self.app is other.app
            and (self.demand is other.demand or self.demand == other.demand)
            and self.priority == other.priority
            and self.group == other.group
            and self.placeholder == other.placeholder
        )


@dataclass(eq=False, slots=True, kw_only=True)
class Application:
    id: str
    key: str
    """`namespace/id`."""
    first: Pod
    queue: Queue
    """The root queue, if the application was rejected."""
    submitted: float
    draw: bytes
    spark: bool = False
    quotas: list[Quota] = field(default_factory=list)
    gang: GangSpec = NO_GANG
    failure: str = ""
    begun: bool = False

    members: dict[str, Ask] = field(default_factory=dict)
    asks: list[Ask] = field(default_factory=list)
    """In the order in which they are tried. Asks that this scheduler process allocated stay in the list."""
    placeholders: dict[str, dict[str, Ask]] = field(default_factory=lambda: defaultdict(OrderedDict))
    """By task group. They go from the front, and a plain dict would scan the gap that they leave."""
    priorities: dict[int, int] = field(default_factory=dict)
    """The number of pending asks at each priority."""
    allocated: dict[str, int] = field(default_factory=dict)
    """Excludes placeholders."""
    placed: int = 0
    placeholders_placed: int = 0
    running: bool = False
    idle_since: float | None = None
    ran: int = 0
    """How many of its pods have been on a node."""

    reserving: bool = False
    """Whether its pods are held back until every placeholder is bound."""
    timeout: float = 0.0
    deadline: float | None = None
    backoff_until: float = -inf
    backoff_stamp: tuple[int, int] = (-1, -1)
    cursor: int = 0
    """The index of the next ask to try. Earlier ones failed or were skipped, and nothing has changed for them."""
    failures: int = 0
    first_pending: int = 0
    """No ask before this index is pending."""
    requeued: bool = False
    """Whether a release has requeued it since it last changed."""
    refused_kinds: dict[Template, int] = field(default_factory=dict)
    """The number of pending asks that every node rejected, by equivalence class."""

    def submit(self, asks: Sequence[Ask]) -> None:
        """Add like asks (see `Ask.is_like`) as pending."""
        listed = self.asks
        for ask in asks:
            # As in `sortedRequests.insert`, an ask goes after its equals at the end of the list, and elsewhere before.
            if not listed or ask.rank >= listed[-1].rank:
                listed.append(ask)
            else:
                listed.insert(index := bisect_left(listed, ask.rank, key=_RANK), ask)
                self.first_pending = min(self.first_pending, index)
            ask.listed = ask.pending = True
            if ask.created < self.submitted:
                self.submitted = ask.created
        self._count_pending(asks[0], len(asks))

    def withdraw(self, ask: Ask) -> None:
        if ask.pending:
            self._stop_waiting([ask])
        if ask.listed:
            ask.listed = False
            index = self.asks.index(ask, bisect_left(self.asks, ask.rank, key=_RANK))
            del self.asks[index]
            self.first_pending -= index < self.first_pending
            self.cursor = self.failures = 0

    def skip_allocated(self) -> int:
        """Return the index of the first pending ask."""
        while self.first_pending < len(self.asks) and not self.asks[self.first_pending].pending:
            self.first_pending += 1
        return self.first_pending

    def allocate(self, asks: Sequence[Ask]) -> None:
        """Account for like asks that have been given their rows. Either all were pending, or none."""
        first = asks[0]
        if first.pending:
            self._stop_waiting(asks)
        if not first.placeholder:
            self.ran += len(asks)
        self._count_allocated(first, len(asks))
        self.count_as_running()
        for quota in self.quotas:
            quota.running.add(self.id)

    def release(self, ask: Ask) -> None:
        self._count_allocated(ask, -1)
        ask.row = -1
        if ask.preempted:
            self._count_preempting(ask, -1)

    def mark_preempted(self, ask: Ask) -> None:
        ask.preempted = True
        self._count_preempting(ask, 1)

    def count_as_running(self) -> None:
        if self.id not in self.queue.running:
            for queue in self.queue.lineage:
                queue.running.add(self.id)

    def stop_running(self) -> None:
        for running in [*(queue.running for queue in self.queue.lineage), *(quota.running for quota in self.quotas)]:
            running.discard(self.id)

    def may_run(self) -> bool:
        if self.running:
            return True
        return not self.queue.full_for(self.id) and not any(quota.full_for(self.id) for quota in self.quotas)

    def over_quota(self, asked: Resources) -> Quota | None:
        for quota in self.quotas:
            if exceeded_resource(quota.limit.resources, quota.used, asked):
                return quota
        return None

    def held_by(self, asked: Resources) -> Quota | Queue | None:
        """Return the limit or max that has no room for the ask."""
        return (self.over_quota(asked) if self.quotas else None) or self.queue.capped_by(asked)

    def room_for(self, asked: Resources) -> float:
        """How many such asks the limits and maxes have room for."""
        bounds = [(quota.limit.resources, quota.used) for quota in self.quotas]
        bounds += [(queue.max, queue.allocated) for queue in self.queue.lineage if queue.max]
        return min([times_within(bound, used, asked) for bound, used in bounds], default=inf)

    def user_headroom(self) -> Resources:
        headroom: Resources = {}
        for quota in self.quotas:
            headroom = component_min(headroom, subtract(quota.limit.resources, quota.used))
        return headroom

    def _stop_waiting(self, asks: Sequence[Ask]) -> None:
        for ask in asks:
            ask.pending = False
            if ask.refused_as:
                self.refused_kinds[ask.refused_as] -= 1
                ask.refused_as = None
        self._count_pending(asks[0], -len(asks))

    def _count_pending(self, ask: Ask, change: int) -> None:
        if count := self.priorities.get(ask.priority, 0) + change:
            self.priorities[ask.priority] = count
        else:
            del self.priorities[ask.priority]
        self.queue.count_priority(ask.priority, change)
        for queue in self.queue.lineage:
            add(queue.pending, ask.demand, change)

    def _count_allocated(self, ask: Ask, change: int) -> None:
        if ask.placeholder:
            self.placeholders_placed += change
        else:
            self.placed += change
            add(self.allocated, ask.demand, change)
        for queue in self.queue.lineage:
            add(queue.allocated, ask.demand, change)
        for quota in self.quotas:
            add(quota.used, ask.demand, change)

    def _count_preempting(self, ask: Ask, change: int) -> None:
        for queue in self.queue.lineage:
            add(queue.preempting, ask.demand, change)
