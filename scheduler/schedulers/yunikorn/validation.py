"""The checks of `common/configs/configvalidator.go`, with YuniKorn's own messages where those are clear."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from scheduler.model.nodes import Resources
from scheduler.schedulers.yunikorn.config import Limit, PartitionConfig, PlacementRule, QueueConfig
from scheduler.schedulers.yunikorn.placement import GROUP_NAME, INVALID_NAME, QUEUE_NAME, USER_NAME, compile_filter
from scheduler.schedulers.yunikorn.resources import add, component_min, fits_in, format_map

_RULE_NAME = re.compile(r"[_a-zA-Z][a-zA-Z0-9_]*")


def validate(partitions: Sequence[PartitionConfig]) -> None:
    seen = set()
    for partition in partitions:
        cursor, root = partition.cursor, partition.root
        if partition.name.lower() in seen:
            cursor.fatal(f"duplicate partition name found with name {partition.name}.")
        seen.add(partition.name.lower())
        if root.name != "root":
            name = root.cursor["name"]
            name.fatal("partition cannot be created without root queue.", name.cure_put("root"))
        if root.at and any(root.at["resources"][key].written for key in ("guaranteed", "max")):
            resources = root.at["resources"]
            resources.fatal("root queue must not have resource limits set.", resources.cure_drop("Remove them."))
        if partition.node_sort not in ("fair", "binpacking"):
            cursor["nodesortpolicy"]["type"].unknown_name("node sort policy", ("fair", "binpacking"), fatal=True)
        for _, queue in root.walk():
            _check_queue(queue)
        _check_resources(root, {})
        _check_inherited_limits(root, {})
        for number, rule in enumerate(partition.rules):
            for link in rule.chain:
                _check_rule(link)
            _check_fixed_path(root, rule, number)


def _check_queue(queue: QueueConfig) -> None:
    for key, acl in (("submitacl", queue.submit_acl), ("adminacl", queue.admin_acl)):
        if len(acl.split()) > 2 or acl.count(" ") > 1:
            cause = f"multiple spaces found in ACL: '{acl:.100}'. Write it as `user,user group,group`."
            queue.cursor[key].fatal(cause)
    named: set[tuple[str, str]] = set()
    for limit in queue.limits:
        for error in (_limit_name_error(limit, named), _limit_amount_error(limit, queue)):
            if error:
                limit.cursor.fatal(f"{error}.")
    siblings = set()
    for child in queue.queues:
        if not QUEUE_NAME.fullmatch(child.name):
            child.cursor["name"].fatal(f"`{child.name:.80}`: {INVALID_NAME}.")
        if child.name.lower() in siblings:
            child.cursor["name"].fatal(f"duplicate child name found with name '{child.name:.80}'.")
        siblings.add(child.name.lower())
        if queue.max_applications and not 0 < child.max_applications <= queue.max_applications:
            cursor, most = child.cursor["maxapplications"], queue.max_applications
            cause = (
                f"{child.name:.80} needs `maxapplications` from 1 to {most}, as its parent {queue.name:.80} has {most}."
            )
            cursor.fatal(cause, cursor.cure_put(most, f"Set it to {most}."))


def _limit_name_error(limit: Limit, named: set[tuple[str, str]]) -> str:
    if not limit.users and not limit.groups:
        return f"empty user and group lists defined in limit '{limit.caption}'"
    for kind, names, pattern in (("user", limit.users, USER_NAME), ("group", limit.groups, GROUP_NAME)):
        for name in names:
            if name != "*" and not pattern.fullmatch(name):
                return f"invalid limit {kind} name '{name:.80}' in limit definition"
            if (kind, name) in named:
                return f"duplicated {kind} name '{name:.80}'"
            if (kind, "*") in named:
                return f"the limit of {kind} {name:.80} must come before that of `*`"
            named.add((kind, name))
    if {name for kind, name in named if kind == "group"} == {"*"}:
        return "a limit for the group `*` needs a limit for a named group before it"
    return ""


def _limit_amount_error(limit: Limit, queue: QueueConfig) -> str:
    if limit.resources and not any(limit.resources.values()):
        return f"MaxResources should be greater than zero in '{limit.caption}' limit"
    if not limit.max_applications and not limit.cursor["maxresources"].entries():
        return f"invalid resource combination for limit {limit.caption} all resource limits are null"
    if 0 < queue.max_applications < limit.max_applications:
        return f"limit '{limit.caption}' allows more applications than its queue's {queue.max_applications}"
    if not fits_in(limit.resources, queue.max):
        allowed = format_map(limit.resources)
        return f"limit '{limit.caption}' allows {allowed}, above its queue's max {format_map(queue.max)}"
    return ""


def _check_resources(queue: QueueConfig, above: Resources) -> Resources:
    """Check a subtree's guarantees and maximums. Return the queue's guarantee, or else the sum of its children's."""
    most, children = component_min(queue.max, above), dict[str, int]()
    for child in queue.queues:
        add(children, _check_resources(child, most))
    own, limit = format_map(queue.guaranteed), f"maximum resource {format_map(queue.max)}"
    summed = f"sum of guaranteed resources {format_map(children)} of the children"
    for amounts, bound, error in (
        (queue.guaranteed, queue.max, f"guaranteed resource {own} is larger than {limit}"),
        (queue.max, above, f"max resource of parent {format_map(above)} is smaller than {limit}"),
        (children, queue.guaranteed, f"guaranteed resource of parent {own} is smaller than {summed}"),
        (children, most, f"max resource {format_map(most)} is smaller than {summed}"),
    ):
        if queue.at and not fits_in(amounts, bound):
            queue.at["resources"].fatal(f"{error} for queue {queue.name}.")
    return queue.guaranteed if any(queue.guaranteed.values()) else children


def _check_inherited_limits(queue: QueueConfig, above: Mapping[tuple[str, str], Limit]) -> None:
    below = dict(above)
    for limit in queue.limits:
        for kind, name in [*(("user", user) for user in limit.users), *(("group", group) for group in limit.groups)]:
            own = above.get((kind, name))
            outer = own or above.get((kind, "*"))
            resources = component_min(limit.resources, own.resources if own else {})
            below[kind, name] = replace(limit, resources=resources)
            if not outer:
                continue
            subject = f"{kind} {name} in queue {queue.name}"
            if not fits_in(limit.resources, outer.resources):
                amounts = f"{format_map(limit.resources)}, above the {format_map(outer.resources)}"
                limit.cursor.fatal(f"the limit of {subject} is {amounts} that an ancestor allows.")
            if outer.max_applications and not 0 < limit.max_applications <= outer.max_applications:
                most = outer.max_applications
                limit.cursor.fatal(f"the limit of {subject} needs `maxapplications` from 1 to an ancestor's {most}.")
    for child in queue.queues:
        _check_inherited_limits(child, below)


def _check_rule(rule: PlacementRule) -> None:
    if not _RULE_NAME.fullmatch(rule.name):
        rule.cursor["name"].fatal(f"invalid rule name {rule.name:.80}, a name must be a valid identifier.")
    if rule.filter_type.lower() not in ("", "allow", "deny"):
        rule.cursor["filter"]["type"].unknown_name("filter type", ("allow", "deny"), fatal=True)
    for key, names, pattern in (("users", rule.users, USER_NAME), ("groups", rule.groups, GROUP_NAME)):
        if len(names) == 1 and not pattern.fullmatch(names[0]) and not compile_filter(names[0]):
            rule.cursor["filter"][key].fatal(f"invalid rule filter: `{names[0]:.80}` is neither a name nor a regexp.")


def _check_fixed_path(root: QueueConfig, rule: PlacementRule, number: int) -> None:
    """Check that the part of a rule's path that `fixed` rules give exists, or can be created."""
    path, is_prefix = "", False
    for link in rule.chain:
        if is_prefix := link.name != "fixed":
            break
        if link.value.startswith("root") and path:
            link.cursor.fatal(f"illegal fully qualified 'fixed' rule with value {link.value:.80}.")
            return
        path = link.value if link.value.startswith("root") else f"{path or 'root'}.{link.value}"
    if path and (error := _path_error(root, path.lower().split("."), rule.create, is_prefix)):
        rule.cursor.fatal(f"placement rule no. #{number} references {path:.200}, {error}.")


def _path_error(root: QueueConfig, names: list[str], create: bool, is_prefix: bool) -> str:
    queue = QueueConfig(queues=(root,))
    for name in names:
        if queue.leaf:
            return f"which cannot be created because the last queue ({queue.name}) in the hierarchy is a leaf"
        found = next((child for child in queue.queues if child.name == name), None)
        if found is None:
            return "" if create else "which does not exist in lower case, and create is 'false'"
        queue = found
    if queue.parent == is_prefix:
        return ""
    return "which must say `parent: true` to be a parent here" if is_prefix else "which is not a leaf"
