"""Queues that Volcano's webhook refuses, or whose settings its plugins do not read."""

from collections.abc import Mapping

from msgspec import structs

from scheduler.config.reader import ConfigCure, ConfigCursor, ConfigReader, combine
from scheduler.model.cluster import Queue
from scheduler.model.quantities import format_quantity
from scheduler.schedulers.volcano.plugins.fields import plugin_cursors
from scheduler.schedulers.volcano.resolved import VolcanoConfig


def lint_queues(
    reader: ConfigReader, config: VolcanoConfig, queues: Mapping[str, Queue], specs: Mapping[str, ConfigCursor]
) -> None:
    """`specs` holds the queues that the setup writes. The cluster has already accepted the others."""
    for name, spec in specs.items():
        _webhook(queues[name], spec)
    if config.plugin("proportion") and not config.plugin("capacity"):
        _deserved(reader, queues, specs)
    _node_groups(reader, config, queues)


def _deserved(reader: ConfigReader, queues: Mapping[str, Queue], specs: Mapping[str, ConfigCursor]) -> None:
    # The webhook can demand `deserved` of a queue with a guarantee, and Volcano writes root's itself.
    names = [name for name, queue in queues.items() if queue.deserved not in ({}, queue.guarantee) and name != "root"]
    if not names:
        return
    cause = f"`proportion` shares by `weight`, and does not read the `deserved` of {', '.join(names):.200}."
    cursor = plugin_cursors(reader.config, "proportion")[-1]["name"]
    written = [name for name in names if name in specs]
    cure = cursor.cure_put("capacity", "Use `capacity` in its place.") if reader.release.version >= (1, 9) else None
    cursor.report("deserved-ignored", "warning" if written else "note", cause, cure)
    for name in written:
        specs[name]["deserved"].record(None, cause)


def _webhook(queue: Queue, spec: ConfigCursor) -> None:
    version = spec.reader.release.version
    if not (first := _shortfall(queue, version)):
        return
    field, resource, other = first
    amount = format_quantity(resource, getattr(queue, other)[resource])
    cause = (
        f"The admission webhook of {spec.reader.full_title} refuses the queue {queue.name}: its `{field}` of "
        f"{resource} must be at least its `{other}`, {amount}."
    )
    # Raising one amount can leave the next one short.
    changes = []
    while shortfall := _shortfall(queue, version):
        short, resource, other = shortfall
        needed = getattr(queue, other)[resource]
        changes.append(spec[short][resource].put(format_quantity(resource, needed)))
        queue = structs.replace(queue, **{short: {**getattr(queue, short), resource: needed}})
    spec[field].report("queue-refused", "error", cause, ConfigCure(f"Raise `{field}` to that.", combine(*changes)))


def _shortfall(queue: Queue, version: tuple[int, ...]) -> tuple[str, str, str] | None:
    """The first field and resource that is below another field, and that other. Mirrors `validate_queue.go`."""
    if version < (1, 13):
        return None
    by_resource = version >= (1, 14, 2)
    pairs = [("deserved", "guarantee"), ("capability", "deserved"), *[("capability", "guarantee")] * (not by_resource)]
    for field, other in pairs:
        upper, lower = getattr(queue, field), getattr(queue, other)
        for resource, amount in lower.items():
            # Before 1.14.2, a field that lists any resource has 0 of the others. Since, only `capability` may omit one.
            counts = (field == "deserved" or resource in upper) if by_resource else bool(upper)
            if counts and upper.get(resource, 0) < amount:
                return field, resource, other
    return None


def _node_groups(reader: ConfigReader, config: VolcanoConfig, queues: Mapping[str, Queue]) -> None:
    plugin = config.plugin("nodegroup")
    if not plugin or "Predicate" not in plugin.flags or not plugin.arguments["strict"]:
        return

    def has_affinity(name: str) -> bool:
        seen = set()
        while name in queues and name not in seen and not queues[name].affinity and "Hierarchy" in plugin.flags:
            seen.add(name)
            name = queues[name].parent or "root"
        return name in queues and bool(queues[name].affinity)

    used = {group.queue for group in reader.cluster.groups}
    if shut_out := sorted(name for name in queues if name in used and not has_affinity(name)):
        cursor = plugin_cursors(reader.config, "nodegroup")[-1]
        cause = f"`nodegroup` refuses every node to a queue with no `affinity`: {', '.join(shut_out):.200}."
        cure = ConfigCure("Give each an `affinity`.")
        if config.version >= (1, 13):
            cure = ConfigCure("Let them use nodes that have no group.", cursor["arguments"]["strict"].put(False))
        cursor.warn("queue-shut-out", cause, cure)
