"""YuniKorn's config once it has been read. Amounts go by Kubernetes' resource names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from scheduler.config.reading import Place
from scheduler.config.resolved import Resolved
from scheduler.model.nodes import Resources

SCORER = "nodesort"
"""The name under which a node's place in the sort is reported, as a score."""
DEFAULT_WEIGHTS: Mapping[str, float] = {"cpu": 1.0, "memory": 1.0}

# The first release with each behaviour.
RECOVERS_GANGS = (1, 0, 0)
IGNORES_UNDEFINED_GROUPS = (1, 1, 0)
PRIORITIES = (1, 2, 0)
MAX_APPLICATIONS = (1, 2, 0)
PREEMPTION = (1, 3, 0)
USER_LIMITS = (1, 4, 0)
BACKOFF = (1, 8, 0)

QUOTA_PREEMPTION = "YuniKorn's quota preemption, which evicts a queue down to a lowered max"
GROUP_RESOLVER = "YuniKorn's group resolver: a user whose pods name no group is in one of that name"


@dataclass(frozen=True, kw_only=True)
class Written:
    at: Place | None = field(default=None, compare=False, repr=False)
    """None for what the text leaves out, as it may the root queue."""

    @property
    def place(self) -> Place:
        assert self.at
        return self.at


@dataclass(frozen=True, kw_only=True)
class Limit(Written):
    caption: str = ""
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    resources: Resources = field(default_factory=dict)
    max_applications: int = 0


@dataclass(frozen=True, kw_only=True)
class QueueConfig(Written):
    """A queue, or the template of those that rules create."""

    name: str = ""
    parent: bool = False
    guaranteed: Resources = field(default_factory=dict)
    max: Resources = field(default_factory=dict)
    max_applications: int = 0
    properties: Mapping[str, str] = field(default_factory=dict)
    submit_acl: str = ""
    admin_acl: str = ""
    template: "QueueConfig | None" = None
    queues: tuple["QueueConfig", ...] = ()
    limits: tuple[Limit, ...] = ()

    @property
    def leaf(self) -> bool:
        return not self.parent and not self.queues

    def walk(self, above: str = "") -> Iterator[tuple[str, "QueueConfig"]]:
        """Itself and all below it, each with its path as the text spells it."""
        path = f"{above}.{self.name}" if above else self.name
        yield path, self
        for child in self.queues:
            yield from child.walk(path)


@dataclass(frozen=True, kw_only=True)
class Rule(Written):
    name: str
    value: str = ""
    create: bool = False
    parent: "Rule | None" = None
    filter_type: str = ""
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    @property
    def chain(self) -> list["Rule"]:
        """Its parents, outermost first, then itself."""
        return [*(self.parent.chain if self.parent else ()), self]


@dataclass(frozen=True, kw_only=True)
class Partition(Written):
    name: str = "default"
    root: QueueConfig
    rules: tuple[Rule, ...] = ()
    node_sort: str = "fair"
    weights: Mapping[str, float] = field(default_factory=dict)
    """As written. If there are none, `DEFAULT_WEIGHTS` hold."""
    preemption: bool = True
    quota_preemption: bool = False
    resolver: str = ""

    @property
    def looks_groups_up(self) -> bool:
        return self.resolver.lower() in ("os", "ldap")

    @property
    def names_groups(self) -> bool:
        """Whether a user's groups decide anything. An ACL is users, a space, and groups."""
        queues = [queue for _, queue in self.root.walk()]
        return (
            any(limit.groups for queue in queues for limit in queue.limits)
            or any(acl.partition(" ")[2].strip("* ") for queue in queues for acl in (queue.submit_acl, queue.admin_acl))
            or any(link.groups for rule in self.rules for link in rule.chain)
        )


@dataclass(frozen=True, kw_only=True)
class YuniKornConfig(Resolved):
    partition: Partition
    reservations: bool = True
    gangs: bool = True
    unique_ids: bool = False
    spark_at_once: bool = False
    """A what-if that no release has: a Spark application's first failed ask ends the visit to it."""
