"""Volcano's arithmetic on resources. Mirrors `api/resource_info.go`.

Queue limits are compared exactly, so amounts keep Volcano's units: floats of millicores, bytes, pods and volume
attachments, and thousandths of anything else.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import inf

from scheduler.model.nodes import Resources
from scheduler.model.quantities import ATTACHMENTS, format_quantity

Amount = dict[str, float]

TOLERANCE = 0.1


@lru_cache(1024)
def _scale(resource: str) -> int:
    return 1 if resource in ("cpu", "memory", "pods") or resource.startswith(ATTACHMENTS) else 1000


def amount_of(resources: Resources) -> Amount:
    """Quota names such as `requests.cpu` and `count/pods`, which a group's minimum may hold, are not resources."""
    return {name: float(value * _scale(name)) for name, value in resources.items() if is_resource(name)}


@lru_cache(1024)
def is_resource(name: str) -> bool:
    if name.startswith(("count/", "requests.")):
        return False
    native = name in ("cpu", "memory", "pods", "ephemeral-storage")
    return native or "/" in name or name.startswith(("hugepages-", "attachable-volumes-"))


def in_units(amount: Mapping[str, float]) -> dict[str, float]:
    """Convert to cores, bytes and devices, leaving out resources that are zero or unlimited."""
    return {
        name: value / (1000 if name == "cpu" else _scale(name)) for name, value in amount.items() if 0 < value < inf
    }


def format_amount(resource: str, amount: float) -> str:
    units = amount / _scale(resource)
    if resource not in ("cpu", "memory") and abs(units) < 10_000 and units != int(units):
        return f"{units:.3f}".rstrip("0")
    return ("-" if units < 0 else "") + format_quantity(resource, int(abs(units)))


def format_amounts(resource: str, *amounts: Amount) -> list[str]:
    return [format_amount(resource, amount.get(resource, 0)) for amount in amounts]


def describe(amount: Amount) -> list[str]:
    """Each resource that is not zero, such as `4 cpu`."""
    return [f"{format_amount(name, value)} {name}" for name, value in amount.items() if value]


def add(total: Amount, amount: Mapping[str, float], times: float = 1) -> Amount:
    """Add `amount` to `total` in place, and return `total`."""
    for name, value in amount.items():
        total[name] = total.get(name, 0.0) + value * times
    return total


def summed(amounts: Iterable[Mapping[str, float]]) -> Amount:
    total: Amount = {}
    for amount in amounts:
        add(total, amount)
    return total


def excess(amount: Amount, over: Amount) -> Amount:
    return {name: max(value - over.get(name, 0.0), 0.0) for name, value in amount.items()}


def maximum(amount: Amount, other: Amount) -> Amount:
    return amount | {name: max(value, amount.get(name, 0.0)) for name, value in other.items()}


def capped(amount: Amount, cap: Amount) -> Amount:
    """A resource that the cap does not name is not capped."""
    return {name: min(value, cap.get(name, value)) for name, value in amount.items()}


def less_equal(amount: Amount, bound: Amount) -> bool:
    for name, value in amount.items():  # noqa: SIM110  It runs for each turn, and `all` takes twice as long.
        if not value - bound.get(name, 0.0) < TOLERANCE:
            return False
    return True


def exceeded_resources(taken: Amount, asked: Amount, bound: Amount) -> list[str]:
    """The resources in `asked`, except `pods`, in which `taken` + `asked` is over `bound`."""
    return [
        name
        for name, value in asked.items()
        if taken.get(name, 0.0) + value > bound.get(name, 0.0) and value > 0 and name != "pods"
    ]


def exceeds(taken: Amount, asked: Amount, bound: Amount) -> bool:
    """Whether there are any `exceeded_resources`."""
    for name, value in asked.items():
        if taken.get(name, 0.0) + value > bound.get(name, 0.0) and value > 0 and name != "pods":
            return True
    return False


def is_empty(amount: Amount) -> bool:
    return all(value < TOLERANCE for name, value in amount.items() if name != "pods")


def dominant_share(amount: Amount, whole: Amount) -> float:
    largest = 0.0
    for name, value in whole.items():
        if value >= TOLERANCE and (share := amount.get(name, 0.0) / value) > largest:
            largest = share
    return largest
