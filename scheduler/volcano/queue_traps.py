"""Queues that Volcano's webhook refuses, or whose settings its plugins do not read."""

from collections.abc import Iterator, Mapping

from msgspec import structs

from scheduler.config.reading import Mend, Place, Reading, together
from scheduler.model.cluster import Queue
from scheduler.model.quantities import format_quantity
from scheduler.volcano.layout import listed_plugins
from scheduler.volcano.tiers import Plugin, VolcanoConfig


def report(reading: Reading, config: VolcanoConfig, queues: Mapping[str, Queue], specs: Mapping[str, Place]) -> None:
    """`specs` has those of the setup. The cluster has accepted the others already."""
    for name, spec in specs.items():
        _webhook(queues[name], spec)
    if _plugin(config, "proportion") and not _plugin(config, "capacity"):
        _deserved(reading, queues, specs)
    _node_groups(reading, config, queues)


def _deserved(reading: Reading, queues: Mapping[str, Queue], specs: Mapping[str, Place]) -> None:
    # The webhook can demand `deserved` of a queue with a guarantee, and Volcano writes root's itself.
    names = [name for name, each in queues.items() if each.deserved not in ({}, each.guarantee) and name != "root"]
    if not names:
        return
    cause = f"`proportion` shares by `weight`, and does not read the `deserved` of {', '.join(names):.200}."
    place, written = _listing(reading, "proportion")["name"], [name for name in names if name in specs]
    mend = Mend("Use `capacity` in its place.", place.put("capacity")) if reading.release.version >= (1, 9) else None
    place.report("deserved-ignored", "warning" if written else "note", cause, mend)
    for name in written:
        specs[name]["deserved"].record(None, cause)


def _webhook(queue: Queue, spec: Place) -> None:
    shortfalls = list(_shortfalls(queue, spec.reading.release.version))
    if not shortfalls:
        return
    field, resource, other = shortfalls[0]
    amount = format_quantity(resource, getattr(queue, other)[resource])
    cause = (
        f"The admission webhook of {spec.reading.who} refuses the queue {queue.name}: its `{field}` of {resource} "
        f"must be at least its `{other}`, {amount}."
    )
    # Raising one amount can leave the next one short.
    changes = []
    while shortfalls:
        short, resource, other = shortfalls[0]
        needed = getattr(queue, other)[resource]
        changes.append(spec[short][resource].put(format_quantity(resource, needed)))
        queue = structs.replace(queue, **{short: {**getattr(queue, short), resource: needed}})
        shortfalls = list(_shortfalls(queue, spec.reading.release.version))
    spec[field].report("queue-refused", "error", cause, Mend(f"Raise `{field}` to that.", together(*changes)))


def _shortfalls(queue: Queue, version: tuple[int, ...]) -> Iterator[tuple[str, str, str]]:
    """Each field and resource that is below what another field has."""
    if version < (1, 13):
        return
    by_resource = version >= (1, 14, 2)
    pairs = [("deserved", "guarantee"), ("capability", "deserved"), *[("capability", "guarantee")] * (not by_resource)]
    for field, other in pairs:
        upper, lower = getattr(queue, field), getattr(queue, other)
        for resource, amount in lower.items():
            # Earlier, a field that has any resource has 0 of the others. Later, only a capability may leave one out.
            counts = (field == "deserved" or resource in upper) if by_resource else bool(upper)
            if counts and upper.get(resource, 0) < amount:
                yield field, resource, other


def _node_groups(reading: Reading, config: VolcanoConfig, queues: Mapping[str, Queue]) -> None:
    plugin = _plugin(config, "nodegroup")
    if not plugin or "Predicate" not in plugin.flags or not plugin.arguments["strict"]:
        return

    def has_affinity(name: str) -> bool:
        seen = set()
        while name in queues and name not in seen and not queues[name].affinity and "Hierarchy" in plugin.flags:
            seen.add(name)
            name = queues[name].parent or "root"
        return name in queues and bool(queues[name].affinity)

    used = {group.queue for group in reading.cluster.groups}
    if shut_out := sorted(name for name in queues if name in used and not has_affinity(name)):
        place = _listing(reading, "nodegroup")
        cause = f"`nodegroup` refuses every node to a queue with no `affinity`: {', '.join(shut_out):.200}."
        mend = Mend("Give each an `affinity`.")
        if config.version >= (1, 13):
            mend = Mend("Let them use nodes that have no group.", place["arguments"]["strict"].put(False))
        place.report("queue-shut-out", "warning", cause, mend)


def _plugin(config: VolcanoConfig, name: str) -> Plugin | None:
    return next((plugin for tier in config.tiers for plugin in tier if plugin.name == name), None)


def _listing(reading: Reading, name: str) -> Place:
    return next(item for _, item in reversed(listed_plugins(reading.config)) if item["name"].text == name)
