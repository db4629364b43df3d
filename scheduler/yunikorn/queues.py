"""The queue tree as a run changes it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from scheduler.config.reading import Place
from scheduler.config.resolved import Version
from scheduler.model.nodes import Resources
from scheduler.yunikorn import properties as keys
from scheduler.yunikorn.config import MAX_APPLICATIONS, QueueConfig
from scheduler.yunikorn.resources import least, left, overrun, unless_zero

_LOWEST, _HIGHEST = -(2**31), 2**31 - 1


class Queue:
    def __init__(self, config: QueueConfig, parent: "Queue | None", version: Version, *, managed: bool = True) -> None:
        self.config, self.parent, self.version, self.managed = config, parent, version, managed
        self.name = config.name.lower()
        self.path: str = f"{parent.path}.{self.name}" if parent else self.name
        self.lineage: list[Queue] = [self, *(parent.lineage if parent else ())]
        """Itself, then its ancestors."""
        self.leaf = config.leaf
        self.template: QueueConfig | None = config.template or (parent.template if parent else None)
        self.lower_case: bool = config.name == self.name and (not parent or parent.lower_case)
        """Limits are filed under the path as the text spells it, and looked up under the lower-cased one."""
        self.limits = config.limits if self.lower_case else ()
        self.guaranteed, self.max = unless_zero(config.guaranteed), unless_zero(config.max)
        self.max_applications = config.max_applications if version >= MAX_APPLICATIONS else 0

        inherited = keys.handed_down(parent.properties) if parent and managed else {}
        self.properties: Mapping[str, str] = inherited | dict(config.properties)
        value = {key: keys.value_of(key, self.properties, version) for key in keys.PROPERTIES}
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
        self.priority: int | None = None
        """None while nothing is pending."""
        self._priorities: Counter[int] = Counter()
        self.children: dict[str, Queue] = {}
        if parent:
            parent.children[self.name] = self
        for child in config.queues:
            Queue(child, self, version)

    def walk(self) -> Iterator["Queue"]:
        yield self
        for child in self.children.values():
            yield from child.walk()

    def settings_at(self) -> Place | None:
        """Where the properties of its applications are written. If rules create their queues, that is a template."""
        if self.managed and (self.leaf or self.config.queues):
            return self.config.at
        configured = next(each for each in self.lineage if each.managed)
        if configured.template:
            return configured.template.at
        return configured.config.at["childtemplate"] if configured.config.at else None

    def count_priority(self, priority: int, sign: int) -> None:
        """A pending ask, or a child, with this priority comes (1) or goes (-1)."""
        counts = self._priorities
        counts[priority] += sign
        if not counts[priority]:
            del counts[priority]
        elif counts[priority] > 1 or sign < 0:
            return
        before, self.priority = self.priority, None
        if counts:
            self.priority = (
                self.offset if self.priority_fence else max(_LOWEST, min(self.offset + max(counts), _HIGHEST))
            )
        if self.parent and before != self.priority:
            if self.priority is not None:
                self.parent.count_priority(self.priority, 1)
            if before is not None:
                self.parent.count_priority(before, -1)

    def share(self) -> float:
        """Its largest use of a resource, against its own guarantee or else the nearest max."""
        largest = 0.0
        for name, amount in self.allocated.items():
            whole = self.guaranteed.get(name)
            if whole is None:
                for queue in self.lineage:
                    if name in queue.max:
                        whole = queue.max[name]
                        break
            if amount and whole is not None:
                largest = max(largest, amount / whole if whole else 1.0)
        return largest

    def capped_by(self, asked: Resources) -> "Queue | None":
        """The nearest queue on its path whose max has no room for the ask."""
        for queue in self.lineage:
            if overrun(queue.max, queue.allocated, asked):
                return queue
        return None

    def headroom(self) -> Resources:
        return least(left(self.max, self.allocated), self.parent.headroom() if self.parent else {})

    def effective_max(self) -> Resources:
        return least(self.max, self.parent.effective_max() if self.parent else {})

    def configured_max(self) -> Resources:
        """The same, without the size of the cluster."""
        return least(self.max, self.parent.configured_max()) if self.parent else {}

    def full_for(self, application: str) -> "Queue | None":
        """The nearest queue on its path that runs all the applications that it may."""
        for queue in self.lineage:
            if 0 < queue.max_applications <= len(queue.running) and application not in queue.running:
                return queue
        return None
