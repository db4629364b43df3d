import math
from collections import defaultdict
from collections.abc import Callable

from scheduler.model.cluster import Queue
from scheduler.volcano.amounts import TOLERANCE, Amount, add, amount_of, capped, is_empty, larger, summed, within
from scheduler.volcano.jobs import Hold, Job, Task
from scheduler.volcano.policies.base import Opening
from scheduler.volcano.policies.quota import Account, Quota, over, set_limits
from scheduler.volcano.tiers import Plugin


class Capacity(Quota):
    """Each queue deserves what it says, may borrow up to its limit, and gives back what it borrowed."""

    def __init__(self, plugin: Plugin, opening: Opening) -> None:
        super().__init__(plugin, opening)
        self.is_tree = "Hierarchy" in plugin.flags
        self.in_victim_order: Callable[[Task, list[Task]], list[Task]] = lambda _, victims: victims
        """Set by the session, as it takes every plugin's word."""
        self._children: dict[Account, list[Account]] = defaultdict(list)
        self._broken = self._grow_tree() if self.is_tree else None
        if not self.is_tree:
            set_limits(self.accounts.values(), opening.total)
            for each in self.accounts.values():
                each.deserved = larger(capped(amount_of(each.queue.deserved), each.limit), each.guarantee)
        self.open_books()
        # Volcano works a branch's share out as the cycle begins; placements update only the leaves'.
        self._branch_ranks = {each: _rank(each) for each, children in self._children.items() if children}

    def queue_order(self, one: Queue, other: Queue) -> float:
        if by_priority := self.by_priority(one, other):
            return by_priority
        first, second = self.accounts[one.name], self.accounts[other.name]
        fork = _fork(first, second) + 1
        branches = (each.ancestors[fork] if fork < len(each.ancestors) else each for each in (first, second))
        left, right = (self._branch_ranks.get(each) or _rank(each) for each in branches)
        return (left > right) - (left < right)

    def victim_queue_key(self, queue: Queue, claimant: Queue) -> float:
        return -_fork(self.accounts[queue.name], self.accounts[claimant.name])

    def admits(self, job: Job) -> Hold | bool:
        return self._broken or super().admits(job)

    def over_quota(self, task: Task) -> Hold | None:
        account = self.accounts[task.job.group.queue]
        holds = (over(task, each, each.limit, "limit") for each in account.lineage)
        return self._broken or self.closed(account.queue) or next(filter(None, holds), None)

    def may_reclaim(self, task: Task) -> bool:
        account = self.accounts[task.job.group.queue]
        if self._broken or self.closed(account.queue) or over(task, account, account.limit, "limit"):
            return False
        return any(
            account.allocated.get(name, 0.0) + each - account.deserved.get(name, 0.0) < TOLERANCE
            for name, each in task.amount.items()
            if name != "pods"
        )

    def reclaim_victims(self, task: Task, candidates: list[Task]) -> list[Task]:
        left: dict[Account, Amount] = {}
        victims = []
        for each in [] if self._broken else self.in_victim_order(task, candidates):
            account = self.accounts[each.job.group.queue]
            allocated = left.setdefault(account, dict(account.allocated))
            after = add(dict(allocated), each.amount, -1)
            shares_a_resource = any(name != "pods" and name in task.amount for name in each.amount)
            if shares_a_resource and within(account.guarantee, after) and _borrowed(each, allocated, account.deserved):
                left[account] = after
                victims.append(each)
        return victims

    def _grow_tree(self) -> Hold | None:
        """Return why no queue is served at all, if the tree is broken."""
        root = self.accounts["root"]
        for account in self.accounts.values():
            if account is not root:
                parent = self.accounts.get(account.queue.parent or "root")
                if parent is None:
                    return _broken(f"the parent of {account.queue.name}, {account.queue.parent}, does not exist")
                self._children[parent].append(account)
        if is_empty(root.capability):
            total = self.opening.total
            root.capability = dict.fromkeys(total, math.inf) if self.opening.behaviour.unlimited_root else dict(total)
        root.limit = root.capability
        reached = [root]
        for parent in reached:
            children = self._children[parent]
            for child in children:
                child.ancestors = [*parent.ancestors, parent]
                child.capability = parent.capability | child.capability
                child.deserved = larger(amount_of(child.queue.deserved), child.guarantee)
            set_limits(children, parent.limit)
            reached += children
        root.guarantee = summed(each.guarantee for each in self._children[root])
        root.deserved = summed(each.deserved for each in self._children[root])
        if looped := sorted(each.queue.name for each in set(self.accounts.values()).difference(reached)):
            return _broken(f"the parents of {looped[0]} form a loop")
        for job in self.opening.jobs:
            if self._children[self.accounts[job.group.queue]]:
                return _broken(f"the job {job.group.key} is in {job.group.queue}, which has child queues")
        return None


def _broken(cause: str) -> Hold:
    return Hold("", f"No queue is served while the queue tree is broken: {cause}.")


def _rank(account: Account) -> tuple[float, bool]:
    """A queue that deserves nothing counts as full, and loses ties."""
    return (1.0, True) if is_empty(account.deserved) else (account.share, False)


def _fork(one: Account, other: Account) -> int:
    """The depth of the two's nearest common ancestor."""
    return max(
        (depth for depth, pair in enumerate(zip(one.ancestors, other.ancestors, strict=False)) if pair[0] is pair[1]),
        default=0,
    )


def _borrowed(victim: Task, allocated: Amount, deserved: Amount) -> bool:
    """Whether its queue deserves none of the victim's resources, or has more than it deserves of one."""
    if not any(deserved.get(name, 0.0) >= TOLERANCE for name in victim.amount):
        return True
    return any(
        allocated.get(name, 0.0) - deserved[name] >= TOLERANCE
        for name in victim.amount
        if name != "pods" and name in deserved and (deserved[name] or name not in ("cpu", "memory"))
    )
