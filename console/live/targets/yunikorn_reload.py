"""Where a YuniKorn that reloads a config differs from one that starts on it, which is what a run shows.

The rules are those of `updatePartitionDetails` and `updateQueues` in yunikorn-core's partition.go, and of `applyConf`,
`addChildQueue` and `UpdateQueueProperties` in its queue.go.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from scheduler.config.resolved import Version
from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError
from scheduler.model.scheduler_names import YUNIKORN
from scheduler.schedulers.yunikorn import properties as keys
from scheduler.schedulers.yunikorn.config import PartitionConfig, QueueConfig, YuniKornConfig
from scheduler.schedulers.yunikorn.versions import MAX_APPLICATIONS, VERSIONS
from scheduler.setups import resolve

# The first release with each behaviour.
_CLEARS_RESOURCES = (1, 5, 0)
_CREATED_QUEUES_INHERIT_NOTHING = (1, 5, 0)
_RELOADS_MAX_APPLICATIONS = (1, 6, 0)
_REVIVES_DRAINING_QUEUES = (1, 6, 0)
_HAS_RESOLVER = (1, 8, 0)
_INHERITS_ON_RELOAD = (1, 9, 0)

_ONLY_FOR_LEAVES = (keys.SORT_POLICY, keys.PREEMPTION_DELAY)


class _Queue(NamedTuple):
    config: QueueConfig
    properties: dict[str, str]
    """Including the inherited ones."""
    template: QueueConfig | None
    """The queue's child template, or else its nearest ancestor's."""


def unapplied_changes(old: str, new: str, version: str, *, is_rollback: bool) -> list[str]:
    """What a reload from `old` to `new` does not apply. With no version, what any version would not apply."""
    try:
        after = _config(new, version)
    except InputError:
        return []
    try:
        before = _config(old, version)
    except InputError:
        return ["The config that this replaces cannot be loaded, so what YuniKorn keeps until it restarts is unknown."]
    reasons = (
        reason
        for release in ([after.version] if version else VERSIONS)
        for reason in _unapplied(before.partition, after.partition, release, is_rollback)
    )
    return list(dict.fromkeys(reasons))


def _config(text: str, version: str) -> YuniKornConfig:
    documents = (Document("queues.yaml", text),) if text else ()
    config = resolve(Setup(documents=documents, scheduler=YUNIKORN, version=version))
    assert isinstance(config, YuniKornConfig)
    return config


def _unapplied(old: PartitionConfig, new: PartitionConfig, version: Version, is_rollback: bool) -> Iterator[str]:
    if version >= _HAS_RESOLVER and old.resolver != new.resolver:
        yield "YuniKorn reads usergroupresolver only when it starts."
    running = dict(_queues(old.root, "", {}, None))
    started = dict(_queues(new.root, "", {}, None))
    own_only = running if version < _INHERITS_ON_RELOAD else {}
    reloaded = dict(_queues(new.root, "", {}, None, own_only))
    creates = any(link.create for rule in new.rules for link in rule.chain)
    for path, queue in started.items():
        previous = running.get(path)
        yield from _properties(path, previous, reloaded[path], queue, version)
        if previous:
            yield from _limits(path, previous.config, queue.config, version)
            yield from _created_queues(path, previous, queue, version, creates)
        elif is_rollback and version < _REVIVES_DRAINING_QUEUES:
            yield f"If {path} is still draining, YuniKorn before 1.6 goes on to remove it, until it restarts."


def _queues(
    config: QueueConfig,
    above: str,
    inherited: Mapping[str, str],
    template: QueueConfig | None,
    own_only: Mapping[str, _Queue] | None = None,
) -> Iterator[tuple[str, _Queue]]:
    """Each queue by its path. Those in `own_only` inherit no properties."""
    path = f"{above}.{config.name}".lstrip(".").lower()
    properties = {**({} if path in (own_only or {}) else inherited), **config.properties}
    template = _own_template(config) or template
    yield path, _Queue(config, properties, template)
    # A property that is not inherited reaches the children with its default value.
    defaults = {key: keys.PROPERTIES[key].default for key in properties if key in keys.PROPERTIES}
    for child in config.queues:
        yield from _queues(child, path, defaults | keys.inheritable(properties), template, own_only)


def _own_template(config: QueueConfig) -> QueueConfig | None:
    template = config.template
    is_set = template and (template.max or template.guaranteed or template.max_applications or template.properties)
    return template if is_set else None


def _properties(
    path: str, previous: _Queue | None, reloaded: _Queue, started: _Queue, version: Version
) -> Iterator[str]:
    """A reload sets the properties that the config has, and does not reset removed ones."""
    retained = dict(previous.properties) if previous else {}
    if previous and not previous.config.leaf:
        retained |= {keys.SORT_POLICY: "fair", keys.PREEMPTION_DELAY: keys.PROPERTIES[keys.PREEMPTION_DELAY].default}
    for key in keys.PROPERTIES:
        if key in _ONLY_FOR_LEAVES and not started.config.leaf:
            continue
        if keys.value_of(key, retained | reloaded.properties, version) == keys.value_of(
            key, started.properties, version
        ):
            continue
        if key in started.properties and not (previous and key in previous.config.properties):
            yield f"YuniKorn before 1.9 does not hand {key} down to {path} until it restarts."
        else:
            yield f"YuniKorn keeps the previous {key} of {path} in force until it restarts."


def _limits(path: str, old: QueueConfig, new: QueueConfig, version: Version) -> Iterator[str]:
    if old.max_applications != new.max_applications and version >= MAX_APPLICATIONS:
        if path == "root":
            yield "YuniKorn reads the maxapplications of root only when it starts."
        elif version < _RELOADS_MAX_APPLICATIONS:
            yield f"YuniKorn before 1.6 keeps the previous maxapplications of {path} until it restarts."
    for name, before, after in (("max", old.max, new.max), ("guaranteed", old.guaranteed, new.guaranteed)):
        if version < _CLEARS_RESOURCES and any(before.values()) and not any(after.values()):
            yield f"YuniKorn before 1.5 keeps the removed {name} resources of {path} until it restarts."


def _created_queues(path: str, previous: _Queue, queue: _Queue, version: Version, creates: bool) -> Iterator[str]:
    """A queue that a placement rule created is in no config, so a reload does not update it."""
    if queue.config.leaf or previous.config.leaf:
        return
    if _own_template(previous.config) != _own_template(queue.config):
        yield f"Queues that rules created under {path} keep its previous childtemplate until YuniKorn restarts."
    if creates and queue.template and not _own_template(queue.config):
        yield f"Any reload takes from {path} the childtemplate that it inherits, until YuniKorn restarts."
    sorts = {keys.value_of(keys.SORT_POLICY, side.properties, version) for side in (previous, queue)}
    if creates and version < _CREATED_QUEUES_INHERIT_NOTHING and not queue.template and len(sorts) > 1:
        yield f"Queues that rules created under {path} keep their {keys.SORT_POLICY} until YuniKorn restarts."
