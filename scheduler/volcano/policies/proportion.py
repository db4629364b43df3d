from scheduler.model.cluster import Queue
from scheduler.volcano.amounts import Amount, add, capped, excess, is_empty, larger, summed, within, written
from scheduler.volcano.jobs import Hold, Task
from scheduler.volcano.policies.base import Opening
from scheduler.volcano.policies.quota import Account, Quota, over, set_limits
from scheduler.volcano.tiers import Plugin


class Proportion(Quota):
    """Share the cluster among the queues that have jobs, by weight. A queue's share is a hard cap."""

    def __init__(self, plugin: Plugin, opening: Opening) -> None:
        super().__init__(plugin, opening)
        set_limits(self.accounts.values(), opening.total)
        self.open_books()
        _share_out([each for each in self.accounts.values() if each.jobs], opening.total)

    def queue_order(self, one: Queue, other: Queue) -> float:
        return self.by_priority(one, other) or self.accounts[one.name].share - self.accounts[other.name].share

    def overused(self, queue: Queue) -> Hold | None:
        account = self.accounts[queue.name]
        if not within(account.deserved, account.allocated):
            return None
        share = ", ".join(f"{written(name, each)} {name}" for name, each in account.deserved.items() if each)
        return Hold(
            "", f"The queue {queue.name} already has all of its deserved share: {share or 'nothing'}.", queue.name
        )

    def over_quota(self, task: Task) -> Hold | None:
        account = self.accounts[task.job.group.queue]
        return self.closed(account.queue) or over(task, account, account.deserved, "deserved share")

    def may_reclaim(self, task: Task) -> bool:
        return not self.over_quota(task)

    def reclaim_victims(self, task: Task, candidates: list[Task]) -> list[Task]:
        left: dict[Account, Amount] = {}
        victims = []
        for each in candidates:
            account = self.accounts[each.job.group.queue]
            allocated = left.setdefault(account, dict(account.allocated))
            if not within(allocated, account.deserved):
                add(allocated, each.amount, -1)
                victims.append(each)
        return victims


def _share_out(accounts: list[Account], total: Amount) -> None:
    """Hand out what remains by weight, round after round, to the queues that can use more."""
    requests = {
        account: add(summed(task.amount for job in account.jobs for task in job.pending.values()), account.allocated)
        for account in accounts
    }
    remaining = total
    while weights := sum(each.queue.weight for each in accounts):
        gained: Amount = {}
        unmet = []
        for account in accounts:
            before, request = account.deserved, requests[account]
            offered = capped(add(dict(before), remaining, account.queue.weight / weights), account.limit)
            wanted = {name: min(each, request.get(name, 0.0)) for name, each in offered.items()}
            account.deserved = larger(wanted, account.guarantee)
            add(gained, excess(account.deserved, before))
            if not within(request, account.deserved) and account.deserved != before:
                unmet.append(account)
        accounts, left = unmet, excess(remaining, gained)
        if is_empty(left) or left == remaining:
            break
        remaining = left
