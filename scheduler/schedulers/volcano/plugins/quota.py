"""What `proportion` and `capacity` share: each queue's totals and limit, and admission against that limit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from msgspec import structs

from scheduler.model.cluster import Queue
from scheduler.schedulers.volcano import amounts
from scheduler.schedulers.volcano.amounts import Amount
from scheduler.schedulers.volcano.jobs import Job, Task, WaitReason
from scheduler.schedulers.volcano.plugins.base import AdmissionLimit, SessionInfo, SessionPlugin
from scheduler.schedulers.volcano.resolved import PluginOption


@dataclass(eq=False, slots=True)
class QueueAttr:
    """A queue's totals in one session. Mirrors `queueAttr`, where `limit` is called `realCapability`."""

    queue: Queue
    guarantee: Amount
    capability: Amount
    limit: Amount = field(default_factory=dict)
    deserved: Amount = field(default_factory=dict)
    allocated: Amount = field(default_factory=dict)
    inqueue: Amount = field(default_factory=dict)
    """What admitted jobs still lack of their minimum resources."""
    elastic: Amount = field(default_factory=dict)
    """What jobs are allocated above their minimum resources."""
    ancestors: list["QueueAttr"] = field(default_factory=list)
    """From the root down, if the queues form a tree."""

    @classmethod
    def of(cls, queue: Queue) -> "QueueAttr":
        # A capability of 0 cpu or memory means no limit, but a capability of 0 GPUs forbids GPUs.
        capability = amounts.amount_of(queue.capability)
        capability = {name: value for name, value in capability.items() if value > 0 or name not in ("cpu", "memory")}
        return cls(queue, amounts.amount_of(queue.guarantee), capability)

    @property
    def share(self) -> float:
        return amounts.dominant_share(self.allocated, self.deserved)

    @property
    def taken(self) -> Amount:
        """What admission counts against the limit."""
        return amounts.add(amounts.add(dict(self.allocated), self.inqueue), self.elastic, -1)

    @property
    def lineage(self) -> list["QueueAttr"]:
        """The queue itself, then its ancestors up to the root."""
        return [self, *reversed(self.ancestors)]


def set_limits(siblings: Iterable[QueueAttr], whole: Amount) -> None:
    """Limit each queue to `whole` less its siblings' guarantees, or to its capability if that is less."""
    siblings = list(siblings)
    unguaranteed = amounts.excess(whole, amounts.summed(sibling.guarantee for sibling in siblings))
    for sibling in siblings:
        sibling.limit = amounts.capped(amounts.add(dict(unguaranteed), sibling.guarantee), sibling.capability)


class LateReason(WaitReason, frozen=True, kw_only=True, gc=True):
    """A reason whose arithmetic is written only if it is read. Most are replaced in the next cycle."""

    write: Callable[[], str]

    @property  # type: ignore[misc]
    def arithmetic(self) -> str:
        return self.write()


class OverBound(WaitReason, frozen=True, kw_only=True, gc=True):
    """A task would take its queue past a bound. The arithmetic is written only if it is read."""

    task: Task
    allocated: Amount
    bound: Amount
    label: str

    @property  # type: ignore[misc]
    def arithmetic(self) -> str:
        return _bound_arithmetic(self.task, self.queue, self.allocated, self.bound, self.label)

    def about(self, task: Task) -> "OverBound":
        """The same for another task of that amount."""
        return structs.replace(self, task=task)


class QuotaPlugin(SessionPlugin):
    def __init__(self, option: PluginOption, info: SessionInfo) -> None:
        super().__init__(option, info)
        flat = info.reuse("flat queues", (info.queues, info.total), partial(_flat_queues, info))
        self.attrs = {
            attr.queue.name: QueueAttr(attr.queue, attr.guarantee, attr.capability, attr.limit) for attr in flat
        }
        """With the limits that the queues have unless they form a tree."""

    def count_jobs(self) -> None:
        for name, totals in self.info.totals.items():
            attr = self.attrs[name]
            attr.allocated, attr.inqueue = dict(totals.allocated), dict(totals.inqueue)
            attr.elastic = dict(totals.elastic)
        for name, totals in self.info.totals.items():
            for ancestor in self.attrs[name].ancestors:
                amounts.add(ancestor.allocated, totals.allocated)
                amounts.add(ancestor.inqueue, totals.inqueue)
                amounts.add(ancestor.elastic, totals.elastic)

    def priority_key(self, queue: Queue) -> int:
        return -queue.priority if self.info.behaviour.queue_priority else 0

    def closed(self, queue: Queue) -> WaitReason | None:
        if queue.open or not self.info.behaviour.needs_open_queue:
            return None
        return WaitReason("", f"The queue {queue.name} is not open.", queue.name)

    def count_task(self, task: Task, sign: int) -> None:
        attr = self.attrs[task.job.group.queue]
        amounts.add(attr.allocated, task.amount, sign)
        for ancestor in attr.ancestors:
            amounts.add(ancestor.allocated, task.amount, sign)

    def allocatable(self, task: Task) -> WaitReason | None:
        return self.closed(self.attrs[task.job.group.queue].queue) or self.simulate_allocatable(task)

    def job_enqueueable(self, job: Job) -> WaitReason | bool:
        lineage, minimum = self.attrs[job.group.queue].lineage, job.minimum
        if closed := self.closed(lineage[0].queue):
            return closed
        for attr in lineage:
            if short := amounts.exceeded_resources(attr.taken, minimum, attr.limit):
                return _refusal(attr, minimum, short)
        # This reservation lasts for the rest of the cycle, even if a later plugin rejects the job.
        if not self.info.behaviour.reserves_once_enqueued:
            self._reserve(job)
        return True

    def admission_limits(self, queue: Queue) -> list[AdmissionLimit] | None:
        if self.closed(queue):
            return None
        lineage = self.attrs[queue.name].lineage
        copies = (replace(attr, allocated=dict(attr.allocated), inqueue=dict(attr.inqueue)) for attr in lineage)
        reserves = not self.info.behaviour.reserves_once_enqueued
        return [AdmissionLimit(attr.taken, attr.limit, partial(_refusal, attr), reserves) for attr in copies]

    def job_enqueued(self, job: Job) -> None:
        if self.info.behaviour.reserves_once_enqueued:
            self._reserve(job)

    def _reserve(self, job: Job) -> None:
        for attr in self.attrs[job.group.queue].lineage:
            amounts.add(attr.inqueue, job.less_gated(job.minimum))


def over_bound(task: Task, attr: QueueAttr, bound: Amount, label: str) -> WaitReason | None:
    """A reason to wait if the task would take the queue past `bound`, which the message calls `label`."""
    if not amounts.exceeds(attr.allocated, task.amount, bound):
        return None
    return OverBound("", "", attr.queue.name, task=task, allocated=dict(attr.allocated), bound=bound, label=label)


def _bound_arithmetic(task: Task, queue: str, allocated: Amount, bound: Amount, label: str) -> str:
    sums = []
    for name in amounts.exceeded_resources(allocated, task.amount, bound):
        asked, held, most = amounts.format_amounts(name, task.amount, allocated, bound)
        sums.append(f"{name}: {held} in the queue {queue} + {asked} for {task.pod.name} is over its {label}, {most}.")
    return " ".join(sums)


def _flat_queues(info: SessionInfo) -> list[QueueAttr]:
    attrs = [QueueAttr.of(queue) for queue in info.queues.values()]
    set_limits(attrs, info.total)
    return attrs


def _refusal(attr: QueueAttr, minimum: Amount, short: list[str]) -> WaitReason:
    message = "queue resource quota insufficient: " + ", ".join(f"insufficient {name}" for name in short)
    return WaitReason(message, " ".join(_admission_arithmetic(name, minimum, attr) for name in short), attr.queue.name)


def _admission_arithmetic(name: str, minimum: Amount, attr: QueueAttr) -> str:
    terms = (minimum, attr.allocated, attr.inqueue, attr.elastic, attr.limit)
    asked, held, promised, elastic, limit = amounts.format_amounts(name, *terms)
    return (
        f"{name}: its minimum {asked} + {held} allocated + {promised} promised to admitted jobs - {elastic} held above "
        f"jobs' minimums is over the limit of the queue {attr.queue.name}, {limit}."
    )
