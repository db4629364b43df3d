from collections.abc import Iterable, Sequence
from functools import partial

from scheduler.model.cluster import Queue
from scheduler.schedulers.volcano import amounts
from scheduler.schedulers.volcano.amounts import Amount
from scheduler.schedulers.volcano.jobs import Task, WaitReason
from scheduler.schedulers.volcano.plugins.base import SessionInfo
from scheduler.schedulers.volcano.plugins.quota import LateReason, QueueAttr, QuotaPlugin, over_bound
from scheduler.schedulers.volcano.resolved import PluginOption


class ProportionPlugin(QuotaPlugin):
    """Shares the cluster by weight among the queues that have jobs. A share is a hard cap. Mirrors `proportion.go`."""

    def __init__(self, option: PluginOption, info: SessionInfo) -> None:
        super().__init__(option, info)
        self.count_jobs()
        busy = [attr for name, attr in self.attrs.items() if name in info.totals]
        requests = [amounts.add(dict(info.totals[attr.queue.name].pending), attr.allocated) for attr in busy]
        inputs = [attr.queue for attr in busy], requests, info.queues, info.total
        shares = info.reuse("deserved", inputs, partial(_deserved, busy, requests, info.total))
        for attr, deserved in zip(busy, shares, strict=True):
            attr.deserved = deserved

    def queue_order(self, left: Queue, right: Queue) -> float:
        first, second = self.queue_key(left), self.queue_key(right)
        return (first > second) - (first < second)

    def queue_key(self, queue: Queue) -> tuple[float, ...]:
        return self.priority_key(queue), self.attrs[queue.name].share

    def overused(self, queue: Queue) -> WaitReason | None:
        attr = self.attrs[queue.name]
        if not amounts.less_equal(attr.deserved, attr.allocated):
            return None
        return LateReason("", "", queue.name, write=partial(_has_its_share, attr))

    def simulate_allocatable(self, task: Task) -> WaitReason | None:
        attr = self.attrs[task.job.group.queue]
        return over_bound(task, attr, attr.deserved, "deserved share")

    def preemptive(self, tasks: Sequence[Task]) -> bool:
        attr = self.attrs[tasks[0].job.group.queue]
        asked = tasks[0].amount if len(tasks) == 1 else amounts.summed(task.amount for task in tasks)
        return not amounts.exceeds(attr.allocated, asked, attr.deserved) and not self.closed(attr.queue)

    def reclaimable(self, task: Task, candidates: list[Task]) -> list[Task]:
        left: dict[QueueAttr, Amount] = {}
        victims = []
        for candidate in candidates:
            attr = self.attrs[candidate.job.group.queue]
            allocated = left.setdefault(attr, dict(attr.allocated))
            if not amounts.less_equal(allocated, attr.deserved):
                amounts.add(allocated, candidate.amount, -1)
                victims.append(candidate)
        return victims

    def lends(self, queue: Queue, victims: Iterable[Amount]) -> bool:
        attr = self.attrs[queue.name]
        return not amounts.less_equal(attr.allocated, attr.deserved)


def _has_its_share(attr: QueueAttr) -> str:
    share = ", ".join(amounts.describe(attr.deserved)) or "nothing"
    return f"The queue {attr.queue.name} already has all of its deserved share: {share}."


def _deserved(attrs: list[QueueAttr], requests: list[Amount], total: Amount) -> list[Amount]:
    """Hand out what remains of the cluster by weight, in rounds, to the queues that can use more."""
    deserved: list[Amount] = [{} for _ in attrs]
    unmet, remaining = list(range(len(attrs))), total
    while weights := sum(attrs[index].queue.weight for index in unmet):
        gained, served, unmet = dict.fromkeys(remaining, 0.0), unmet, []
        for index in served:
            attr, before, request = attrs[index], deserved[index], requests[index]
            part, limit, guarantee, share = attr.queue.weight / weights, attr.limit, attr.guarantee, {}
            for name, left in remaining.items():
                had = before.get(name, 0.0)
                value = min(had + left * part, limit[name], request.get(name, 0.0))
                share[name] = value = max(guarantee[name], value) if name in guarantee else value
                if value > had:
                    gained[name] += value - had
            deserved[index] = share = amounts.maximum(share, guarantee) if guarantee else share
            if share != before and not amounts.less_equal(request, share):
                unmet.append(index)
        rest = amounts.excess(remaining, gained)
        if amounts.is_empty(rest) or rest == remaining:
            break
        remaining = rest
    return deserved
