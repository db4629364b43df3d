"""Which queues may lose pods to an ask, and what their guarantees still protect."""

from math import inf

from scheduler.model.nodes import Resources
from scheduler.yunikorn.applications import Ask
from scheduler.yunikorn.queues import Queue
from scheduler.yunikorn.resources import add, least, left, within


class Guarantees:
    """What is left of each queue's guarantee, as one asker sees it, after some supposed moves."""

    def __init__(self, asker: Queue) -> None:
        self._asker = asker
        self._moves: dict[Queue, dict[str, int]] = {}

    def move(self, queue: Queue, amounts: Resources, sign: int) -> None:
        for each in queue.lineage:
            if each.guaranteed:
                add(self._moves.setdefault(each, {}), amounts, sign)

    def remaining(self, queue: Queue) -> Resources:
        """Empty if no guarantee applies."""
        above = self.remaining(queue.parent) if queue.parent else {}
        if not queue.guaranteed:
            return above
        own = left(left(queue.guaranteed, queue.allocated), self._moves.get(queue, {}))
        for name in own:
            own[name] += queue.preempting.get(name, 0)
        if queue is self._asker:
            return {**above, **own}
        # YuniKorn tells an ancestor by the start of the path, so `root.a` passes for one of `root.ab`.
        if self._asker.guaranteed and self._asker.path.startswith(queue.path):
            return {}
        return least(own, above)

    def take(self, victim: Ask, asked: Resources) -> bool:
        """Take the victim off its queue, if that is over its guarantee in something asked for."""
        remaining = self.remaining(victim.app.queue)
        if remaining and not _overdrawn(remaining, asked):
            return False
        self.move(victim.app.queue, victim.demand, -1)
        return True

    def asker_may_have(self, amounts: Resources) -> bool:
        remaining = self.remaining(self._asker)
        return bool(remaining) and within(amounts, remaining)

    def asker_is_under(self, asked: Resources) -> bool:
        remaining = self.remaining(self._asker)
        return bool(remaining) and not _overdrawn(remaining, asked)


def ceilings_for(ask: Ask) -> dict[Queue, float]:
    """The leaves that may lose pods to the ask, each with the highest priority that it exposes."""
    leaf, guarantees = ask.app.queue, Guarantees(ask.app.queue)
    on_path: dict[Queue, float] = {}
    priority = ask.priority
    for fence in leaf.lineage:
        priority = on_path[fence] = fence.offset + (0 if fence.priority_fence else priority)
        projected = dict(fence.allocated)
        add(projected, ask.demand)
        if fence.preemption == "fence" or not within(projected, fence.effective_max()):
            break
    ceilings: dict[Queue, float] = {}

    def descend(queue: Queue, priority: float, fenced: bool) -> None:
        if queue.leaf and queue is not leaf and queue.preemption != "disabled" and queue.allocated.get("pods"):
            remaining = guarantees.remaining(queue)
            if not remaining or min(remaining.values()) < 0:
                ceilings[queue] = inf if fenced else priority
        for child in queue.children.values():
            if child in on_path:
                descend(child, on_path[child], fenced)
            elif not child.priority_fence:
                descend(child, priority - child.offset, fenced)
            elif child.offset <= priority:
                descend(child, priority, True)

    descend(fence, priority, False)
    return ceilings


def _overdrawn(remaining: Resources, asked: Resources) -> bool:
    return any(remaining.get(name, 0) < 0 for name in asked)
