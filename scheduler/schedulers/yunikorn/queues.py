"""The queue tree and its usage during a run (`scheduler/objects/queue.go`), by user and group too."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from scheduler.config.reader import ConfigCursor
from scheduler.config.resolved import Version
from scheduler.model.nodes import Resources
from scheduler.schedulers.yunikorn import properties as keys
from scheduler.schedulers.yunikorn.config import Limit, QueueConfig
from scheduler.schedulers.yunikorn.metadata import User
from scheduler.schedulers.yunikorn.resources import component_min, exceeded_resource, subtract, unless_zero
from scheduler.schedulers.yunikorn.versions import MAX_APPLICATIONS

_LOWEST, _HIGHEST = -(2**31), 2**31 - 1


class Queue:
    __slots__ = (
        *("_priorities", "allocated", "backoff", "backoff_delay", "children", "config", "descendants", "fair"),
        *(
            "guaranteed",
            "has_limits",
            "leaf",
            "limits",
            "lineage",
            "lower_case",
            "managed",
            "max",
            "max_applications",
            "name",
        ),
        *("offset", "parent", "path", "pending", "preempting", "preemption", "preemption_delay", "priority"),
        *("priority_fence", "priority_first", "properties", "quotas", "running", "template", "version"),
    )

    def __init__(self, config: QueueConfig, parent: "Queue | None", version: Version, *, created: str = "") -> None:
        """`created` is the name of a queue that is not in the config, and whose `config` is a template."""
        self.config, self.parent, self.version, self.managed = config, parent, version, not created
        self.name = created or config.name.lower()
        self.path: str = f"{parent.path}.{self.name}" if parent else self.name
        self.lineage: list[Queue] = [self, *(parent.lineage if parent else ())]
        """This queue, then its ancestors up to the root."""
        self.leaf = config.leaf
        self.template: QueueConfig | None = config.template or (parent.template if parent else None)
        self.lower_case: bool = (created or config.name) == self.name and (not parent or parent.lower_case)
        """Limits are stored under the path as written, but looked up by the lower-case path."""
        self.limits = config.limits if self.lower_case else ()
        self.has_limits: bool = bool(self.limits or (parent and parent.has_limits))
        """Whether it or an ancestor limits users or groups."""
        self.guaranteed, self.max = unless_zero(config.guaranteed), unless_zero(config.max)
        self.max_applications = config.max_applications if version >= MAX_APPLICATIONS else 0

        inherited = keys.inheritable(parent.properties) if parent and not created else {}
        self.properties: Mapping[str, str] = inherited | dict(config.properties)
        value = keys.values_of(tuple(self.properties.items()), version)
        self.fair: bool = value[keys.SORT_POLICY] == "fair"
        self.priority_first: bool = value[keys.SORT_PRIORITY] == "enabled"
        self.priority_fence: bool = value[keys.PRIORITY_POLICY] == "fence"
        self.offset: int = value[keys.PRIORITY_OFFSET]
        self.preemption: str = value[keys.PREEMPTION_POLICY]
        self.preemption_delay: float = value[keys.PREEMPTION_DELAY]
        self.backoff: int = value[keys.BACKOFF_ASKS]
        self.backoff_delay: float = value[keys.BACKOFF_DELAY]

        self.allocated: dict[str, int] = {}
        self.pending: dict[str, int] = {}
        self.preempting: dict[str, int] = {}
        """The part of `allocated` that victims hold until they have gone."""
        self.running: set[str] = set()
        """The applications that count against `maxapplications`."""
        self.quotas: dict[str, Quota] = {}
        self.priority: int | None = None
        """None while nothing is pending."""
        self._priorities: dict[int, int] = {}
        self.children: dict[str, Queue] = {}
        self.descendants = 0
        if parent:
            parent.children[self.name] = self
            for ancestor in parent.lineage:
                ancestor.descendants += 1
        for child in config.queues:
            Queue(child, self, version)

    def walk(self) -> Iterator["Queue"]:
        yield self
        for child in self.children.values():
            if child.children:
                yield from child.walk()
            else:
                yield child

    def settings_at(self) -> ConfigCursor | None:
        """Where this queue's properties are configured. For a dynamic queue, that is a child template."""
        if self.managed and (self.leaf or self.config.queues):
            return self.config.at
        configured = next(queue for queue in self.lineage if queue.managed)
        if configured.template:
            return configured.template.at
        return configured.config.at["childtemplate"] if configured.config.at else None

    def count_priority(self, priority: int, change: int) -> None:
        """Add or remove pending asks or child queues of this priority, and update the ancestors."""
        counts = self._priorities
        count = counts[priority] = counts.get(priority, 0) + change
        if not count:
            del counts[priority]
        elif count != change:
            return
        before, self.priority = self.priority, None
        if counts:
            highest = self.offset + (0 if self.priority_fence else max(counts))
            self.priority = max(_LOWEST, min(highest, _HIGHEST))
        if self.parent and before != self.priority:
            if self.priority is not None:
                self.parent.count_priority(self.priority, 1)
            if before is not None:
                self.parent.count_priority(before, -1)

    def share(self) -> float:
        """The dominant share: the largest allocation relative to the queue's guarantee, or else to the nearest max."""
        largest = 0.0
        for name, amount in self.allocated.items():
            whole = self.guaranteed.get(name)
            if whole is None:
                for queue in self.lineage:
                    if name in queue.max:
                        whole = queue.max[name]
                        break
            if amount and whole is not None and (share := amount / whole if whole else 1.0) > largest:
                largest = share
        return largest

    def capped_by(self, asked: Resources) -> "Queue | None":
        """Return the nearest queue, from this one up, whose max has no room for the ask."""
        for queue in self.lineage:
            if queue.max and exceeded_resource(queue.max, queue.allocated, asked):
                return queue
        return None

    def unused_guarantee(self) -> dict[str, int]:
        """The guarantee less what is allocated, victims aside. It is negative where the queue holds more."""
        held, leaving = self.allocated, self.preempting
        return {name: amount - held.get(name, 0) + leaving.get(name, 0) for name, amount in self.guaranteed.items()}

    def is_over_guarantee(self) -> bool:
        held, leaving = self.allocated, self.preempting
        return any(held.get(name, 0) - leaving.get(name, 0) > amount for name, amount in self.guaranteed.items())

    def headroom(self) -> Resources:
        return component_min(subtract(self.max, self.allocated), self.parent.headroom() if self.parent else {})

    def configured_max(self) -> Resources:
        """The lowest max on the way up, without the root's, which is the cluster's capacity."""
        return component_min(self.max, self.parent.configured_max()) if self.parent else {}

    def full_for(self, application: str) -> "Queue | None":
        """Return the nearest queue, from this one up, that has reached `maxapplications`."""
        for queue in self.lineage:
            if 0 < queue.max_applications <= len(queue.running) and application not in queue.running:
                return queue
        return None


@dataclass(eq=False)
class Quota:
    """One user's or group's use of one limit."""

    subject: str
    queue: Queue
    limit: Limit
    used: dict[str, int] = field(default_factory=dict)
    running: set[str] = field(default_factory=set)

    def full_for(self, application: str) -> bool:
        return 0 < self.limit.max_applications <= len(self.running) and application not in self.running


def quotas_for(user: User, leaf: Queue) -> list[Quota]:
    """Return the quotas that apply to this user's applications in this leaf queue (`scheduler/ugm/manager.go`)."""
    if not leaf.has_limits:
        return []
    group, found = _tracked_group(user, leaf), []
    for queue in leaf.lineage:
        own = [limit for name in (user.name, "*") for limit in queue.limits if name in limit.users]
        shared = [limit for limit in queue.limits if group in limit.groups]
        for subject, limits in ((f"user {user.name}", own), (f"group {group}", shared)):
            if limits:
                found.append(queue.quotas.setdefault(subject, Quota(subject, queue, limits[0])))
    return found


def _tracked_group(user: User, leaf: Queue) -> str | None:
    """An application counts against one group alone: the first that a limit names, from the leaf up."""
    named = (group for queue in leaf.lineage for limit in queue.limits for group in limit.groups)
    return next((group for group in named if group == "*" or group in user.groups), None)
