"""The whole CPUs that pods hold in each NUMA cell, as Volcano's numa-aware keeps them."""

import numpy as np

from scheduler.model.columns import At, Mask, Rows, Vector
from scheduler.model.holdings import Holdings, Offers
from scheduler.model.numatopology import read_topology
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State

POLICY_ANNOTATION = "volcano.sh/numa-topology-policy"

# The whole CPUs of each container, or 0 for one that shares CPUs.
CpuAsk = tuple[int, ...]


def named_policy(pod: Template) -> str:
    """The topology policy that the pod is held to. Only Guaranteed pods are."""
    policy = pod.annotations.get(POLICY_ANNOTATION, "")
    return policy if pod.qos == "Guaranteed" and policy != "none" else ""


class Cells(Holdings[CpuAsk]):
    """`taken` has each node's CPUs by cell. An offer's refusal is the number, from 1, of the container that fails.

    A Numatopology shows which CPUs are busy but not whose they are, so they are shared out among the node's pods as
    the kubelet would have placed them. That guess matters only when such a pod leaves.
    """

    freed_by_eviction = False

    def __init__(self, state: State) -> None:
        super().__init__(state)
        manifests = {each["metadata"]["name"]: each for each in state.cluster.manifests.get("Numatopology", ())}
        self.topologies = [read_topology(manifests[name]) if name in manifests else None for name in state.nodes.names]
        count = len(self.topologies)
        width = max([1, *(len(each.sizes) for each in self.topologies if each)])
        self._sizes, self._room, self._unclaimed, self.taken = np.zeros((4, count, width))
        self._free_reserved = np.zeros(count)
        self.known, self.static, self._managed = np.full((3, count), False)
        self.policies: dict[str, Mask] = {}
        for row, each in enumerate(self.topologies):
            if each:
                cells = slice(len(each.sizes))
                self._sizes[row, cells], self._room[row, cells] = each.sizes, each.free
                self._unclaimed[row, cells], self._free_reserved[row] = each.busy, each.free_reserved
                self.known[row], self.static[row] = True, each.static
                self._managed[row] = each.static and each.lists_cpus and each.policy not in ("", "none")
                if each.policy not in self.policies:
                    self.policies[each.policy] = np.full(count, False)
                self.policies[each.policy][row] = True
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
        """The snapshot's pods that have left, and given back CPUs whose cells were guessed."""
        self._catch_up()
        return [key for key, parts in self._guessed.items() if self._held.get(key, (0, None))[1] is not parts]

    def _ask(self, pod: Template) -> CpuAsk | None:
        # A request is kept in thousandths.
        asked = (divmod(each.requests.get("cpu", 0), 1000) for each in pod.containers)
        cpus = tuple(0 if rest else whole for whole, rest in asked)
        return cpus if pod.qos == "Guaranteed" and any(cpus) else None

    def _recorded(self, pod: Pod, row: int) -> Vector | None:
        ask = self.ask(pod.template)
        if ask is None or not self._managed[row]:
            return None
        if self._read:
            # It came after the snapshot, so the Numatopology does not count it yet.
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

    def _rebuild(self) -> None:
        """The scheduler carries its own picks from cycle to cycle, so nothing changes."""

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
    """For each node, what its 0, 1, 2 and so on largest cells add up to."""
    sums = np.zeros((len(amounts), amounts.shape[1] + 1))
    sums[:, 1:] = np.sort(amounts)[:, ::-1].cumsum(1)
    return sums


def _fewest(amounts: Vector, cpus: int) -> Rows:
    """How many cells it takes to hold the CPUs; more than there are if they cannot."""
    counts: Rows = (_best_sums(amounts) < cpus).sum(1)
    return counts


def _take(free: Vector, cpus: int) -> Vector:
    """CPUs from the fewest cells, and of such sets the one whose highest cells are lowest. None if too few are free."""
    left, lacking = _fewest(free, cpus), np.full(len(free), float(cpus))
    offered, nodes = np.zeros(free.shape), np.arange(len(free))
    for cell in reversed(range(free.shape[1])):
        needed = _best_sums(free[:, :cell])[nodes, np.minimum(left, cell)] < lacking
        offered[:, cell] = free[:, cell] * needed
        left, lacking = left - needed, lacking - offered[:, cell]
    part: Vector = np.clip(cpus - (offered.cumsum(1) - offered), 0, offered) * (lacking <= 0)[:, None]
    return part
