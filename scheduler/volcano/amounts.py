"""Volcano's arithmetic on resources.

Queue limits are compared with no tolerance, so its units are kept: floats of millicores, bytes, pods and volume
attachments, and thousandths of anything else.
"""

from collections.abc import Iterable, Mapping

from scheduler.model.nodes import Resources
from scheduler.model.quantities import format_quantity

Amount = dict[str, float]

TOLERANCE = 0.1
ATTACHMENTS = "attachable-volumes-csi-"


def _scale(resource: str) -> int:
    return 1 if resource in ("cpu", "memory", "pods") or resource.startswith(ATTACHMENTS) else 1000


def amount_of(resources: Resources) -> Amount:
    """Quota names such as `requests.cpu` and `count/pods`, which a group's minimum may hold, are not resources."""
    return {name: float(each * _scale(name)) for name, each in resources.items() if is_resource(name)}


def is_resource(name: str) -> bool:
    if name.startswith(("count/", "requests.")):
        return False
    native = name in ("cpu", "memory", "pods", "ephemeral-storage")
    return native or "/" in name or name.startswith(("hugepages-", "attachable-volumes-"))


def in_units(amount: Mapping[str, float]) -> dict[str, float]:
    """In cores, bytes and devices, without what is zero or unlimited."""
    return {
        name: each / (1000 if name == "cpu" else _scale(name))
        for name, each in amount.items()
        if 0 < each < float("inf")
    }


def written(resource: str, amount: float) -> str:
    units = amount / _scale(resource)
    if resource not in ("cpu", "memory") and abs(units) < 10_000 and units != int(units):
        return f"{units:.3f}".rstrip("0")
    return ("-" if units < 0 else "") + format_quantity(resource, int(abs(units)))


def add(total: Amount, amount: Mapping[str, float], times: float = 1) -> Amount:
    """In place."""
    for name, each in amount.items():
        total[name] = total.get(name, 0.0) + each * times
    return total


def summed(amounts: Iterable[Mapping[str, float]]) -> Amount:
    total: Amount = {}
    for each in amounts:
        add(total, each)
    return total


def excess(amount: Amount, over: Amount) -> Amount:
    return {name: max(each - over.get(name, 0.0), 0.0) for name, each in amount.items()}


def larger(one: Amount, other: Amount) -> Amount:
    return one | {name: max(each, one.get(name, 0.0)) for name, each in other.items()}


def capped(amount: Amount, cap: Amount) -> Amount:
    """A resource that the cap does not name is not capped."""
    return {name: min(each, cap.get(name, each)) for name, each in amount.items()}


def within(amount: Amount, bound: Amount) -> bool:
    return all(each - bound.get(name, 0.0) < TOLERANCE for name, each in amount.items())


def overflowing(taken: Amount, asked: Amount, bound: Amount) -> list[str]:
    """The resources asked for, `pods` aside, in which the two together pass the bound."""
    return [
        name
        for name, each in asked.items()
        if taken.get(name, 0.0) + each > bound.get(name, 0.0) and each > 0 and name != "pods"
    ]


def is_empty(amount: Amount) -> bool:
    return all(each < TOLERANCE for name, each in amount.items() if name != "pods")


def dominant_share(amount: Amount, whole: Amount) -> float:
    return max([amount.get(name, 0.0) / each for name, each in whole.items() if each >= TOLERANCE], default=0.0)
