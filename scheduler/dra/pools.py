"""The resource pools that each node can allocate from, in the order that they are tried (`GatherPools`)."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec import Struct, field

from scheduler.dra.features import PARTITIONABLE, Features
from scheduler.model.columns import Mask, Nodes
from scheduler.model.dra import Device, Reach, ResourceSlice

PoolId = tuple[str, str]
"""The driver and the pool's name."""


class Pool(Struct, frozen=True, eq=False):
    """A pool as some nodes see it."""

    id: PoolId
    devices: Sequence[Device] = ()
    counters: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    incomplete: bool = False
    invalid: str = ""
    """Why it is invalid."""

    @property
    def name(self) -> str:
        return "/".join(self.id)


def reached(reach: Reach, nodes: Nodes) -> Mask:
    return np.arange(len(nodes)) == nodes.row.get(reach.node, -1) if reach.node else nodes.matching_any(reach.terms)


def by_pool(slices: Iterable[ResourceSlice]) -> dict[PoolId, list[ResourceSlice]]:
    pools = defaultdict(list)
    for piece in sorted(slices, key=lambda piece: (piece.driver, piece.pool, piece.name)):
        pools[piece.driver, piece.pool].append(piece)
    return pools


def newest(slices: Sequence[ResourceSlice]) -> list[ResourceSlice]:
    generation = max(piece.generation for piece in slices)
    return [piece for piece in slices if piece.generation == generation]


def gather_pools(slices: Iterable[ResourceSlice], nodes: Nodes, features: Features) -> list[list[Pool]]:
    """Each node's pools. Before 1.36 their order is random, so the order of later versions stands for it."""
    found: list[list[Pool]] = [[] for _ in nodes.names]
    for members in by_pool(slices).values():
        seen: dict[int, dict[ResourceSlice, list[Device]]] = defaultdict(dict)
        for piece in members:
            if PARTITIONABLE not in features and (piece.reach is None or piece.counter_sets):
                continue
            if piece.reach:
                devices = list(piece.devices)
                for row in _rows(piece.reach, nodes):
                    seen[row][piece] = devices
                continue
            for device in piece.devices:
                for row in _rows(device.reach, nodes):
                    seen[row].setdefault(piece, []).append(device)
        views: dict[object, Pool | None] = {}
        for row, own in seen.items():
            key = tuple(piece if piece.reach else tuple(devices) for piece, devices in own.items())
            if key not in views:
                views[key] = _pool(own, members, features)
            if pool := views[key]:
                found[row].append(pool)
    waits = {pool: any(device.binding_conditions for device in pool.devices) for pool in set().union(*found)}
    return [sorted(pools, key=waits.__getitem__) for pools in found]


def _rows(reach: Reach, nodes: Nodes) -> list[int]:
    if reach.node:
        return [nodes.row[reach.node]] if reach.node in nodes.row else []
    rows: list[int] = nodes.matching_any(reach.terms).nonzero()[0].tolist()
    return rows


def _pool(seen: Mapping[ResourceSlice, list[Device]], members: list[ResourceSlice], features: Features) -> Pool | None:
    """`seen` has the slices and devices that reach the node. None if a newer generation does not."""
    whole = own = newest(list(seen))
    first = own[0]
    if len(own) != first.slice_count and features.skips_unusable_pools:
        whole = newest(members)
        if whole[0].generation > first.generation:
            return None
    pool_id, incomplete = (first.driver, first.pool), len(whole) != first.slice_count
    if incomplete and features.skips_unusable_pools:
        return Pool(pool_id, incomplete=True)
    counters = {name: amounts for piece in whole for name, amounts in piece.counter_sets.items()}
    devices = [device for piece in own for device in seen[piece]]
    if invalid := _duplicate_device(own) or (_counter_fault(whole, counters) if PARTITIONABLE in features else ""):
        # 1.32 searches an invalid pool, and fails only once it finds a device there.
        return Pool(pool_id, devices if features.minor < 33 else (), incomplete=incomplete, invalid=invalid)
    return Pool(pool_id, devices, counters, incomplete)


def _duplicate_device(slices: list[ResourceSlice]) -> str:
    names = set()
    for device in (device for piece in slices for device in piece.devices):
        if device.name in names:
            return f"duplicate device name {device.name}"
        names.add(device.name)
    return ""


def _counter_fault(slices: list[ResourceSlice], counters: Mapping[str, Mapping[str, int]]) -> str:
    if len(counters) < sum(len(piece.counter_sets) for piece in slices):
        return "duplicate counter set name"
    consumed = (counter for piece in slices for device in piece.devices for counter in device.counters)
    missing = ((shared, name) for shared, name, _ in consumed if name not in counters.get(shared, ()))
    return next((f"counter {name} not found in counter set {shared}" for shared, name in missing), "")
