"""Kubernetes quantities, read exactly as the API server reads them."""

import re
from collections.abc import Mapping
from functools import lru_cache

from scheduler.errors import InputError
from scheduler.model.nodes import Resources

ATTACHMENTS = "attachable-volumes-csi-"

VGPU_CORES = "volcano.sh/vgpu-cores"

_QUANTITY = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?[0-9]{1,9}))?")
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_LARGEST = (2**63 - 1) * 1000
_LONGEST = 100

_ACCELERATOR = re.compile(
    r"[^/]+/(?:[vp]?gpu|npu|tpu|mlu|dcu|gcu|xpu|ppu|gaudi|i915|xe|neuron|neurondevice|neuroncore"
    r"|mig-.+|gpu\.shared|ascend[0-9]+[a-z0-9]*(?:-[0-9]+c.*)?|ascend-[0-9]+[a-z]*|mlu[0-9]+)",
    re.IGNORECASE,
)


def parse_thousandths(value: object) -> int:
    """A quantity in thousandths of its unit, rounded away from zero. A number is read as its text."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"expected a quantity such as 500m or 2Gi, got {value!r:.60}")
    if isinstance(value, int):
        return max(-_LARGEST, min(value * 1000, _LARGEST))
    return _parse(str(value))


def parse_measure(value: str | float) -> float:
    """A measured quantity in its unit, not rounded: the metrics API gives billionths of a core."""
    return _parse(str(value), 9) / 1e9


@lru_cache(maxsize=8192)
def _parse(text: str, decimals: int = 3) -> int:
    found = _QUANTITY.fullmatch(text.strip()) if len(text) <= _LONGEST else None
    if not found or not found[0]:
        raise InputError(f"{text!r:.60} is not a quantity; write it as 2, 0.5, 500m, 512Mi or 1G")
    sign, whole, fraction, suffix, exponent = found.groups("")
    # The API server reads a unit with no digits, such as `Gi`, as 0.
    digits = int(whole + fraction or 0) * _BINARY.get(suffix, 1)
    # Beyond these exponents the result is the largest or smallest amount, so clamping avoids huge powers.
    power = max(-2 * _LONGEST, min(int(exponent or _DECIMAL.get(suffix, 0)) + decimals - len(fraction), _LONGEST))
    amount: int = min(digits * 10**power if power >= 0 else -(-digits // 10**-power), _LARGEST * 10 ** (decimals - 3))
    return -amount if sign == "-" else amount


def parse_resources(quantities: Mapping[str, object] | None) -> Resources:
    """Millicores for cpu and whole units, rounded up, for the rest. A written zero is kept."""
    resources = {}
    for name, value in (quantities or {}).items():
        try:
            amount = parse_thousandths(value)
        except InputError as error:
            raise InputError(error.cause, place=name) from None
        resources[name] = amount if name == "cpu" else -(-amount // 1000)
    return resources


def to_amounts(resources: Mapping[str, float]) -> dict[str, float]:
    """Convert to the units of results: cores, bytes and devices."""
    return {name: amount / 1000 if name == "cpu" else amount for name, amount in resources.items()}


def format_quantity(resource: str, amount: int) -> str:
    """An entry of `Resources` as Kubernetes writes it: `1500m`, `2Gi`, `500M`, `8`."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if not amount or not is_bytes(resource):
        return str(amount)
    units = [*_BINARY.items(), *((suffix, 10**power) for suffix, power in _DECIMAL.items() if power > 0), ("", 1)]
    suffix, size = max((unit for unit in units if amount % unit[1] == 0), key=lambda unit: unit[1])
    return f"{amount // size}{suffix}"


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-")


@lru_cache(maxsize=1024)
def is_accelerator(resource: str) -> bool:
    """Whether the resource counts GPUs, NPUs or similar devices, and not their memory, cores or sharing slots."""
    return _ACCELERATOR.fullmatch(resource) is not None


def count_devices(resources: Mapping[str, float]) -> float:
    """How many accelerators these resources come to. A share of a card counts by its cores, 100 to the card."""
    whole = sum(amount for name, amount in resources.items() if is_accelerator(name))
    return whole + resources.get(VGPU_CORES, 0) / 100
