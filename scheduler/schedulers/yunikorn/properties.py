"""Queue properties: their values, defaults and inheritance (`Queue.UpdateQueueProperties`)."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from scheduler.config.resolved import Version
from scheduler.errors import InputError
from scheduler.model.durations import parse_duration
from scheduler.schedulers.yunikorn.versions import BACKOFF, PREEMPTION, PRIORITIES

SORT_POLICY = "application.sort.policy"
SORT_PRIORITY = "application.sort.priority"
PRIORITY_POLICY = "priority.policy"
PRIORITY_OFFSET = "priority.offset"
PREEMPTION_POLICY = "preemption.policy"
PREEMPTION_DELAY = "preemption.delay"
QUOTA_DELAY = "quota.preemption.delay"
BACKOFF_ASKS = "application.unschedasks.backoff"
BACKOFF_DELAY = "application.unschedasks.backoff.delay"


@dataclass(frozen=True)
class Property:
    label: str
    default: str
    parse: Callable[[str], Any]
    """Returns None for a value that YuniKorn replaces with the default."""
    since: tuple[int, ...] = ()
    choices: tuple[str, ...] = ()


def _choice(label: str, since: Version, *choices: str) -> Property:
    return Property(label, choices[0], lambda text: text.lower() if text.lower() in choices else None, since, choices)


def _integer(pattern: str, low: int, high: int) -> Callable[[str], int | None]:
    return lambda text: int(text) if re.fullmatch(pattern, text) and low <= int(text) < high else None


def _delay(text: str) -> float | None:
    try:
        seconds = parse_duration(text)
    except InputError:
        return None
    return seconds if seconds > 0 else None


_SORTS = {"fifo": "fifo", "fair": "fair", "stateaware": "fifo"}

PROPERTIES: Mapping[str, Property] = {
    SORT_POLICY: Property("Order of applications", "fifo", _SORTS.get, choices=("fifo", "fair")),
    SORT_PRIORITY: _choice("Priority comes first", PRIORITIES, "enabled", "disabled"),
    PRIORITY_POLICY: _choice("Priority policy", PRIORITIES, "default", "fence"),
    PRIORITY_OFFSET: Property("Priority offset", "0", _integer("[+-]?[0-9]{1,30}", -(2**31), 2**31), PRIORITIES),
    PREEMPTION_POLICY: _choice("Preemption policy", PREEMPTION, "default", "fence", "disabled"),
    PREEMPTION_DELAY: Property("Preemption delay", "30s", _delay, PREEMPTION),
    QUOTA_DELAY: Property("Quota preemption delay", "", _delay, (1, 8, 0)),
    BACKOFF_ASKS: Property("Back off after failed asks", "0", _integer("[0-9]{1,30}", 0, 2**64), BACKOFF),
    BACKOFF_DELAY: Property("Backoff delay", "30s", _delay, BACKOFF),
}


def value_of(key: str, properties: Mapping[str, str], version: Version) -> Any:
    known = PROPERTIES[key]
    value = known.parse(properties[key]) if key in properties and version >= known.since else None
    return known.parse(known.default) if value is None else value


@lru_cache(256)
def values_of(properties: tuple[tuple[str, str], ...], version: Version) -> Mapping[str, Any]:
    """Every property's value, given those that are written."""
    return {key: value_of(key, dict(properties), version) for key in PROPERTIES}


def inheritable(properties: Mapping[str, str]) -> dict[str, str]:
    """Return the properties that a configured child queue inherits. A dynamic queue inherits none."""
    return {
        key: value
        for key, value in properties.items()
        if key not in (PRIORITY_POLICY, PRIORITY_OFFSET) and (key != PREEMPTION_POLICY or value.lower() == "disabled")
    }
