"""Resource arithmetic in which an unlisted resource is unlimited, and quantities (`common/resources/`)."""

import re
from math import inf

from scheduler.errors import InputError
from scheduler.model.nodes import Resources
from scheduler.model.quantities import format_quantity, to_amounts
from scheduler.model.result import Amounts

# YuniKorn calls CPU `vcore`. It accepts a resource named `cpu`, which no pod or node has, so that one is kept apart.
INERT_CPU = "cpu (matches nothing)"
_OURS = {"vcore": "cpu", "cpu": INERT_CPU}
_THEIRS = {ours: theirs for theirs, ours in _OURS.items()}

_QUANTITY = re.compile(r"([0-9]{1,40})\s*([mkKMGTPE]i?)?")
_SCALES = {"": 1} | {unit: 1000 ** (power + 1) for power, unit in enumerate("kMGTPE")}
_SCALES |= {f"{unit}i": 1024 ** (power + 1) for power, unit in enumerate("KMGTPE")}


def kubernetes_name(resource: str) -> str:
    return _OURS.get(resource, resource)


def yunikorn_name(resource: str) -> str:
    return _THEIRS.get(resource, resource)


def parse_quantity(resource: str, text: str) -> int:
    """Parse a quantity in queues.yaml. `resource` is YuniKorn's name, such as `vcore`."""
    found = _QUANTITY.fullmatch(text.strip())
    if not found:
        raise InputError(f"invalid quantity: {resource} is {text!r:.60}; write whole digits, as in 2, 500m or 16Gi")
    suffix, milli = found[2] or "", resource == "vcore"
    if suffix not in _SCALES and not (suffix == "m" and milli):
        raise InputError(f"invalid suffix: {resource} cannot be in {suffix!r}")
    amount = int(found[1]) * (1 if suffix == "m" else _SCALES[suffix] * (1000 if milli else 1))
    if amount >= 2**63:
        raise InputError(f"invalid quantity: overflow: {resource} is {text!r:.60}")
    return amount


def format_map(amounts: Resources) -> str:
    """Format as in YuniKorn's messages: `map[memory:1024 pods:1 vcore:500]`."""
    pairs = sorted((yunikorn_name(name), amount) for name, amount in amounts.items())
    return f"map[{' '.join(f'{name}:{amount}' for name, amount in pairs)}]"


def format_pairs(amounts: Resources) -> str:
    """Format as a user would type it: `vcore=2, memory=16Gi`."""
    return ", ".join(f"{yunikorn_name(name)}={format_quantity(name, amount)}" for name, amount in amounts.items())


def result_amounts(amounts: Resources) -> Amounts:
    listed = {name: amount for name, amount in amounts.items() if amount and name != INERT_CPU}
    return to_amounts(listed) if listed else {}


def add(total: dict[str, int], amounts: Resources, times: int = 1) -> None:
    for name, amount in amounts.items():
        if name in total:
            total[name] += amount * times
        else:
            total[name] = amount * times


def subtract(bound: Resources, used: Resources) -> dict[str, int]:
    return {name: amount - used.get(name, 0) for name, amount in bound.items()}


def component_min(first: Resources, second: Resources) -> dict[str, int]:
    return {**second, **{name: min(amount, second.get(name, amount)) for name, amount in first.items()}}


def fits_in(amounts: Resources, bound: Resources) -> bool:
    return not exceeded_resource(bound, {}, amounts)


def exceeds(amounts: Resources, held: Resources) -> bool:
    """Unlike in `fits_in`, a resource that `held` does not list counts as zero."""
    return any(amount > held.get(name, 0) for name, amount in amounts.items())


def exceeded_resource(bound: Resources, used: Resources, asked: Resources) -> str:
    """Return the first resource in which the ask would exceed the bound, or ""."""
    for name, most in bound.items():
        if name in asked and used.get(name, 0) + asked[name] > most:
            return name
    return ""


def times_within(bound: Resources, used: Resources, asked: Resources) -> float:
    """How many times the ask fits what is left of the bound."""
    times = [(most - used.get(name, 0)) // asked[name] for name, most in bound.items() if name in asked]
    return min(times) if times else inf


def unless_zero(amounts: Resources) -> Resources:
    """A max or guarantee with nothing above zero counts as unset."""
    return amounts if any(amounts.values()) else {}
