"""Applications and their asks, and the books that they keep with their queues and users."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import inf

from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod, Template
from scheduler.yunikorn.queues import Queue
from scheduler.yunikorn.resources import add, least, left, overrun
from scheduler.yunikorn.taskgroups import Gang
from scheduler.yunikorn.users import Quota


@dataclass(eq=False, slots=True, kw_only=True)
class Ask:
    """A pod, before and after it is allocated."""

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
    """Whether it waits for a node. A pod that the shim holds back does not yet."""
    listed: bool = False
    row: int = -1
    reserved: int = -1
    reserved_at: float = 0.0
    preempted: bool = False
    """Whether it is on its way off its node."""
    was_victim: bool = False
    has_preempted: bool = False
    has_cancelled: bool = False
    preemption_tried: tuple[float, int] = (-inf, -1)
    """When, and after how many changes to the cluster."""
    failed: str = ""
    """What stopped it when it was last tried in vain."""
    refused_as: Template | None = None
    """Its kind, once it has been tried on the nodes in vain."""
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
    """Root, if it was rejected."""
    submitted: float
    draw: bytes
    spark: bool = False
    quotas: list[Quota] = field(default_factory=list)
    gang: Gang = field(default_factory=Gang)
    failure: str = ""
    begun: bool = False

    members: dict[str, Ask] = field(default_factory=dict)
    asks: list[Ask] = field(default_factory=list)
    """In the order tried. Those that this scheduler process allocated stay listed."""
    placeholders: dict[str, dict[str, Ask]] = field(default_factory=lambda: defaultdict(dict))
    """By task group."""
    priorities: Counter[int] = field(default_factory=Counter)
    """Of its pending asks."""
    allocated: dict[str, int] = field(default_factory=dict)
    """Without placeholders."""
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
    """The asks before this one have failed or been passed over, and nothing since could change that."""
    failures: int = 0
    refused_kinds: Counter[Template] = field(default_factory=Counter)
    """Its pending asks that no node would take, by kind."""

    def submit(self, ask: Ask) -> None:
        # A tie goes last if it can go at the very end, and otherwise before its equals.
        last = not self.asks or ask.rank >= self.asks[-1].rank
        self.asks.insert(len(self.asks) if last else bisect_left(self.asks, ask.rank, key=lambda each: each.rank), ask)
        ask.listed = True
        self.submitted = min(self.submitted, ask.created)
        self._pend(ask, 1)

    def withdraw(self, ask: Ask) -> None:
        if ask.pending:
            self._pend(ask, -1)
        if ask.listed:
            ask.listed = False
            self.asks.remove(ask)
            self.cursor = self.failures = 0

    def allocate(self, ask: Ask, row: int) -> None:
        if ask.pending:
            self._pend(ask, -1)
        ask.row = row
        self.ran += not ask.placeholder
        self._hold(ask, 1)
        self.count_as_running()
        for quota in self.quotas:
            quota.running.add(self.id)

    def release(self, ask: Ask) -> None:
        self._hold(ask, -1)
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
        for running in [*(each.running for each in self.queue.lineage), *(each.running for each in self.quotas)]:
            running.discard(self.id)

    def may_run(self) -> bool:
        return self.running or not (self.queue.full_for(self.id) or any(q.full_for(self.id) for q in self.quotas))

    def over_quota(self, asked: Resources) -> Quota | None:
        for quota in self.quotas:
            if overrun(quota.limit.resources, quota.used, asked):
                return quota
        return None

    def user_headroom(self) -> Resources:
        headroom: Resources = {}
        for quota in self.quotas:
            headroom = least(headroom, left(quota.limit.resources, quota.used))
        return headroom

    def _pend(self, ask: Ask, sign: int) -> None:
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

    def _hold(self, ask: Ask, sign: int) -> None:
        if ask.placeholder:
            self.placeholders_placed += sign
        else:
            self.placed += sign
            add(self.allocated, ask.demand, sign)
        for queue in self.queue.lineage:
            add(queue.allocated, ask.demand, sign)
        for quota in self.quotas:
            add(quota.used, ask.demand, sign)
