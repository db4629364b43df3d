"""Lint for YuniKorn configs that load, but do not do what they appear to."""

import re
from collections.abc import Sequence

from scheduler.config.reader import ConfigCure, ConfigCursor, closest_match
from scheduler.config.setup import Document
from scheduler.config.versions import format_version
from scheduler.model.quantities import is_accelerator
from scheduler.schedulers.yunikorn import metadata
from scheduler.schedulers.yunikorn import properties as keys
from scheduler.schedulers.yunikorn.config import DEFAULT_WEIGHTS, PartitionConfig, PlacementRule, QueueConfig
from scheduler.schedulers.yunikorn.controls import set_weights
from scheduler.schedulers.yunikorn.parser import installed_yunikorns
from scheduler.schedulers.yunikorn.placement import RULE_NAMES, rule_error
from scheduler.schedulers.yunikorn.queue_tree import queue_properties
from scheduler.schedulers.yunikorn.queues import Queue
from scheduler.schedulers.yunikorn.resources import INERT_CPU, yunikorn_name
from scheduler.schedulers.yunikorn.versions import MAX_APPLICATIONS, USER_LIMITS

_SURELY_NOT_BYTES = 2**20


def check(partition: PartitionConfig) -> None:
    _check_weights(partition)
    _check_rules(partition)
    _check_access(partition.root, "root")
    creates = any(rule.create for rule in partition.rules)
    parents = {_creation_parent(rule) for rule in partition.rules if rule.create}
    for path, queue in partition.root.walk():
        _check_limits(queue, path)
        for config in (queue, queue.template):
            if config and config.at:
                _check_settings(config)
        if queue.at and (path.lower() in parents or (creates and queue.parent and not queue.queues)):
            _check_created(queue, path)
    enabled = partition.cursor["preemption"]["enabled"]
    configs = (config for _, queue in partition.root.walk() for config in (queue, queue.template) if config)
    if enabled.value is True and not any(config.guaranteed for config in configs):
        cause = "Preemption is on, but no queue has a guarantee, and a queue preempts only to reach one."
        cure = ConfigCure("Give `resources.guaranteed` to the queues that should be able to take room back.")
        enabled.note("value-ignored", cause, cure)
    _check_removed_properties(partition)


def _upgrade(version: Sequence[int]) -> ConfigCure:
    return ConfigCure(f"Upgrade to {format_version(version)} or later.")


def _check_amounts(cursor: ConfigCursor) -> None:
    _check_cpu(cursor, "value-ignored")
    memory = cursor["memory"]
    if re.fullmatch("[0-9]{1,8}", memory.text) and 0 < int(memory.text) < _SURELY_NOT_BYTES:
        cure = memory.cure_put(f"{memory.text}Mi", f"Write {memory.text}Mi, if that is what was meant.")
        memory.warn("memory-in-bytes", f"`memory: {memory.text}` is {memory.text} bytes.", cure)


def _check_cpu(cursor: ConfigCursor, code: str) -> None:
    cpu = cursor["cpu"]
    if cpu.written:
        cause = "YuniKorn calls CPU `vcore`. It accepts `cpu`, which matches nothing."
        cure = cpu.cure_drop() if cursor["vcore"].written else ConfigCure("Write `vcore`.", cpu.rename("vcore"))
        cpu.report_ignored(code, cause, cure)


def _check_weights(partition: PartitionConfig) -> None:
    cursor, reader = partition.cursor["nodesortpolicy"]["resourceweights"], partition.cursor.reader
    _check_cpu(cursor, "weight-ignored")
    lost = [name for name in DEFAULT_WEIGHTS if partition.weights and name not in partition.weights]
    if lost := [name for name in lost if name != "cpu" or INERT_CPU not in partition.weights]:
        names = " and ".join(map(yunikorn_name, lost))
        cause = f"Naming any resource weight replaces both defaults, so the node sort ignores {names}."
        cure = ConfigCure(f"Give {names} 1.", set_weights(partition, dict.fromkeys(lost, 1)))
        cursor.note("weight-dropped", cause, cure)
    if partition.node_sort != "binpacking":
        return
    templates = {pod.template for pod in reader.cluster.pods if pod.template.scheduler == metadata.SCHEDULER}
    asked = {name for template in templates for name in template.requests}
    if unpacked := sorted(name for name in asked if is_accelerator(name) and not partition.weights.get(name)):
        names = ", ".join(unpacked)
        cause = f"Pods ask for {names}, but bin packing sorts nodes without it, so devices are left scattered."
        cure = ConfigCure(f"Give {names} a weight.", set_weights(partition, dict.fromkeys(unpacked, 10)))
        cursor.warn("gpu-not-packed", cause, cure)


def _check_settings(queue: QueueConfig) -> None:
    cursor, reader = queue.cursor, queue.cursor.reader
    for key in ("guaranteed", "max"):
        _check_amounts(cursor["resources"][key])
    if queue.max and not any(queue.max.values()):
        cause = "A max with nothing above zero is no max at all. Zero forbids a resource only beside a positive entry."
        at = cursor["resources"]["max"]
        at.warn("value-ignored", cause, at["pods"].cure_put("1M", "Add a limit that is never reached."))
    if queue.max_applications and reader.release.version < MAX_APPLICATIONS:
        cause = f"{reader.full_title} does not enforce `maxapplications`."
        cursor["maxapplications"].warn("value-ignored", cause, _upgrade(MAX_APPLICATIONS))
    entries = cursor["properties"].entries()
    for key, at in entries.items():
        known = keys.PROPERTIES.get(key)
        if known is None:
            at.unknown_key(keys.PROPERTIES, entries)
        elif reader.release.version < known.since:
            cause = f"{reader.full_title} does not act on `{key}`, which works from {format_version(known.since)}."
            at.report_ignored("unknown-key", cause, _upgrade(known.since))
        elif known.parse(at.text) is None:
            cause = f"`{key}` is {at.shown}, which YuniKorn cannot read. It uses {known.default or 'none'} instead."
            near = closest_match(at.text, known.choices)
            cure = at.cure_put(near) if near else ConfigCure(f"Write a value such as {known.default or '30s'}.")
            at.report_ignored("value-ignored", cause, cure, used=known.default)


def _check_limits(queue: QueueConfig, path: str) -> None:
    for limit in queue.limits:
        _check_amounts(limit.cursor["maxresources"])
        reader = limit.cursor.reader
        if reader.release.version < USER_LIMITS:
            cause = f"{reader.full_title} does not enforce user and group limits."
            limit.cursor.warn("value-ignored", cause, _upgrade(USER_LIMITS))
        elif path != path.lower():
            cause = f"This limit never applies: it is filed under {path}, and looked up under {path.lower()}."
            name = queue.cursor["name"]
            change = name.put(queue.name.lower()) if queue.name != queue.name.lower() else None
            limit.cursor.warn("value-ignored", cause, ConfigCure("Write the queue names in lower case.", change))


def _creation_parent(rule: PlacementRule) -> str:
    """Return the queue under which the rule creates queues, or "" if that depends on the pod."""
    if rule.parent is None:
        return "root" if rule.name.lower() in ("tag", "user") else ""
    fixed = rule.parent.name.lower() == "fixed" and not rule.parent.parent
    return f"root.{rule.parent.value.lower().removeprefix('root.')}" if fixed else ""


def _check_created(queue: QueueConfig, path: str) -> None:
    copied = queue.template.properties if queue.template else {}
    for key, value in keys.inheritable(queue.properties).items():
        if key not in keys.PROPERTIES or key in copied:
            continue
        cause = f"The queues that rules create under {path} do not inherit `{key}`: they get only a `childtemplate`."
        cure = queue.cursor["childtemplate"]["properties"][key].cure_put(value, "Set it in the template too.")
        queue.cursor["properties"][key].warn("value-ignored", cause, cure)


def _check_access(queue: QueueConfig, path: str) -> None:
    if queue.submit_acl.strip() or queue.admin_acl.strip():
        return
    for child in queue.queues:
        _check_access(child, f"{path}.{child.name}")
    if not queue.queues and queue.at:
        cause = f"No ACL on the way to {path} grants anything, so nobody may submit to it."
        queue.at.warn("no-access", cause, queue.at["submitacl"].cure_put("*", "Let everyone submit."))


def _check_rules(partition: PartitionConfig) -> None:
    catch_all = None
    for number, rule in enumerate(partition.rules):
        if catch_all:
            cause = (
                f"This rule is reached only where an ACL refuses: the `{catch_all.name}` rule before it always matches."
            )
            order = [index for index in range(len(partition.rules)) if index != number]
            order.insert(partition.rules.index(catch_all), number)
            move = partition.cursor["placementrules"].reorder(order)
            rule.cursor.note("value-ignored", cause, ConfigCure(f"Put it before the `{catch_all.name}` rule.", move))
        if error := rule_error(rule):
            name = next((link.cursor["name"] for link in rule.chain if link.name.lower() not in RULE_NAMES), None)
            near = closest_match(name.text, RULE_NAMES) if name else ""
            cause = f"This passes validation, but {error}. A reload fails, and a restart rejects every application."
            cure = name.cure_put(near) if name and near else rule.cursor.cure_drop()
            rule.cursor.report("rule-broken", "error", cause, cure)
        for link in rule.chain:
            if link.filter_type != "deny" and link.filter_type.lower() == "deny":
                at = link.cursor["filter"]["type"]
                cause = (
                    f"Only `deny` in lower case denies. `{link.filter_type}` allows those that it lists, and no others."
                )
                at.warn("value-ignored", cause, at.cure_put("deny"))
        catch_all = catch_all or (rule if all(map(_always_matches, rule.chain)) else None)


def _always_matches(rule: PlacementRule) -> bool:
    kind = rule.name.lower()
    yields = kind == "fixed" or (rule.create and (kind == "user" or (kind, rule.value.lower()) == ("tag", "namespace")))
    return yields and not (rule.users or rule.groups or rule.filter_type == "deny")


def _check_removed_properties(partition: PartitionConfig) -> None:
    """A running YuniKorn keeps a property that the new config removes, until it restarts."""
    reader = partition.cursor.reader
    text = next((program.config for program in installed_yunikorns(reader) if program.config), "")
    version, running = reader.release.version, queue_properties(Document("queues.yaml", text))
    for queue in Queue(partition.root, None, version).walk() if running else ():
        at, before = queue.config.at, running.get(queue.path, {})
        configured = {key for ancestor in queue.lineage for key in ancestor.config.properties}
        for key in (key for key in keys.PROPERTIES if key in before and key not in configured):
            default = keys.PROPERTIES[key].default
            if at and default and keys.value_of(key, before, version) != keys.value_of(key, {}, version):
                cause = (
                    f"The cluster's config gives {queue.path} `{key}: {before[key]:.40}`. Deleting a property does "
                    "not undo it: it holds until the scheduler restarts."
                )
                cure = at["properties"][key].cure_put(default, f"Set it to its default, {default}.")
                at.warn("property-lingers", cause, cure)
