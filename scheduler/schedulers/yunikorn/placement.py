"""Placement rules and ACLs, which choose an application's queue (`scheduler/placement/`, `common/security/acl.go`)."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import re2

from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod
from scheduler.schedulers.yunikorn.config import PlacementRule, QueueConfig
from scheduler.schedulers.yunikorn.metadata import Namespace, User, namespaces, requested_queue
from scheduler.schedulers.yunikorn.queues import Queue

RULE_NAMES = ("provided", "user", "fixed", "tag")
QUEUE_NAME = re.compile(r"[a-zA-Z0-9_:#/@-]{1,64}")
USER_NAME = re.compile(r"[_a-zA-Z][a-zA-Z0-9:#/_.@-]*[$]?")
GROUP_NAME = re.compile(r"[_a-zA-Z][a-zA-Z0-9:_.-]*")
_PATTERN_SIGN = re.compile(r"[\^$*+?()\[{}|]")
NO_RULE = "application rejected: no placement rule matched"
INVALID_NAME = (
    "invalid queue name, max 64 characters consisting of alphanumeric characters and '-', '_', '#', '@', '/', ':' "
    "allowed"
)
RECOVERY = "@recovery@"
_PLAIN_NAMESPACE = Namespace()
_LEAF, _PARENT = QueueConfig(), QueueConfig(parent=True)
_ACL_USER = re.compile(r"[_a-zA-Z][a-zA-Z0-9_.@-]*[$]?")
_ACL_GROUP = re.compile(r"[_a-zA-Z][a-zA-Z0-9_-]*")


class RejectedError(Exception):
    """YuniKorn refuses an application, and fails its pods."""


class Submission(NamedTuple):
    user: User
    queue: str
    namespace: str
    annotated: Namespace
    bound: bool
    """Whether its first pod is on a node already."""


class PlacementManager:
    """Places applications in one queue tree. Like submissions share an outcome until a queue is created."""

    def __init__(self, root: Queue, rules: Sequence[PlacementRule], cluster: Cluster) -> None:
        self._root, self._namespaces = root, namespaces(cluster)
        self._rules = rules or [PlacementRule(name="provided")]
        self._broken = any(rule_error(rule) for rule in rules)
        self._found: dict[tuple[User, str, str, bool], Queue] = {}
        self._queues = root.descendants
        self.limit_changes = 0
        """How often a namespace's annotations have changed a queue that existed already."""

    def place(self, pod: Pod, user: User, *, bound: bool) -> Queue:
        """`PlaceApplication`: return the leaf queue of the application that this pod begins, creating it if need be."""
        namespace, asked = pod.template.namespace, requested_queue(pod)
        annotated, key = self._namespaces.get(namespace, _PLAIN_NAMESPACE), (user, asked, namespace, bound)
        if self._queues != self._root.descendants:
            self._queues, self._found = self._root.descendants, {}
        if (queue := self._found.get(key)) is None:
            queue = self._found[key] = self._find(Submission(user, asked, namespace, annotated, bound))
        if annotated is not _PLAIN_NAMESPACE and not queue.managed and queue.name != RECOVERY:
            before = queue.max, queue.guaranteed, queue.max_applications
            _apply_namespace(queue, annotated)
            is_new = self._queues != self._root.descendants
            self.limit_changes += not is_new and before != (queue.max, queue.guaranteed, queue.max_applications)
        return queue

    def _find(self, submission: Submission) -> Queue:
        root, user = self._root, submission.user
        if user.names_groups and not USER_NAME.fullmatch(user.name):
            raise RejectedError("invalid username, it contains invalid characters")
        if self._broken:
            raise RejectedError(NO_RULE)
        for rule in self._rules:
            path = _path(root, rule, submission)
            if not path:
                continue
            queue, missing = _deepest_existing(root, path)
            if (missing or queue.leaf) and _has_access(queue, user):
                return _create(queue, missing)
        if submission.bound:
            return root.children.get(RECOVERY) or Queue(_LEAF, root, root.version, created=RECOVERY)
        default = root.children.get("default")
        if default and default.leaf and _has_access(default, user):
            return default
        raise RejectedError(NO_RULE)


def rule_error(rule: PlacementRule) -> str:
    """Return why a rule that passes validation cannot be built, or "". One such rule disables all rules."""
    for link in rule.chain:
        name, value = link.name.lower(), link.value.lower()
        if name not in RULE_NAMES:
            return f"there is no placement rule named {link.name!r}"
        if name in ("fixed", "tag") and not value:
            return f"a {name} rule needs a value"
        if name == "fixed" and not all(map(QUEUE_NAME.fullmatch, value.split("."))):
            return f"{link.value!r} is not a queue name"
        if name == "fixed" and value.startswith("root") and link.parent:
            return "a fixed rule with a full path cannot have a parent rule"
    return ""


@lru_cache(64)
def compile_filter(text: str) -> Any:
    """Compile a filter's only entry with RE2, as Go does, so matching is linear. Return None if it is no regexp."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text, options) if _PATTERN_SIGN.search(text) else None
    except re2.error:
        return None


def _path(root: Queue, rule: PlacementRule, submission: Submission) -> str:
    kind, value = rule.name.lower(), rule.value.lower()
    tags = {"namespace": submission.namespace, "namespace.parentqueue": submission.annotated.parent_queue}
    name = {"provided": submission.queue, "user": submission.user.name, "fixed": value, "tag": tags.get(value)}[kind]
    if not name or not _passes_filter(rule, submission.user):
        return ""
    qualified = kind != "user" and name.startswith("root" if kind == "fixed" else "root.")
    if not qualified and kind != "fixed":
        name = name.replace(".", "_dot_")
    if not all(map(QUEUE_NAME.fullmatch, name.split("."))):
        raise RejectedError(INVALID_NAME)
    if not qualified:
        above = _path(root, rule.parent, submission) if rule.parent else "root"
        if not above:
            return ""
        if rule.parent and not above.startswith("root."):
            above = f"root.{above}"
        queue, missing = _deepest_existing(root, above) if rule.parent else (root, [])
        if queue.leaf and not missing:
            raise RejectedError(f"parent rule returned a leaf queue: {above}")
        name = f"{above}.{name}"
    if name.partition(".")[0] != "root":
        return ""
    return name if rule.create or not _deepest_existing(root, name)[1] else ""


def _passes_filter(rule: PlacementRule, user: User) -> bool:
    allow = rule.filter_type != "deny"
    if not rule.users and not rule.groups:
        return allow
    return allow == (_matches_any(rule.users, [user.name]) or _matches_any(rule.groups, user.groups))


def _matches_any(entries: Sequence[str], names: Sequence[str]) -> bool:
    if len(entries) == 1 and _PATTERN_SIGN.search(entries[0]):
        found = compile_filter(entries[0])
        return bool(found) and any(map(found.search, names))
    return any(name in entries for name in names)


def _deepest_existing(root: Queue, path: str) -> tuple[Queue, list[str]]:
    """The deepest queue on the path that exists, and the names below it."""
    queue, names = root, path.lower().split(".")[1:]
    while names and names[0] in queue.children:
        queue = queue.children[names.pop(0)]
    return queue, names


def _has_access(queue: Queue, user: User) -> bool:
    acls = [acl for ancestor in queue.lineage for acl in (ancestor.config.submit_acl, ancestor.config.admin_acl) if acl]
    return queue.name != RECOVERY and any(_grants(acl, user) for acl in acls)


def _grants(acl: str, user: User) -> bool:
    users, _, groups = acl.partition(" ")
    return (
        "*" in (users, groups)
        or (user.name in users.split(",") and bool(_ACL_USER.fullmatch(user.name)))
        or any(group in groups.split(",") and _ACL_GROUP.fullmatch(group) for group in user.groups)
    )


def _create(queue: Queue, names: list[str]) -> Queue:
    if names and queue.leaf:
        raise RejectedError(
            f"creation of queue {'.'.join([queue.path, *names])} failed parent is already a leaf: {queue.path}"
        )
    if RECOVERY in names:
        raise RejectedError("dynamic queue cannot be root.@recovery@")
    for depth, name in enumerate(names, 1):
        config = (queue.template or _LEAF) if depth == len(names) else _PARENT
        queue = Queue(config, queue, queue.version, created=name)
    return queue


def _apply_namespace(queue: Queue, namespace: Namespace) -> None:
    queue.max_applications = namespace.max_applications or queue.max_applications
    if namespace.max or namespace.guaranteed:
        # YuniKorn sets max and guaranteed together, so either annotation clears the template's other amount.
        queue.max, queue.guaranteed = namespace.max, namespace.guaranteed
