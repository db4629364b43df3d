"""What YuniKorn accepts in a config, and then does not do as its author meant."""

from scheduler.config.reading import Mend, Place, closest
from scheduler.config.resolved import Version
from scheduler.config.versions import format_version
from scheduler.model.quantities import is_accelerator
from scheduler.yunikorn import metadata
from scheduler.yunikorn import properties as keys
from scheduler.yunikorn.config import DEFAULT_WEIGHTS, MAX_APPLICATIONS, USER_LIMITS, Partition, QueueConfig, Rule
from scheduler.yunikorn.resources import INERT_CPU, their_name
from scheduler.yunikorn.rules import RULE_NAMES, rule_fault
from scheduler.yunikorn.tuning import set_weights

_SURELY_NOT_BYTES = 2**20


def check(partition: Partition) -> None:
    _check_weights(partition)
    _check_rules(partition)
    _check_access(partition, partition.root, "root")
    creates = any(rule.create for rule in partition.rules)
    homes = {_home(rule) for rule in partition.rules if rule.create}
    for path, queue in partition.root.walk():
        _check_limits(queue, path)
        for each in (queue, queue.template):
            if each and each.at:
                _check_settings(each)
        if queue.at and (path.lower() in homes or (creates and queue.parent and not queue.queues)):
            _check_created(queue, path)
    if partition.place["preemption"]["enabled"].value is True and not any(
        each and each.guaranteed for _, queue in partition.root.walk() for each in (queue, queue.template)
    ):
        cause = "Preemption is on, but no queue has a guarantee, and a queue preempts only to reach one."
        mend = Mend("Give `resources.guaranteed` to the queues that should be able to take room back.")
        partition.place["preemption"]["enabled"].report("value-ignored", "note", cause, mend)


def _upgrade(version: Version) -> Mend:
    return Mend(f"Upgrade to {format_version(version)} or later.")


def _check_amounts(place: Place) -> None:
    _check_cpu(place, "value-ignored")
    memory = place["memory"]
    if (
        memory.text.isascii()
        and memory.text.isdigit()
        and len(memory.text) < 9
        and 0 < int(memory.text) < _SURELY_NOT_BYTES
    ):
        mend = Mend(f"Write {memory.text}Mi, if that is what was meant.", memory.put(f"{memory.text}Mi"))
        memory.report("memory-in-bytes", "warning", f"`memory: {memory.text}` is {memory.text} bytes.", mend)


def _check_cpu(place: Place, code: str) -> None:
    cpu = place["cpu"]
    if cpu.written:
        cause = "YuniKorn calls CPU `vcore`. It accepts `cpu`, which matches nothing."
        mend = Mend("Remove it.", cpu.drop()) if place["vcore"].written else Mend("Write `vcore`.", cpu.rename("vcore"))
        cpu.report(code, "warning", cause, mend)
        cpu.record(None, cause)


def _check_weights(partition: Partition) -> None:
    place, reading = partition.place["nodesortpolicy"]["resourceweights"], partition.place.reading
    _check_cpu(place, "weight-ignored")
    lost = [name for name in DEFAULT_WEIGHTS if partition.weights and name not in partition.weights]
    if lost := [name for name in lost if name != "cpu" or INERT_CPU not in partition.weights]:
        names = " and ".join(map(their_name, lost))
        cause = f"Naming any resource weight replaces both defaults, so the node sort ignores {names}."
        place.report(
            "weight-dropped", "note", cause, Mend(f"Give {names} 1.", set_weights(partition, dict.fromkeys(lost, 1)))
        )
    if partition.node_sort != "binpacking":
        return
    templates = {pod.template for pod in reading.cluster.pods if pod.template.scheduler == metadata.SCHEDULER}
    asked = {name for each in templates for name in each.requests}
    if unpacked := sorted(name for name in asked if is_accelerator(name) and not partition.weights.get(name)):
        names = ", ".join(unpacked)
        cause = f"Pods ask for {names}, but bin packing sorts nodes without it, so devices are left scattered."
        place.report(
            "gpu-not-packed",
            "warning",
            cause,
            Mend(f"Give {names} a weight.", set_weights(partition, dict.fromkeys(unpacked, 10))),
        )


def _check_settings(queue: QueueConfig) -> None:
    place, reading = queue.place, queue.place.reading
    for key in ("guaranteed", "max"):
        _check_amounts(place["resources"][key])
    if queue.max and not any(queue.max.values()):
        cause = "A max with nothing above zero is no max at all. Zero forbids a resource only beside a positive entry."
        at = place["resources"]["max"]
        at.report("value-ignored", "warning", cause, Mend("Add a limit that is never reached.", at["pods"].put("1M")))
    if queue.max_applications and reading.release.version < MAX_APPLICATIONS:
        cause = f"{reading.who} does not enforce `maxapplications`."
        place["maxapplications"].report("value-ignored", "warning", cause, _upgrade(MAX_APPLICATIONS))
    entries = place["properties"].entries()
    for key, at in entries.items():
        known = keys.PROPERTIES.get(key)
        if known is None:
            at.unknown_key(keys.PROPERTIES, entries)
        elif reading.release.version < known.since:
            cause = f"{reading.who} does not act on `{key}`, which works from {format_version(known.since)}."
            at.report("unknown-key", "warning", cause, _upgrade(known.since))
            at.record(None, cause)
        elif known.parse(at.text) is None:
            cause = f"`{key}` is {at.shown}, which YuniKorn cannot read. It uses {known.default or 'none'} instead."
            near = closest(at.text, known.choices)
            mend = Mend(f"Write `{near}`.", at.put(near)) if near else Mend(f"Write it as {known.default or '30s'} is.")
            at.report("value-ignored", "warning", cause, mend)
            at.record(known.default, cause)


def _check_limits(queue: QueueConfig, path: str) -> None:
    for limit in queue.limits:
        _check_amounts(limit.place["maxresources"])
        reading = limit.place.reading
        if reading.release.version < USER_LIMITS:
            cause = f"{reading.who} does not enforce user and group limits."
            limit.place.report("value-ignored", "warning", cause, _upgrade(USER_LIMITS))
        elif path != path.lower():
            cause = f"This limit never applies: it is filed under {path}, and looked up under {path.lower()}."
            name = queue.place["name"]
            change = name.put(queue.name.lower()) if queue.name != queue.name.lower() else None
            limit.place.report("value-ignored", "warning", cause, Mend("Write the queue names in lower case.", change))


def _home(rule: Rule) -> str:
    """The queue under which the rule creates queues, if the config alone tells."""
    if rule.parent is None:
        return "root" if rule.name.lower() in ("tag", "user") else ""
    fixed = rule.parent.name.lower() == "fixed" and not rule.parent.parent
    return f"root.{rule.parent.value.lower().removeprefix('root.')}" if fixed else ""


def _check_created(queue: QueueConfig, path: str) -> None:
    copied = queue.template.properties if queue.template else {}
    for key, value in keys.handed_down(queue.properties).items():
        if key in keys.PROPERTIES and key not in copied:
            cause = (
                f"The queues that rules create under {path} do not inherit `{key}`: they get only a `childtemplate`."
            )
            mend = Mend("Set it in the template too.", queue.place["childtemplate"]["properties"][key].put(value))
            queue.place["properties"][key].report("value-ignored", "warning", cause, mend)


def _check_access(partition: Partition, queue: QueueConfig, path: str) -> None:
    if queue.submit_acl.strip() or queue.admin_acl.strip():
        return
    for child in queue.queues:
        _check_access(partition, child, f"{path}.{child.name}")
    if not queue.queues and queue.at:
        cause = f"No ACL on the way to {path} grants anything, so nobody may submit to it."
        queue.at.report("no-access", "warning", cause, Mend("Let everyone submit.", queue.at["submitacl"].put("*")))


def _check_rules(partition: Partition) -> None:
    catch_all = None
    for number, rule in enumerate(partition.rules):
        if catch_all:
            cause = (
                f"This rule is reached only where an ACL refuses: the `{catch_all.name}` rule before it always matches."
            )
            order = [each for each in range(len(partition.rules)) if each != number]
            order.insert(partition.rules.index(catch_all), number)
            move = Mend(f"Put it before the `{catch_all.name}` rule.", partition.place["placementrules"].reorder(order))
            rule.place.report("value-ignored", "note", cause, move)
        if fault := rule_fault(rule):
            name = next((each.place["name"] for each in rule.chain if each.name.lower() not in RULE_NAMES), None)
            near = closest(name.text, RULE_NAMES) if name else ""
            cause = f"This passes validation, but {fault}. A reload fails, and a restart rejects every application."
            mend = Mend(f"Write `{near}`.", name.put(near)) if name and near else Mend("Remove it.", rule.place.drop())
            rule.place.report("rule-broken", "error", cause, mend)
        for each in rule.chain:
            if each.filter_type != "deny" and each.filter_type.lower() == "deny":
                at = each.place["filter"]["type"]
                cause = (
                    f"Only `deny` in lower case denies. `{each.filter_type}` allows those that it lists, and no others."
                )
                at.report("value-ignored", "warning", cause, Mend("Write `deny`.", at.put("deny")))
        catch_all = catch_all or (rule if all(map(_always_matches, rule.chain)) else None)


def _always_matches(rule: Rule) -> bool:
    kind = rule.name.lower()
    yields = kind == "fixed" or (rule.create and (kind == "user" or (kind, rule.value.lower()) == ("tag", "namespace")))
    return yields and not (rule.users or rule.groups or rule.filter_type == "deny")
