"""YuniKorn's parsed config (`common/configs/config.go`). Amounts use Kubernetes' resource names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from scheduler.config.reader import ConfigCursor
from scheduler.config.resolved import Resolved
from scheduler.model.nodes import Resources

SCORER = "nodesort"
"""The scorer name under which a node's sort position is reported."""
DEFAULT_WEIGHTS: Mapping[str, float] = {"cpu": 1.0, "memory": 1.0}


@dataclass(frozen=True, kw_only=True)
class ConfigItem:
    at: ConfigCursor | None = field(default=None, compare=False, repr=False)
    """None for an item that the text leaves implicit, such as the root queue."""

    @property
    def cursor(self) -> ConfigCursor:
        assert self.at
        return self.at


@dataclass(frozen=True, kw_only=True)
class Limit(ConfigItem):
    caption: str = ""
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    resources: Resources = field(default_factory=dict)
    max_applications: int = 0


@dataclass(frozen=True, kw_only=True)
class QueueConfig(ConfigItem):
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
        """Yield this queue and its descendants, each with its path in the case that the text uses."""
        path = f"{above}.{self.name}" if above else self.name
        yield path, self
        for child in self.queues:
            yield from child.walk(path)


@dataclass(frozen=True, kw_only=True)
class PlacementRule(ConfigItem):
    name: str
    value: str = ""
    create: bool = False
    parent: "PlacementRule | None" = None
    filter_type: str = ""
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    @property
    def chain(self) -> list["PlacementRule"]:
        """The rule's parents, outermost first, and then the rule itself."""
        return [*(self.parent.chain if self.parent else ()), self]


@dataclass(frozen=True, kw_only=True)
class PartitionConfig(ConfigItem):
    name: str = "default"
    root: QueueConfig
    rules: tuple[PlacementRule, ...] = ()
    node_sort: str = "fair"
    weights: Mapping[str, float] = field(default_factory=dict)
    """As written. If empty, `DEFAULT_WEIGHTS` apply."""
    preemption: bool = True
    quota_preemption: bool = False
    resolver: str = ""

    @property
    def resolves_groups(self) -> bool:
        return self.resolver.lower() in ("os", "ldap")

    @property
    def uses_groups(self) -> bool:
        """Whether a user's groups decide anything. An ACL is users, a space, and groups."""
        queues = [queue for _, queue in self.root.walk()]
        return (
            any(limit.groups for queue in queues for limit in queue.limits)
            or any(acl.partition(" ")[2].strip("* ") for queue in queues for acl in (queue.submit_acl, queue.admin_acl))
            or any(link.groups for rule in self.rules for link in rule.chain)
        )


@dataclass(frozen=True, kw_only=True)
class YuniKornConfig(Resolved):
    partition: PartitionConfig
    reservations: bool = True
    gangs: bool = True
    unique_ids: bool = False
    spark_at_once: bool = False
    """A what-if that no release has: the rest of a Spark application's asks are skipped after one fails."""
