import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from scheduler.model.cluster import Queue
from scheduler.schedulers.volcano import amounts
from scheduler.schedulers.volcano.amounts import TOLERANCE, Amount
from scheduler.schedulers.volcano.jobs import Job, Task, WaitReason
from scheduler.schedulers.volcano.plugins.base import AdmissionLimit, SessionInfo
from scheduler.schedulers.volcano.plugins.dra_quota import DraQuota
from scheduler.schedulers.volcano.plugins.quota import QueueAttr, QuotaPlugin, over_bound, set_limits
from scheduler.schedulers.volcano.resolved import PluginOption


class CapacityPlugin(QuotaPlugin):
    """A queue may borrow past its `deserved` up to its limit, and can lose what it borrowed. Mirrors `capacity.go`."""

    def __init__(self, option: PluginOption, info: SessionInfo) -> None:
        super().__init__(option, info)
        self.is_tree = "Hierarchy" in option.flags
        self._levels: int = option.arguments.get("ancestorReclaimLevel", 0)
        self.sorted_victims: Callable[[Task, list[Task]], list[Task]] = lambda _, victims: victims
        """Set by `SessionPlugins`, since the order depends on every plugin."""
        self._children: dict[QueueAttr, list[QueueAttr]] = defaultdict(list)
        self._tree_error = self._build_tree() if self.is_tree else None
        if not self.is_tree:
            for attr in self.attrs.values():
                deserved = amounts.capped(amounts.amount_of(attr.queue.deserved), attr.limit)
                attr.deserved = amounts.maximum(deserved, attr.guarantee)
        self.count_jobs()
        dra = DraQuota(option, info, self.attrs)
        self._dra = dra if dra.applies else None
        # Volcano computes a parent queue's share when the session opens. Placements update only the leaves' shares.
        self._branch_ranks = {attr: _rank(attr) for attr, children in self._children.items() if children}

    def has_hook(self, hook: str) -> bool:
        # In a deeper tree, two queues are compared by the branches at which they part, which no key can express.
        return hook != "queue_key" or len(self._branch_ranks) < 2

    def queue_key(self, queue: Queue) -> tuple[float, ...]:
        attr = self.attrs[queue.name]
        return self.priority_key(queue), *(self._branch_ranks.get(attr) or _rank(attr))

    def queue_order(self, left: Queue, right: Queue) -> float:
        if by_priority := self.priority_key(left) - self.priority_key(right):
            return by_priority
        first, second = self.attrs[left.name], self.attrs[right.name]
        depth = _common_depth(first, second) + 1
        branches = (attr.ancestors[depth] if depth < len(attr.ancestors) else attr for attr in (first, second))
        ranks = [self._branch_ranks.get(branch) or _rank(branch) for branch in branches]
        return (ranks[0] > ranks[1]) - (ranks[0] < ranks[1])

    def victim_queue_key(self, queue: Queue, preemptor_queue: Queue) -> float:
        return -_common_depth(self.attrs[queue.name], self.attrs[preemptor_queue.name])

    def job_enqueueable(self, job: Job) -> WaitReason | bool:
        return self._tree_error or (self._dra and self._dra.job_enqueueable(job)) or super().job_enqueueable(job)

    def admission_limits(self, queue: Queue) -> list[AdmissionLimit] | None:
        return None if self._tree_error or self._dra else super().admission_limits(queue)

    def _reserve(self, job: Job) -> None:
        super()._reserve(job)
        if self._dra:
            self._dra.reserve(job)

    def count_task(self, task: Task, sign: int) -> None:
        super().count_task(task, sign)
        if self._dra:
            self._dra.count_task(task, sign)

    def allocatable(self, task: Task) -> WaitReason | None:
        return self._tree_error or super().allocatable(task)

    def simulate_allocatable(self, task: Task) -> WaitReason | None:
        attr = self.attrs[task.job.group.queue]
        reasons = (over_bound(task, level, level.limit, "limit") for level in attr.lineage)
        return self._tree_error or (self._dra and self._dra.allocatable(task)) or next(filter(None, reasons), None)

    def preemptive(self, tasks: Sequence[Task]) -> bool:
        attr, asked = self.attrs[tasks[0].job.group.queue], amounts.summed(task.amount for task in tasks)
        if self._tree_error or self.closed(attr.queue) or amounts.exceeded_resources(attr.allocated, asked, attr.limit):
            return False
        return any(
            level.allocated.get(name, 0.0) + value - level.deserved.get(name, 0.0) < TOLERANCE
            for level in (attr, *self._reclaim_ancestors(attr))
            for name, value in asked.items()
            if name != "pods"
        )

    def reclaimable(self, task: Task, candidates: list[Task]) -> list[Task]:
        own = self.attrs[task.job.group.queue]
        own_ancestors = self._reclaim_ancestors(own)
        left: dict[QueueAttr, Amount] = {}
        victims = []
        for victim in [] if self._tree_error else self.sorted_victims(task, candidates):
            attr = self.attrs[victim.job.group.queue]
            if not any(name != "pods" and name in task.amount for name in victim.amount):
                continue
            ancestors = self._reclaim_ancestors(attr)
            related = not set(ancestors).isdisjoint(own_ancestors)
            # Two related queues that both deserve nothing would take the room from each other in turn.
            if related and not _deserves(victim.amount, attr.deserved) and not _deserves(task.amount, own.deserved):
                continue
            # An ancestor is spared the test only if it is as far above both queues.
            shared = {ours for ours, theirs in zip(own_ancestors, ancestors, strict=False) if ours is theirs}
            if _give_up(victim, [attr, *(level for level in ancestors if level not in shared)], left):
                victims.append(victim)
        return victims

    def lends(self, queue: Queue, victims: Iterable[Amount]) -> bool:
        attr = self.attrs[queue.name]
        return any(_borrowed(victim, attr.allocated, attr.deserved) for victim in victims)

    def gang_preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        return candidates

    def gang_reclaimable(self, task: Task, candidates: list[Task]) -> list[Task]:
        """Unlike reclaim, this asks neither the ancestors nor whether a victim has a resource that the job needs."""
        if self._tree_error:
            return []
        left: dict[QueueAttr, Amount] = {}
        return [victim for victim in candidates if _give_up(victim, [self.attrs[victim.job.group.queue]], left)]

    def _reclaim_ancestors(self, attr: QueueAttr) -> list[QueueAttr]:
        """The ancestors within `ancestorReclaimLevel`, from the parent up, without the root."""
        return attr.ancestors[:0:-1][: self._levels]

    def _build_tree(self) -> WaitReason | None:
        """Link the queues into a tree and set their limits. If the tree is invalid, return why no queue is served."""
        root = self.attrs["root"]
        for attr in self.attrs.values():
            attr.limit = {}
        for attr in self.attrs.values():
            if attr is not root:
                parent = self.attrs.get(attr.queue.parent or "root")
                if parent is None:
                    return _tree_error(f"the parent of {attr.queue.name}, {attr.queue.parent}, does not exist")
                self._children[parent].append(attr)
        if amounts.is_empty(root.capability):
            total = self.info.total
            root.capability = dict.fromkeys(total, math.inf) if self.info.behaviour.unlimited_root else dict(total)
        root.limit = root.capability
        reached = [root]
        for parent in reached:
            children = self._children[parent]
            for child in children:
                child.ancestors = [*parent.ancestors, parent]
                child.capability = parent.capability | child.capability
                child.deserved = amounts.maximum(amounts.amount_of(child.queue.deserved), child.guarantee)
            set_limits(children, parent.limit)
            reached += children
        root.guarantee = amounts.summed(attr.guarantee for attr in self._children[root])
        root.deserved = amounts.summed(attr.deserved for attr in self._children[root])
        if looped := sorted(attr.queue.name for attr in set(self.attrs.values()).difference(reached)):
            return _tree_error(f"the parents of {looped[0]} form a loop")
        if inner := {name for name in self.info.totals if self._children[self.attrs[name]]}:
            group = next(job.group for job in self.info.jobs if job.group.queue in inner)
            return _tree_error(f"the job {group.key} is in {group.queue}, which has child queues")
        return None


def _tree_error(cause: str) -> WaitReason:
    return WaitReason("", f"No queue is served while the queue tree is broken: {cause}.")


def _rank(attr: QueueAttr) -> tuple[float, bool]:
    """The sort key of a queue. One that deserves nothing counts as full, and loses ties."""
    return (1.0, True) if amounts.is_empty(attr.deserved) else (attr.share, False)


def _common_depth(first: QueueAttr, second: QueueAttr) -> int:
    """The depth of two queues' nearest common ancestor."""
    return max(len(set(first.ancestors) & set(second.ancestors)) - 1, 0)


def _give_up(victim: Task, levels: list[QueueAttr], left: dict[QueueAttr, Amount]) -> bool:
    """Take the victim out of what `levels` have `left`, if all borrowed it and the first keeps its guarantee."""
    held = [left.setdefault(level, dict(level.allocated)) for level in levels]
    if not amounts.less_equal(levels[0].guarantee, amounts.add(dict(held[0]), victim.amount, -1)):
        return False
    if not all(_borrowed(victim.amount, own, level.deserved) for level, own in zip(levels, held, strict=True)):
        return False
    for allocated in held:
        amounts.add(allocated, victim.amount, -1)
    return True


def _deserves(asked: Amount, deserved: Amount) -> bool:
    """Whether the queue deserves some of any resource that a task asks for."""
    return any(deserved.get(name, 0.0) >= TOLERANCE for name in asked)


def _borrowed(victim: Amount, allocated: Amount, deserved: Amount) -> bool:
    """Whether the victim's queue deserves none of the victim's resources, or has more of one than it deserves."""
    if not _deserves(victim, deserved):
        return True
    return any(
        allocated.get(name, 0.0) - deserved[name] >= TOLERANCE
        for name in victim
        if name != "pods" and name in deserved and (deserved[name] or name not in ("cpu", "memory"))
    )
