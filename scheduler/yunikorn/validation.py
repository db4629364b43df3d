"""The configs that YuniKorn refuses, in its words where it has plain ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from scheduler.config.reading import Mend, Place
from scheduler.model.nodes import Resources
from scheduler.yunikorn.config import Limit, Partition, QueueConfig, Rule
from scheduler.yunikorn.resources import add, least, printed, within
from scheduler.yunikorn.rules import GROUP_NAME, INVALID_NAME, QUEUE_NAME, USER_NAME, pattern

_RULE_NAME = re.compile(r"[_a-zA-Z][a-zA-Z0-9_]*")


def validate(partitions: Sequence[Partition]) -> None:
    seen = set()
    for partition in partitions:
        place, root = partition.place, partition.root
        if partition.name.lower() in seen:
            place.fatal(f"duplicate partition name found with name {partition.name}.")
        seen.add(partition.name.lower())
        if root.name != "root":
            root.place["name"].fatal(
                "partition cannot be created without root queue.", _write(root.place["name"], "root")
            )
        if root.at and any(root.at["resources"][key].written for key in ("guaranteed", "max")):
            resources = root.at["resources"]
            resources.fatal("root queue must not have resource limits set.", Mend("Remove them.", resources.drop()))
        if partition.node_sort not in ("fair", "binpacking"):
            place["nodesortpolicy"]["type"].unknown_name("node sort policy", ("fair", "binpacking"), fatal=True)
        for _, queue in root.walk():
            _check_queue(queue)
        _check_resources(root, {})
        _check_inherited_limits(root, {})
        for number, rule in enumerate(partition.rules):
            for each in rule.chain:
                _check_rule(each)
            _check_fixed_path(root, rule, number)


def _write(place: Place, value: str) -> Mend:
    return Mend(f"Write `{value}`.", place.put(value))


def _check_queue(queue: QueueConfig) -> None:
    for key, acl in (("submitacl", queue.submit_acl), ("adminacl", queue.admin_acl)):
        if len(acl.split()) > 2 or acl.count(" ") > 1:
            cause = f"multiple spaces found in ACL: '{acl:.100}'. Write it as `user,user group,group`."
            queue.place[key].fatal(cause)
    named: set[tuple[str, str]] = set()
    for limit in queue.limits:
        for fault in (_name_fault(limit, named), _amount_fault(limit, queue)):
            if fault:
                limit.place.fatal(f"{fault}.")
    siblings = set()
    for child in queue.queues:
        if not QUEUE_NAME.fullmatch(child.name):
            child.place["name"].fatal(f"`{child.name:.80}`: {INVALID_NAME}.")
        if child.name.lower() in siblings:
            child.place["name"].fatal(f"duplicate child name found with name '{child.name:.80}'.")
        siblings.add(child.name.lower())
        if queue.max_applications and not 0 < child.max_applications <= queue.max_applications:
            place, most = child.place["maxapplications"], queue.max_applications
            cause = (
                f"{child.name:.80} needs `maxapplications` from 1 to {most}, as its parent {queue.name:.80} has {most}."
            )
            place.fatal(cause, Mend(f"Set it to {most}.", place.put(most)))


def _name_fault(limit: Limit, named: set[tuple[str, str]]) -> str:
    if not limit.users and not limit.groups:
        return f"empty user and group lists defined in limit '{limit.caption}'"
    for kind, names, plain in (("user", limit.users, USER_NAME), ("group", limit.groups, GROUP_NAME)):
        for name in names:
            if name != "*" and not plain.fullmatch(name):
                return f"invalid limit {kind} name '{name:.80}' in limit definition"
            if (kind, name) in named:
                return f"duplicated {kind} name '{name:.80}'"
            if (kind, "*") in named:
                return f"the limit of {kind} {name:.80} must come before that of `*`"
            named.add((kind, name))
    if {name for kind, name in named if kind == "group"} == {"*"}:
        return "a limit for the group `*` needs a limit for a named group before it"
    return ""


def _amount_fault(limit: Limit, queue: QueueConfig) -> str:
    if limit.resources and not any(limit.resources.values()):
        return f"MaxResources should be greater than zero in '{limit.caption}' limit"
    if not limit.max_applications and not limit.place["maxresources"].entries():
        return f"invalid resource combination for limit {limit.caption} all resource limits are null"
    if 0 < queue.max_applications < limit.max_applications:
        return f"limit '{limit.caption}' allows more applications than its queue's {queue.max_applications}"
    if not within(limit.resources, queue.max):
        return f"limit '{limit.caption}' allows {printed(limit.resources)}, above its queue's max {printed(queue.max)}"
    return ""


def _check_resources(queue: QueueConfig, above: Resources) -> Resources:
    """Return what it is guaranteed, or else what its children are."""
    place = queue.at["resources"] if queue.at else None
    most, children = least(queue.max, above), dict[str, int]()
    for child in queue.queues:
        add(children, _check_resources(child, most))
    own, summed = printed(queue.guaranteed), f"sum of guaranteed resources {printed(children)} of the children"
    for amounts, bound, fault in (
        (
            queue.guaranteed,
            queue.max,
            f"guaranteed resource {own} is larger than maximum resource {printed(queue.max)}",
        ),
        (
            queue.max,
            above,
            f"max resource of parent {printed(above)} is smaller than maximum resource {printed(queue.max)}",
        ),
        (children, queue.guaranteed, f"guaranteed resource of parent {own} is smaller than {summed}"),
        (children, most, f"max resource {printed(most)} is smaller than {summed}"),
    ):
        if place and not within(amounts, bound):
            place.fatal(f"{fault} for queue {queue.name}.")
    return queue.guaranteed if any(queue.guaranteed.values()) else children


def _check_inherited_limits(queue: QueueConfig, above: Mapping[tuple[str, str], Limit]) -> None:
    below = dict(above)
    for limit in queue.limits:
        for kind, name in [*(("user", each) for each in limit.users), *(("group", each) for each in limit.groups)]:
            own = above.get((kind, name))
            outer = own or above.get((kind, "*"))
            below[kind, name] = replace(limit, resources=least(limit.resources, own.resources)) if own else limit
            if not outer:
                continue
            who = f"{kind} {name} in queue {queue.name}"
            if not within(limit.resources, outer.resources):
                amounts = f"{printed(limit.resources)}, above the {printed(outer.resources)}"
                limit.place.fatal(f"the limit of {who} is {amounts} that an ancestor allows.")
            if outer.max_applications and not 0 < limit.max_applications <= outer.max_applications:
                most = outer.max_applications
                limit.place.fatal(f"the limit of {who} needs `maxapplications` from 1 to an ancestor's {most}.")
    for child in queue.queues:
        _check_inherited_limits(child, below)


def _check_rule(rule: Rule) -> None:
    if not _RULE_NAME.fullmatch(rule.name):
        rule.place["name"].fatal(f"invalid rule name {rule.name:.80}, a name must be a valid identifier.")
    if rule.filter_type.lower() not in ("", "allow", "deny"):
        rule.place["filter"]["type"].unknown_name("filter type", ("allow", "deny"), fatal=True)
    for key, names, plain in (("users", rule.users, USER_NAME), ("groups", rule.groups, GROUP_NAME)):
        if len(names) == 1 and not plain.fullmatch(names[0]) and not pattern(names[0]):
            rule.place["filter"][key].fatal(f"invalid rule filter: `{names[0]:.80}` is neither a name nor a regexp.")


def _check_fixed_path(root: QueueConfig, rule: Rule, number: int) -> None:
    """The part of its path that `fixed` rules spell out must be there, or be possible to create."""
    path, goes_on = "", False
    for each in rule.chain:
        if goes_on := each.name != "fixed":
            break
        if each.value.startswith("root") and path:
            each.place.fatal(f"illegal fully qualified 'fixed' rule with value {each.value:.80}.")
            return
        path = each.value if each.value.startswith("root") else f"{path or 'root'}.{each.value}"
    if path and (fault := _path_fault(root, path.lower().split("."), rule.create, goes_on)):
        rule.place.fatal(f"placement rule no. #{number} references {path:.200}, {fault}.")


def _path_fault(root: QueueConfig, names: list[str], create: bool, goes_on: bool) -> str:
    queue = QueueConfig(queues=(root,))
    for name in names:
        if queue.leaf:
            return f"which cannot be created because the last queue ({queue.name}) in the hierarchy is a leaf"
        found = next((child for child in queue.queues if child.name == name), None)
        if found is None:
            return "" if create else "which does not exist in lower case, and create is 'false'"
        queue = found
    if queue.parent == goes_on:
        return ""
    return "which must say `parent: true` to be a parent here" if goes_on else "which is not a leaf"
