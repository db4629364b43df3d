"""What `proportion` and `capacity` share: each queue's account, its limit, and admission against it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from scheduler.model.cluster import Queue
from scheduler.volcano.amounts import (
    Amount,
    add,
    amount_of,
    capped,
    dominant_share,
    excess,
    overflowing,
    summed,
    written,
)
from scheduler.volcano.jobs import Hold, Job, Task
from scheduler.volcano.policies.base import Opening, Policy
from scheduler.volcano.tiers import Plugin


@dataclass(eq=False)
class Account:
    queue: Queue
    guarantee: Amount
    capability: Amount
    limit: Amount = field(default_factory=dict)
    deserved: Amount = field(default_factory=dict)
    allocated: Amount = field(default_factory=dict)
    promised: Amount = field(default_factory=dict)
    """What admitted jobs still lack of their minimums."""
    elastic: Amount = field(default_factory=dict)
    """What jobs hold above their minimums."""
    jobs: list[Job] = field(default_factory=list)
    ancestors: list["Account"] = field(default_factory=list)
    """From the root down, if the queues form a tree."""

    @classmethod
    def of(cls, queue: Queue) -> "Account":
        # A capability of no cpu or memory is no cap at all, where one of no GPUs forbids them.
        capability = amount_of(queue.capability)
        capability = {name: each for name, each in capability.items() if each > 0 or name not in ("cpu", "memory")}
        return cls(queue, amount_of(queue.guarantee), capability)

    @property
    def share(self) -> float:
        return dominant_share(self.allocated, self.deserved)

    @property
    def lineage(self) -> list["Account"]:
        """Itself, then up to the root."""
        return [self, *reversed(self.ancestors)]


def set_limits(siblings: Iterable[Account], whole: Amount) -> None:
    """Each may have the whole less what the others are guaranteed, up to its capability."""
    siblings = list(siblings)
    unpledged = excess(whole, summed(each.guarantee for each in siblings))
    for each in siblings:
        each.limit = capped(add(dict(unpledged), each.guarantee), each.capability)


class Quota(Policy):
    def __init__(self, plugin: Plugin, opening: Opening) -> None:
        super().__init__(plugin, opening)
        self.accounts = {name: Account.of(queue) for name, queue in opening.queues.items()}

    def open_books(self) -> None:
        for job in self.opening.jobs:
            account = self.accounts[job.group.queue]
            account.jobs.append(job)
            if job.group.min_resources is not None:
                add(account.promised, job.promised(less_held=True))
            if job.held:
                add(account.allocated, job.held)
                add(account.elastic, excess(job.held, job.minimum))
        own = [(each, dict(each.allocated), dict(each.promised), dict(each.elastic)) for each in self.accounts.values()]
        for account, allocated, promised, elastic in own:
            for each in account.ancestors:
                add(each.allocated, allocated)
                add(each.promised, promised)
                add(each.elastic, elastic)

    def by_priority(self, one: Queue, other: Queue) -> int:
        return other.priority - one.priority if self.opening.behaviour.queue_priority else 0

    def closed(self, queue: Queue) -> Hold | None:
        if queue.open or not self.opening.behaviour.needs_open_queue:
            return None
        return Hold("", f"The queue {queue.name} is not open.", queue.name)

    def charge(self, task: Task, sign: int) -> None:
        account = self.accounts[task.job.group.queue]
        add(account.allocated, task.amount, sign)
        for each in account.ancestors:
            add(each.allocated, task.amount, sign)

    def admits(self, job: Job) -> Hold | bool:
        account, minimum = self.accounts[job.group.queue], job.minimum
        if hold := self.closed(account.queue):
            return hold
        for each in account.lineage:
            taken = add(summed([each.allocated, each.promised]), each.elastic, -1)
            if short := overflowing(taken, minimum, each.limit):
                words = "queue resource quota insufficient: " + ", ".join(f"insufficient {name}" for name in short)
                return Hold(words, " ".join(_admission_sum(name, minimum, each) for name in short), each.queue.name)
        # The promise stands for the rest of the cycle even if a later plugin votes no.
        for each in account.lineage:
            add(each.promised, job.less_gated(minimum))
        return True


def over(task: Task, account: Account, bound: Amount, called: str) -> Hold | None:
    """A hold if the pod would take the queue past the bound."""
    if not (short := overflowing(account.allocated, task.amount, bound)):
        return None
    sums = []
    for name in short:
        asked, held, most = (written(name, each.get(name, 0)) for each in (task.amount, account.allocated, bound))
        sums.append(
            f"{name}: {held} in the queue {account.queue.name} + {asked} for {task.pod.name} "
            f"is over its {called}, {most}."
        )
    return Hold("", " ".join(sums), account.queue.name)


def _admission_sum(name: str, minimum: Amount, account: Account) -> str:
    amounts = (minimum, account.allocated, account.promised, account.elastic, account.limit)
    asked, held, promised, elastic, limit = (written(name, each.get(name, 0)) for each in amounts)
    return (
        f"{name}: its minimum {asked} + {held} allocated + {promised} promised to admitted jobs - {elastic} held above "
        f"jobs' minimums is over the limit of the queue {account.queue.name}, {limit}."
    )
