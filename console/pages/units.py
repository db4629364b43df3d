"""Amounts and resources, written as Kubernetes writes them."""

from collections.abc import Iterable

BINARY_SUFFIXES = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
LABELS = {"cpu": "CPU", "memory": "Memory", "pods": "Pods", "ephemeral-storage": "Ephemeral storage"}


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-")


def is_device(resource: str) -> bool:
    return "/" in resource


def number(value: float) -> str:
    """Format a number with at most two decimals and no trailing zeros."""
    return f"{round(value, 2) + 0:,.2f}".rstrip("0").rstrip(".")


def score(value: float) -> str:
    """Format a score so that a small difference does not round to 0."""
    return f"{value:.2g}" if abs(value) < 0.01 else number(value)


def quantity(amount: float, resource: str) -> str:
    """`amount` is in cores, bytes or devices."""
    if is_bytes(resource):
        power = max(power for power in range(len(BINARY_SUFFIXES)) if power == 0 or abs(amount) >= 1024**power)
        return number(amount / 1024**power).replace(",", "") + BINARY_SUFFIXES[power]
    milli = round(amount * 1000)
    if resource == "cpu" and milli % 1000 and abs(milli) < 10_000:
        return f"{milli}m"
    return number(amount)


def percent(share: float) -> str:
    """Format a share from 0 to 1, without rounding it to 0% or 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{number(round(share * 100, 1))}%"


def resource_label(resource: str) -> str:
    return LABELS.get(resource, resource)


def sorted_resources(resources: Iterable[str]) -> list[str]:
    """Devices first, as the scarcest; then CPU, memory and the rest."""
    return sorted(set(resources), key=lambda name: (not is_device(name), name not in ("cpu", "memory"), name))
