"""Which queues may take room from which, by their guarantees, fences and priorities (`objects/preemption.go`)."""

from collections.abc import Mapping
from math import inf

from scheduler.model.nodes import Resources
from scheduler.schedulers.yunikorn.applications import Ask
from scheduler.schedulers.yunikorn.queues import Queue
from scheduler.schedulers.yunikorn.resources import component_min, fits_in

PriorityLimits = Mapping[Queue, float]
"""For each leaf that may lose pods, the highest priority that it may lose."""


class GuaranteeSnapshot:
    """The remaining guarantees during a dry run of preemption for one queue, as in `QueuePreemptionSnapshot`."""

    def __init__(self, asker: Queue) -> None:
        self._asker = asker
        self._unused: dict[Queue, dict[str, int]] = {}

    def move(self, queue: Queue, amounts: Resources, sign: int) -> None:
        for ancestor in queue.lineage:
            if ancestor.guaranteed:
                unused = self._own(ancestor)
                for name in unused:
                    if name in amounts:
                        unused[name] -= amounts[name] * sign

    def remaining(self, queue: Queue) -> Resources:
        """Empty if no guarantee applies. It is valid until the next `move`."""
        remaining: Resources = {}
        for ancestor in queue.lineage:
            if ancestor.guaranteed:
                if _is_ignored(ancestor, self._asker):
                    break
                remaining = component_min(remaining, self._own(ancestor)) if remaining else self._own(ancestor)
        return remaining

    def may_lose(self, queue: Queue, asked: Resources) -> bool:
        """Whether the queue is over its guarantee in a requested resource, or has none."""
        remaining = self.remaining(queue)
        return not remaining or _overdrawn(remaining, asked)

    def take(self, victim: Ask, asked: Resources) -> bool:
        """Subtract the victim from its queue, if that may lose it."""
        if not self.may_lose(victim.app.queue, asked):
            return False
        self.move(victim.app.queue, victim.demand, -1)
        return True

    def transfer(self, victim: Ask, asked: Resources) -> bool | None:
        """Give the victim's resources to the asker, and return whether that was done. None ends the search."""
        if not self.take(victim, asked):
            return False
        fits = self.asker_may_have(victim.demand)
        if fits and not self.remaining(self._asker).keys().isdisjoint(victim.demand):
            self.move(self._asker, victim.demand, 1)
            return True
        self.move(victim.app.queue, victim.demand, 1)
        return False if fits else None

    def transfer_all(self, totals: Mapping[Queue, Resources], asked: Resources) -> bool:
        """`transfer` victims that hold so much in each leaf. Do nothing, and return False, if their order could matter.

        A transfer never raises the asker's remaining guarantee or lowers another queue's, so what holds after the
        last held for each.
        """
        losing = {leaf: total for leaf, total in totals.items() if self.may_lose(leaf, asked)}
        self._shift(losing, 1)
        remaining = self.remaining(self._asker)
        if all(self.may_lose(leaf, asked) and not _overdrawn(remaining, total) for leaf, total in losing.items()):
            return True
        self._shift(losing, -1)
        return False

    def asker_may_have(self, amounts: Resources) -> bool:
        remaining = self.remaining(self._asker)
        return bool(remaining) and fits_in(amounts, remaining)

    def asker_is_under(self, asked: Resources) -> bool:
        remaining = self.remaining(self._asker)
        return bool(remaining) and not _overdrawn(remaining, asked)

    def _own(self, queue: Queue) -> dict[str, int]:
        if queue not in self._unused:
            self._unused[queue] = queue.unused_guarantee()
        return self._unused[queue]

    def _shift(self, totals: Mapping[Queue, Resources], sign: int) -> None:
        for leaf, total in totals.items():
            self.move(leaf, total, -sign)
            self.move(self._asker, total, sign)


def preemption_fence(leaf: Queue, demand: Resources | None) -> Queue:
    """The queue within which an ask may preempt. With no `demand`, no max narrows that."""
    for queue in leaf.lineage[:-1]:
        if queue.preemption == "fence" or (demand and _would_exceed_max(queue, demand)):
            return queue
    return leaf.lineage[-1]


def victim_priority_limits(leaf: Queue, priority: int, fence: Queue, over_own: Mapping[Queue, bool]) -> PriorityLimits:
    """`findEligiblePreemptionVictims`. `over_own` has each queue's `is_over_guarantee`."""
    on_path: dict[Queue, float] = {}
    for queue in leaf.lineage[: leaf.lineage.index(fence) + 1]:
        priority = on_path[queue] = queue.offset + (0 if queue.priority_fence else priority)
    limits: dict[Queue, float] = {}

    def is_over(queue: Queue, above: bool | None) -> bool | None:
        """Whether a guarantee that applies to the queue is exceeded, given that of its parent. None if none applies."""
        if not queue.guaranteed:
            return above
        return None if _is_ignored(queue, leaf) else above or over_own[queue]

    def descend(queue: Queue, priority: float, fenced: bool, over: bool | None) -> None:
        over = is_over(queue, over)
        if queue.leaf and over is not False and queue.preemption != "disabled":
            limits[queue] = inf if fenced else priority
        for child in queue.children.values():
            if child in on_path:
                if child is not leaf:
                    descend(child, on_path[child], fenced, over)
            elif not child.priority_fence:
                descend(child, priority - child.offset, fenced, over)
            elif child.offset <= priority:
                descend(child, priority, True, over)

    if fence is not leaf:
        over = None
        for ancestor in fence.lineage[:0:-1]:
            over = is_over(ancestor, over)
        descend(fence, priority, False, over)
    return limits


def _would_exceed_max(queue: Queue, demand: Resources) -> bool:
    held = queue.allocated
    for ancestor in queue.lineage:
        for name, most in ancestor.max.items():
            if held.get(name, 0) + demand.get(name, 0) > most:
                return True
    return False


def _is_ignored(queue: Queue, asker: Queue) -> bool:
    """An asker's own guarantee hides those of its ancestors, and of all queues above them."""
    # YuniKorn tests for an ancestor by path prefix, so `root.a` counts as an ancestor of `root.ab`.
    return queue is not asker and bool(asker.guaranteed) and asker.path.startswith(queue.path)


def _overdrawn(remaining: Resources, asked: Resources) -> bool:
    for name, amount in remaining.items():  # noqa: SIM110  A generator would take as long as the test does.
        if amount < 0 and name in asked:
            return True
    return False
