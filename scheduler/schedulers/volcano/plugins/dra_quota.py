"""The capacity plugin's quota of DRA devices, by class (`draQuotaAttr` in `capacity.go`)."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct, field

from scheduler.config.arguments import Argument
from scheduler.config.versions import Span
from scheduler.dra.features import CONSUMABLE_CAPACITY
from scheduler.model.cluster import Queue
from scheduler.schedulers.volcano import amounts
from scheduler.schedulers.volcano.amounts import Amount
from scheduler.schedulers.volcano.dra import COUNT_PREFIX, claim_amounts, volcano_features
from scheduler.schedulers.volcano.jobs import Job, Task, TaskStatus, WaitReason
from scheduler.schedulers.volcano.plugins.base import SOURCE, SessionInfo
from scheduler.schedulers.volcano.plugins.quota import QueueAttr
from scheduler.schedulers.volcano.resolved import PluginOption

_SPAN = Span((1, 15))
_ENABLE, _CAPACITIES = "capacity.DynamicResourceAllocationEnable", "capacity.DRAConsumableCapacityEnable"
DRA_ARGUMENTS = (
    Argument(_ENABLE, True, span=_SPAN, support=SOURCE, label="Limit queues' DRA devices"),
    Argument(
        _CAPACITIES,
        lambda release: release.version >= (1, 16),
        span=_SPAN,
        support=SOURCE,
        label="Limit the capacity that queues claim of DRA devices",
    ),
)


class _Quota(Struct):
    queue: str
    capability: Amount
    allocated: Amount = field(default_factory=dict)
    inqueue: Amount = field(default_factory=dict)
    users: Counter[str] = field(default_factory=Counter)
    """How many of the queue's tasks use each claim."""

    def count(self, claims: Mapping[str, Amount], sign: int) -> None:
        for key, amount in claims.items():
            before = self.users[key]
            self.users[key] += sign
            if not before or not self.users[key]:
                amounts.add(self.allocated, amount, sign)


class DraQuota:
    """One session's totals. Only a queue that names a class in its capability, deserved or guarantee has any."""

    def __init__(self, option: PluginOption, info: SessionInfo, attrs: Mapping[str, QueueAttr]) -> None:
        self._cluster, self._attrs = info.state.cluster, attrs
        self._quotas: dict[QueueAttr, _Quota] = {}
        if info.config.version < _SPAN.since or not option.arguments.get(_ENABLE, True):
            return
        for name, attr in attrs.items():
            queue = attr.queue
            if any(map(_is_quota, (*queue.capability, *queue.deserved, *queue.guarantee))):
                self._quotas[attr] = _Quota(name, capability_of(queue))
        if not self._quotas:
            return
        features = volcano_features(info.config.version, info.config.flags.get("feature-gates", ""))
        # Without the feature gate, the cache reads no capacity from a claim.
        self._limits_capacity = CONSUMABLE_CAPACITY in features and option.arguments.get(_CAPACITIES, True)
        # A queue with no quota of its own leaves what it holds out of its ancestors' totals, until it places more.
        for job in (job for job in info.jobs if attrs[job.group.queue] in self._quotas):
            for task in job.tasks.values():
                if TaskStatus.Allocated <= task.status <= TaskStatus.Running:
                    self.count_task(task, 1)

    @property
    def applies(self) -> bool:
        return bool(self._quotas)

    def count_task(self, task: Task, sign: int) -> None:
        if task.pod.template.resource_claims:
            claims = claim_amounts(task.pod, self._cluster)
            for quota in self._lineage(task.job):
                quota.count(claims, sign)

    def allocatable(self, task: Task) -> WaitReason | None:
        claims = claim_amounts(task.pod, self._cluster)
        for quota in self._lineage(task.job):
            asked = amounts.summed(amount for key, amount in claims.items() if not quota.users[key])
            if sums := self._exceeded(quota, quota.allocated, asked, task.pod.name):
                return WaitReason("", sums, quota.queue)
        return None

    def job_enqueueable(self, job: Job) -> WaitReason | None:
        minimum = self._minimum(job)
        for quota in self._lineage(job):
            if sums := self._exceeded(quota, amounts.summed([quota.allocated, quota.inqueue]), minimum, "its minimum"):
                message = "queue resource quota insufficient: insufficient dra-resource-exceeded"
                return WaitReason(message, sums, quota.queue)
        return None

    def reserve(self, job: Job) -> None:
        """An admitted job's minimum is reserved only for the rest of the cycle."""
        if job.group.min_resources is not None or self._attrs[job.group.queue] in self._quotas:
            minimum = self._minimum(job)
            for quota in self._lineage(job):
                amounts.add(quota.inqueue, minimum)

    def _lineage(self, job: Job) -> list[_Quota]:
        return [self._quotas[attr] for attr in self._attrs[job.group.queue].lineage if attr in self._quotas]

    def _minimum(self, job: Job) -> Amount:
        """`GetMinDRAResources`. It reads the pods that exist, and counts a shared claim for each."""
        tasks = (task for _, task in sorted(job.tasks.items()))
        totals = ((task, amounts.summed(claim_amounts(task.pod, self._cluster).values())) for task in tasks)
        claiming = [(task.role, total) for task, total in totals if total]
        if not job.group.min_task_member:
            return amounts.summed(total for _, total in claiming[: job.group.min_member])
        minimum: Amount = {}
        for role, total in dict(claiming).items():
            amounts.add(minimum, total, job.group.min_task_member.get(role, 0))
        return minimum

    def _exceeded(self, quota: _Quota, taken: Amount, asked: Amount, asker: str) -> str:
        """`checkDRAAllocatable`, as arithmetic. Empty if the request is within the quota."""
        limited, sums = _classes(quota.capability), []
        for name in (name for name, amount in asked.items() if amount and _classes([name]) <= limited):
            is_count, limit = name.startswith(COUNT_PREFIX), quota.capability.get(name)
            # A count of 0 is no limit, but a capacity that is not listed may not be claimed at all.
            if not (limit if is_count else self._limits_capacity):
                continue
            if limit is None:
                sums.append(f"{name}: the queue {quota.queue} limits this class, and lists no such capacity.")
            elif taken.get(name, 0) + asked[name] > limit:
                own, held, most = amounts.format_amounts(name, asked, taken, quota.capability)
                sums.append(f"{name}: {held} in the queue {quota.queue} + {own} for {asker} is over its limit, {most}.")
        return " ".join(sums)


def capability_of(queue: Queue) -> Amount:
    return {name: amount * 1000.0 for name, amount in queue.capability.items() if _is_quota(name)}


def _is_quota(name: str) -> bool:
    return name.startswith(COUNT_PREFIX) or f".{COUNT_PREFIX}" in name


def _classes(names: Iterable[str]) -> set[str]:
    return {name.partition(COUNT_PREFIX)[2] for name in names}
