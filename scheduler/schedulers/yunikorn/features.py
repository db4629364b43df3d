"""YuniKorn's features and how far each is modelled, for docs/modelled.md and for results."""

from collections.abc import Mapping
from typing import Any

from scheduler.config.arguments import Argument, SupportLevel
from scheduler.config.entries import PluginEntry
from scheduler.config.versions import Span
from scheduler.schedulers.yunikorn.properties import PROPERTIES, QUOTA_DELAY
from scheduler.schedulers.yunikorn.versions import MAX_APPLICATIONS, PREEMPTION, USER_LIMITS

_SOURCE, _UNMODELLED = SupportLevel.SOURCE, SupportLevel.UNMODELLED
QUOTA_PREEMPTION = "YuniKorn's quota preemption, which evicts a queue down to a lowered max"
GROUP_RESOLVER = "YuniKorn's group resolver: a user whose pods name no group is in one of that name"


def _read(summary: str, keys: Mapping[str, Any], since: tuple[int, ...] = ()) -> PluginEntry:
    arguments = tuple(Argument(key, default) for key, default in keys.items())
    return PluginEntry(_SOURCE, summary, span=Span(since), arguments=arguments)


FEATURES: Mapping[str, PluginEntry] = {
    "nodesortpolicy": _read(
        "The order in which nodes are tried.",
        {"type": "fair", "resourceweights.vcore": 1, "resourceweights.memory": 1, "resourceweights.NAME": 0},
    ),
    "placementrules": _read(
        "Which queue an application goes to.",
        {"name": "provided", "value": "", "create": False, "parent": "", "filter": ""},
    ),
    "queues": _read(
        "The queue tree.",
        dict.fromkeys(("resources.guaranteed", "resources.max", "submitacl", "adminacl", "childtemplate"), ""),
    ),
    "maxapplications": _read("How many applications a queue runs at once.", {}, MAX_APPLICATIONS),
    "limits": _read(
        "What a user or group may hold in a queue.",
        {"users": "", "groups": "", "maxresources": "", "maxapplications": 0},
        USER_LIMITS,
    ),
    "properties": PluginEntry(
        _SOURCE,
        "A queue's sorting, priority, preemption and backoff.",
        arguments=tuple(
            Argument(key, known.default, span=Span(known.since), support=_UNMODELLED if key == QUOTA_DELAY else None)
            for key, known in PROPERTIES.items()
        ),
    ),
    "preemption": PluginEntry(
        _SOURCE,
        "Evictions for a queue that is below its guarantee.",
        span=Span(PREEMPTION),
        arguments=(Argument("enabled", True), Argument("quotapreemptionenabled", False, support=_UNMODELLED)),
    ),
    "reservations": _read("Holding a node for an ask that fits none.", {"DISABLE_RESERVATION": False}),
    "gangs": _read(
        "Task groups, placeholders and their timeouts.",
        {"placeholderTimeoutInSeconds": 900, "gangSchedulingStyle": "Soft", "service.disableGangScheduling": False},
    ),
    "application ids": _read(
        "Which pods are one application.", {"admissionController.filtering.generateUniqueAppId": False}
    ),
    "usergroupresolver": PluginEntry(_UNMODELLED, "Looking up a user's groups in the OS or LDAP."),
}
