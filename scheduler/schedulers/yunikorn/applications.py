"""Applications and their asks, accounted to queues and users (`scheduler/objects/application.go`, `allocation.go`)."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import inf

from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod, Template
from scheduler.schedulers.yunikorn.queues import Queue, Quota
from scheduler.schedulers.yunikorn.resources import add, component_min, exceeded_resource, subtract
from scheduler.schedulers.yunikorn.task_groups import GangSpec


@dataclass(eq=False, slots=True, kw_only=True)
class Ask:
    """YuniKorn's record of a pod, pending or allocated."""

    pod: Pod
    app: "Application"
    demand: Resources
    priority: int
    created: float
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
    failed: str = ""
    """Why the last attempt to allocate it failed."""
    refused_as: Template | None = None
    """Its equivalence class (see `NodeCollection.representative`), once every node has rejected it."""
    dropped: bool = False
    """Whether a timeout after a restart made YuniKorn forget it."""

    @property
    def rank(self) -> tuple[int, float]:
        return -self.priority, self.created


@dataclass(eq=False, kw_only=True)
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
    gang: GangSpec = field(default_factory=GangSpec)
    failure: str = ""
    begun: bool = False

    members: dict[str, Ask] = field(default_factory=dict)
    asks: list[Ask] = field(default_factory=list)
    """In the order in which they are tried. Asks that this scheduler process allocated stay in the list."""
    placeholders: dict[str, dict[str, Ask]] = field(default_factory=lambda: defaultdict(dict))
    """By task group."""
    priorities: Counter[int] = field(default_factory=Counter)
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
    refused_kinds: Counter[Template] = field(default_factory=Counter)
    """The number of pending asks that every node rejected, by equivalence class."""

    def submit(self, ask: Ask) -> None:
        # As in `sortedRequests.insert`, an ask goes after its equals only at the end of the list; elsewhere, before.
        last = not self.asks or ask.rank >= self.asks[-1].rank
        index = len(self.asks) if last else bisect_left(self.asks, ask.rank, key=lambda other: other.rank)
        self.asks.insert(index, ask)
        ask.listed = True
        self.submitted = min(self.submitted, ask.created)
        self._count_pending(ask, 1)

    def withdraw(self, ask: Ask) -> None:
        if ask.pending:
            self._count_pending(ask, -1)
        if ask.listed:
            ask.listed = False
            self.asks.remove(ask)
            self.cursor = self.failures = 0

    def allocate(self, ask: Ask, row: int) -> None:
        if ask.pending:
            self._count_pending(ask, -1)
        ask.row = row
        self.ran += not ask.placeholder
        self._count_allocated(ask, 1)
        self.count_as_running()
        for quota in self.quotas:
            quota.running.add(self.id)

    def release(self, ask: Ask) -> None:
        self._count_allocated(ask, -1)
        ask.row = -1
        if ask.preempted:
            for queue in self.queue.lineage:
                add(queue.preempting, ask.demand, -1)

    def mark_preempted(self, ask: Ask) -> None:
        ask.preempted = True
        for queue in self.queue.lineage:
            add(queue.preempting, ask.demand)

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

    def user_headroom(self) -> Resources:
        headroom: Resources = {}
        for quota in self.quotas:
            headroom = component_min(headroom, subtract(quota.limit.resources, quota.used))
        return headroom

    def _count_pending(self, ask: Ask, sign: int) -> None:
        ask.pending = sign > 0
        if ask.refused_as:
            self.refused_kinds[ask.refused_as] -= 1
            ask.refused_as = None
        self.priorities[ask.priority] += sign
        if not self.priorities[ask.priority]:
            del self.priorities[ask.priority]
        self.queue.count_priority(ask.priority, sign)
        for queue in self.queue.lineage:
            add(queue.pending, ask.demand, sign)

    def _count_allocated(self, ask: Ask, sign: int) -> None:
        if ask.placeholder:
            self.placeholders_placed += sign
        else:
            self.placed += sign
            add(self.allocated, ask.demand, sign)
        for queue in self.queue.lineage:
            add(queue.allocated, ask.demand, sign)
        for quota in self.quotas:
            add(quota.used, ask.demand, sign)
