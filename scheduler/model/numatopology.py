"""A node's CPUs by NUMA cell, from its Numatopology."""

import re
from collections import Counter

import msgspec
from msgspec import Struct, field

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.quantities import parse_thousandths

MOST_CELLS = 64
"""The scheduler keeps a set of cells in one machine word."""

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


class Topology(Struct, frozen=True):
    static: bool
    """Whether its CPU manager gives whole CPUs to Guaranteed pods."""
    policy: str
    sizes: tuple[int, ...]
    """Each cell's CPUs, by rising id of cell."""
    free: tuple[int, ...]
    """Those that are neither in use nor reserved."""
    busy: tuple[int, ...]
    free_reserved: int
    lists_cpus: bool


class _Cpu(Struct):
    numa: int = 0
    socket: int = 0
    core: int = 0


class _Pool(Struct):
    allocatable: str = ""


class _Spec(Struct):
    policies: dict[str, str] = {}
    numares: dict[str, _Pool] = {}
    cpus: dict[int, _Cpu] = field(default_factory=dict, name="cpuDetail")
    reserved: dict[str, str | int | float] = field(default_factory=dict, name="resReserved")


def read_topology(manifest: Manifest) -> Topology:
    place = f"Numatopology {manifest['metadata']['name']}"
    try:
        spec = msgspec.convert(manifest.get("spec") or {}, _Spec, str_keys=True)
        reserved_count = max(0, -(-parse_thousandths(spec.reserved.get("cpu", 0)) // 1000))
    except msgspec.ValidationError as error:
        raise InputError(str(error), place=place) from None
    except InputError as error:
        raise InputError(error.cause, place=place) from None
    cpus = spec.cpus
    cells = sorted({each.numa for each in cpus.values()})
    if len(cells) > MOST_CELLS:
        raise InputError(
            f"it has {len(cells)} NUMA cells, and the most that Volcano takes is {MOST_CELLS}", place=place
        )

    def by_cell(ids: set[int]) -> tuple[int, ...]:
        counts = Counter(cpus[each].numa for each in ids)
        return tuple(counts[cell] for cell in cells)

    ranges = _ranges(spec.numares.get("cpu", _Pool()).allocatable)
    free = {cpu for cpu in cpus if any(cpu in each for each in ranges)}
    # Reserved CPUs are taken core by core, from the first socket on.
    reserved = set(sorted(cpus, key=lambda cpu: (cpus[cpu].socket, cpus[cpu].core, cpu))[:reserved_count])
    return Topology(
        static=spec.policies.get("CPUManagerPolicy") == "static",
        policy=spec.policies.get("TopologyManagerPolicy", ""),
        sizes=by_cell(set(cpus)),
        free=by_cell(free - reserved),
        busy=by_cell(set(cpus) - free - reserved),
        free_reserved=len(free & reserved),
        lists_cpus="cpu" in spec.numares,
    )


def _ranges(text: str) -> list[range]:
    """`0-3,8`. The scheduler reads a list with any fault in it as empty."""
    ranges = []
    for part in text.split(","):
        found = _RANGE.fullmatch(part)
        if not found or not (ids := range(int(found[1]), int(found[2] or found[1]) + 1)):
            return []
        ranges.append(ids)
    return ranges
