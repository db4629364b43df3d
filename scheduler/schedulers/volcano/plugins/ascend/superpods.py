"""Logical SuperPoDs: a job's pods are placed in blocks, each on the nodes of one physical SuperPoD."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import msgspec
import numpy as np
from msgspec import Struct

from scheduler.model.columns import Rows
from scheduler.model.nodes import Node
from scheduler.model.state import State
from scheduler.schedulers.volcano.plugins.ascend.jobs import NpuJob, npu_resource
from scheduler.schedulers.volcano.plugins.ascend.settings import NpuSettings, parse_int


class NoPlanError(Exception):
    """A job cannot be planned. The message is the real plugin's."""


class RankNodes(Struct, frozen=True):
    """Where one rank's pod is and was, as node rows."""

    held: int | None = None
    """The node that its pod is still on."""
    former: int | None = None
    """The node that its pod was on, if the job is to go back there."""


class _DeviceInfo(msgspec.Struct):
    number: int = msgspec.field(default=0, name="SuperPodID")


def super_pod_ids(state: State) -> Rows:
    """Each node's SuperPoD, or -1. Read from its device ConfigMap or, if the snapshot lacks that, from the node."""

    def read() -> Rows:
        manifests = state.cluster.manifests.get("ConfigMap", ())
        maps = {manifest["metadata"]["name"]: manifest.get("data") or {} for manifest in manifests}
        numbers = (_id_of(node, maps.get(f"mindx-dl-deviceinfo-{node.name}", {})) for node in state.nodes.list)
        return np.array([-1 if number is None or number >= 2**31 else max(number, -1) for number in numbers], np.intp)

    return state.nodes.memo("super pods", read)


def _id_of(node: Node, data: Mapping[str, object]) -> int | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(str(data.get("DeviceInfoCfg")), type=_DeviceInfo).number
    return parse_int(node.annotations.get("superPodID") or node.labels.get("huawei.com/topotree.superpodid"))


def block_size(job: NpuJob, state: State, settings: NpuSettings) -> int:
    """How many nodes a logical SuperPoD has. Raises `NoPlanError` for a job that the plugin refuses."""
    resource = npu_resource(job.npu_pods[0].template)
    asks = [pod.template.requests.get(resource, 0) for pod in job.npu_pods]
    node = state.nodes.memo(("super pod node", resource), lambda: _npus_of_a_node(state, resource))
    block, total = max(parse_int(job.annotation("sp-block")) or 0, 0), sum(asks)
    if not block:
        raise NoPlanError("sp-block(0) is invalid")
    if block % node and not block == total < node:
        raise NoPlanError(f"sp-block({block}) is not mutiple of node npu ({node})")
    size = max(block // node, 1)
    if size > settings.super_pod_size:
        raise NoPlanError(f"sp-block({block}/16={size}) is bigger than size of super-pod({settings.super_pod_size})")
    if len(asks) == 1 and total != block:
        raise NoPlanError(
            f"the sp-block<{block}> in annotations of standalone super-pod job should equal to "
            f"required npu num<{total}>"
        )
    if total % block:
        raise NoPlanError(f"distributed super-pod job require npu({total}) should be multiple of sp-block")
    if len(asks) > 1 and set(asks) != {node}:
        raise NoPlanError(f"distributed super-pod job require npu({total}) should be equal to node npu({node})")
    return size


def _npus_of_a_node(state: State, resource: str) -> int:
    members = (node for node, number in zip(state.nodes.list, super_pod_ids(state), strict=True) if number >= 0)
    return max((node.capacity.get(resource) or node.allocatable.get(resource, 0) for node in members), default=0) or 16


class SuperPodPlanner:
    """Chooses a node for every rank at once, from the nodes that the job's first pod may use."""

    def __init__(self, feasible: Sequence[int], ids: Rows, *, size: int, reserve: int, soft: bool) -> None:
        """Where the real plugin takes any node of a SuperPoD, this takes them in the order of `feasible`."""
        self._ids, self._size, self._reserve, self._soft = ids, size, reserve, soft
        self._count = len(feasible)
        self._free: dict[int, dict[int, None]] = defaultdict(dict)
        for row in feasible:
            self._free[int(ids[row])][row] = None

    def plan(self, ranks: Sequence[RankNodes], faulted: Collection[int]) -> list[int]:
        """The row of each rank."""
        none_bound = all(rank.held is None for rank in ranks)
        if none_bound and len(ranks) > self._count:
            raise NoPlanError(f"not enough node, npuTaskNum: {len(ranks)}, nodes: {self._count}")
        blocks = [ranks[first : first + self._size] for first in range(0, len(ranks), self._size)]
        # Every block keeps what it can before any takes a new node.
        kept = [[self._keep(rank, faulted) for rank in block] for block in blocks]
        chosen = [self._refill(block, rows, faulted) for block, rows in zip(blocks, kept, strict=True)]
        missing = [number for number, rows in enumerate(chosen) if not rows]
        possible = sum(len(group) // self._size for group in self._free.values())
        if possible < len(missing) and not (self._soft and none_bound):
            raise NoPlanError(f"select super pod failed, required {len(missing)}, total {possible}")
        for group in self._sources(missing):
            taken = chosen[missing.pop()] = list(group)[: self._size]
            for row in taken:
                del group[row]
        leftovers = (row for group in sorted(self._free.values(), key=len, reverse=True) for row in group)
        for number in missing:
            chosen[number] = [next(leftovers) for _ in blocks[number]]
        return [row for rows in chosen for row in rows]

    def _keep(self, rank: RankNodes, faulted: Collection[int]) -> int | None:
        row = rank.former if rank.held is None else rank.held
        if row is None:
            return None
        group = self._free[int(self._ids[row])]
        if rank.held is None and (row in faulted or row not in group):
            return None
        group.pop(row, None)
        return row

    def _refill(self, block: Sequence[RankNodes], rows: list[int | None], faulted: Collection[int]) -> list[int]:
        """Complete a block within its own SuperPoD, taking faulted nodes last. Empty if it must be chosen anew."""
        known = next((row for rank in block for row in (rank.held, rank.former) if row is not None), None)
        if known is None:
            return []
        group = self._free[int(self._ids[known])]
        if len(group) < rows.count(None):
            if any(rank.held is not None for rank in block):
                raise NoPlanError("selectNodeFromOriginVSuperPod failed, unschedulable")
            for row in rows:
                if row is not None:
                    self._free[int(self._ids[row])][row] = None
            return []
        spare = iter(sorted(group, key=lambda row: row in faulted))
        filled = [next(spare) if row is None else row for row in rows]
        for row in filled:
            group.pop(row, None)
        return filled

    def _sources(self, missing: list[int]) -> Iterator[dict[int, None]]:
        """The free nodes of the SuperPoD that each next block comes from, for as long as a block is missing."""
        size, reserve = self._size, self._reserve
        graded = [
            (*(divmod(len(group) - reserve, size) if len(group) >= reserve else (0, len(group) % size)), group)
            for group in self._free.values()
            if len(group) >= size
        ]
        for blocks, _, group in sorted(graded, key=lambda grade: (grade[1], grade[0])):
            if 1 <= blocks <= len(missing):
                yield from [group] * blocks
        for _, _, group in sorted(graded, key=lambda grade: grade[:2]):
            while missing and len(group) - reserve >= size:
                yield group
        while missing and any(len(group) >= size for _, _, group in graded):
            for _, _, group in sorted(graded, key=lambda grade: (-grade[1], grade[0], -len(grade[2]))):
                if missing and len(group) >= size:
                    yield group
