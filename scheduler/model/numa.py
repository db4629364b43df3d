"""A node's NUMA cells, and the exclusive CPUs that pods hold in each, as Volcano's numa-aware plugin tracks them."""

import re
from collections import Counter

import msgspec
import numpy as np
from msgspec import Struct, field

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.columns import At, Mask, Rows, Vector
from scheduler.model.holdings import Holdings, Offers
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import parse_thousandths
from scheduler.model.state import State

MOST_CELLS = 64
"""Volcano keeps a set of cells in one 64-bit mask."""

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


class Topology(Struct, frozen=True):
    static: bool
    """Whether its CPU manager gives whole CPUs to Guaranteed pods."""
    policy: str
    sizes: tuple[int, ...]
    """The number of CPUs in each cell, in order of cell id."""
    free: tuple[int, ...]
    """The CPUs that are neither in use nor reserved."""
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
    cells = sorted({cpu.numa for cpu in cpus.values()})
    if len(cells) > MOST_CELLS:
        cause = f"it has {len(cells)} NUMA cells, and the most that Volcano takes is {MOST_CELLS}"
        raise InputError(cause, place=place)

    def by_cell(ids: set[int]) -> tuple[int, ...]:
        counts = Counter(cpus[cpu].numa for cpu in ids)
        return tuple(counts[cell] for cell in cells)

    ranges = _ranges(spec.numares.get("cpu", _Pool()).allocatable)
    free = {cpu for cpu in cpus if any(cpu in ids for ids in ranges)}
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
    """Parse a CPU list such as `0-3,8`. Volcano reads an invalid list as empty."""
    ranges = []
    for part in text.split(","):
        found = _RANGE.fullmatch(part)
        if not found or not (ids := range(int(found[1]), int(found[2] or found[1]) + 1)):
            return []
        ranges.append(ids)
    return ranges


POLICY_ANNOTATION = "volcano.sh/numa-topology-policy"

# The exclusive CPUs of each container, or 0 for one that shares CPUs.
CpuAsk = tuple[int, ...]


def named_policy(pod: Template) -> str:
    """The topology policy that the pod requires. It applies only to Guaranteed pods."""
    policy = pod.annotations.get(POLICY_ANNOTATION, "")
    return policy if pod.qos == "Guaranteed" and policy != "none" else ""


class NumaCells(Holdings[CpuAsk]):
    """`taken` has each node's CPUs by cell. An offer's refusal is the number, from 1, of the container that fails.

    A Numatopology shows which CPUs are busy but not whose they are, so they are shared out among the node's pods as
    the kubelet would have placed them. That guess matters only when such a pod leaves.
    """

    freed_by_eviction = False

    def __init__(self, state: State) -> None:
        super().__init__(state)
        listed = state.cluster.manifests.get("Numatopology", ())
        manifests = {manifest["metadata"]["name"]: manifest for manifest in listed}
        self.topologies = [read_topology(manifests[name]) if name in manifests else None for name in state.nodes.names]
        count = len(self.topologies)
        width = max([1, *(len(topology.sizes) for topology in self.topologies if topology)])
        self._sizes, self._room, self._unclaimed, self.taken = np.zeros((4, count, width))
        self._free_reserved = np.zeros(count)
        self.known, self.static, self._managed = np.full((3, count), False)
        self.policies: dict[str, Mask] = {}
        for row, topology in enumerate(self.topologies):
            if topology:
                cells = slice(len(topology.sizes))
                self._sizes[row, cells], self._room[row, cells] = topology.sizes, topology.free
                self._unclaimed[row, cells], self._free_reserved[row] = topology.busy, topology.free_reserved
                self.known[row], self.static[row] = True, topology.static
                self._managed[row] = topology.static and topology.lists_cpus and topology.policy not in ("", "none")
                if topology.policy not in self.policies:
                    self.policies[topology.policy] = np.full(count, False)
                self.policies[topology.policy][row] = True
        nowhere = np.full(count, False)
        self._single = self._managed & self.policies.get("single-numa-node", nowhere)
        self.strict: Mask = self._single | (self._managed & self.policies.get("restricted", nowhere))
        self._guessed: dict[str, Vector] = {}
        self._open()

    def any_free(self, at: At) -> Mask:
        self._catch_up()
        found: Mask = (self._room[at] - self.taken[at]).sum(-1) + self._free_reserved[at] > 0
        return found

    def guesses_used(self) -> list[str]:
        """The snapshot's pods that have left and freed CPUs whose cells were guessed."""
        self._catch_up()
        return [key for key, parts in self._guessed.items() if self._held.get(key, (0, None))[1] is not parts]

    def _ask(self, pod: Template) -> CpuAsk | None:
        asked = (divmod(container.requests.get("cpu", 0), 1000) for container in pod.containers)
        cpus = tuple(0 if rest else whole for whole, rest in asked)
        return cpus if pod.qos == "Guaranteed" and any(cpus) else None

    def _recorded(self, pod: Pod, row: int) -> Vector | None:
        ask = self.ask(pod.template)
        if ask is None or not self._managed[row]:
            return None
        if self._read:
            # The pod was created after the snapshot, so the Numatopology does not count it yet.
            return self._choose(pod, row)
        parts = np.zeros(self.taken.shape[1])
        for cpus in filter(None, ask):
            parts += _take(self._unclaimed[row, None] - parts, cpus)[0]
        if not parts.any():
            return None
        self._unclaimed[row] -= parts
        self._room[row] += parts
        self._guessed[pod.key] = parts
        return parts

    def _offer(self, ask: CpuAsk, rows: Rows) -> Offers:
        free = (self._room[rows] - self.taken[rows]) * self._managed[rows, None]
        parts, refusal = np.zeros(free.shape), np.zeros(len(rows))
        for number, cpus in enumerate(ask, 1):
            if cpus:
                part = _take(free - parts, cpus)
                allowed = np.where(self._single[rows], 1, _fewest(self._sizes[rows], cpus))
                used = (part > 0).sum(1)
                refusal[self.strict[rows] & (used != allowed) & (refusal == 0)] = number
                parts += part
        return Offers(refusal, (parts > 0).sum(1, dtype=float), parts)


def _best_sums(amounts: Vector) -> Vector:
    """For each node, the sums of its 0, 1, 2 and so on largest cells."""
    sums = np.zeros((len(amounts), amounts.shape[1] + 1))
    sums[:, 1:] = np.sort(amounts)[:, ::-1].cumsum(1)
    return sums


def _fewest(amounts: Vector, cpus: int) -> Rows:
    """How many cells it takes to hold the CPUs; more than there are if they cannot."""
    counts: Rows = (_best_sums(amounts) < cpus).sum(1)
    return counts


def _take(free: Vector, cpus: int) -> Vector:
    """The CPUs to take, by node and cell: the fewest cells, then the lowest ids. Zeros where too few are free."""
    left, lacking = _fewest(free, cpus), np.full(len(free), float(cpus))
    offered, nodes = np.zeros(free.shape), np.arange(len(free))
    for cell in reversed(range(free.shape[1])):
        needed = _best_sums(free[:, :cell])[nodes, np.minimum(left, cell)] < lacking
        offered[:, cell] = free[:, cell] * needed
        left, lacking = left - needed, lacking - offered[:, cell]
    part: Vector = np.clip(cpus - (offered.cumsum(1) - offered), 0, offered) * (lacking <= 0)[:, None]
    return part
