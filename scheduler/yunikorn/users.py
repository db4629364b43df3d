"""What each user and group holds, against the limits that the queues set for them."""

from dataclasses import dataclass, field

from scheduler.yunikorn.config import Limit
from scheduler.yunikorn.metadata import User
from scheduler.yunikorn.queues import Queue


@dataclass(eq=False)
class Quota:
    """One user's or group's use of one limit."""

    who: str
    queue: Queue
    limit: Limit
    used: dict[str, int] = field(default_factory=dict)
    running: set[str] = field(default_factory=set)

    def full_for(self, application: str) -> bool:
        return 0 < self.limit.max_applications <= len(self.running) and application not in self.running


class Quotas:
    def __init__(self) -> None:
        self._all: dict[tuple[str, Queue], Quota] = {}

    def binding(self, user: User, leaf: Queue) -> list[Quota]:
        """Those that hold an application of this user in this leaf."""
        group, found = _tracked_group(user, leaf), []
        for queue in leaf.lineage:
            own = [limit for name in (user.name, "*") for limit in queue.limits if name in limit.users]
            shared = [limit for limit in queue.limits if group in limit.groups]
            for who, limits in ((f"user {user.name}", own), (f"group {group}", shared)):
                if limits:
                    found.append(self._all.setdefault((who, queue), Quota(who, queue, limits[0])))
        return found


def _tracked_group(user: User, leaf: Queue) -> str | None:
    """An application counts against one group alone: the first that a limit names, from the leaf up."""
    for queue in leaf.lineage:
        for limit in queue.limits:
            for group in limit.groups:
                if group == "*" or group in user.groups:
                    return group
    return None
