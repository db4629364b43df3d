"""More room for a pending pod or gang: larger nodes, or more of them."""

import heapq
import math
from collections import Counter, defaultdict

import numpy as np

from scheduler.analysis.plight import Plight
from scheduler.diagnosis import room
from scheduler.diagnosis.cures import by_scenario, diff_of
from scheduler.diagnosis.survey import listed
from scheduler.model.columns import Columns, Nodes, Vector
from scheduler.model.pods import Template
from scheduler.model.quantities import format_quantity, is_bytes
from scheduler.model.result import Cure
from scheduler.model.words import counted
from scheduler.snapshot.patches import Patch
from scheduler.snapshot.scenario import NodeCopies

_IN_THE_DIFF = 10


def larger_nodes(plight: Plight, spare: int) -> Cure | None:
    """The least that nodes lack to hold the pods, and `spare` more like the first."""
    nodes, free = plight.nodes, plight.free
    lacking: dict[int, Counter[str]] = defaultdict(Counter)
    for index, role in enumerate(plight.roles):
        pod = role.template
        counts = _cheapest(pod, len(role.pods) + spare * (index == 0), free, plight)
        if counts is None:
            return None
        free = room.after(free, pod, counts)
        for row in counts.nonzero()[0].tolist():
            lacking[row] |= Counter({name: _rounded_up(name, -free[name][row]) for name in pod.demand})
    more = {nodes.names[row]: short for row, short in lacking.items() if short}
    if not more:
        return None
    patches, before, after = [], {}, {}
    for name, short in more.items():
        has = nodes.list[nodes.row[name]].allocatable
        old, new = (
            {key: format_quantity(key, has[key] + each * sign) for key, each in short.items()} for sign in (0, 1)
        )
        patches.append(Patch(nodes=(name,), allocatable=new))
        if len(patches) <= _IN_THE_DIFF:
            before[name], after[name] = old, new
    amounts = [
        f"{format_quantity(name, each)} more {name}" for name, each in sum(more.values(), Counter[str]()).items()
    ]
    summary = f"Add {listed(amounts)}{' in all,' * (len(more) > 1)} on {listed(list(more))}."
    summary += " Other pods take part of it first." if spare else ""
    return by_scenario(summary, diff_of("allocatable", before, after), patch=patches)


def more_nodes(plight: Plight, rung: int) -> Cure | None:
    """`rung` + 1 copies of the smallest node that would take the largest of the pods."""
    nodes = plight.nodes
    pod = min((role.template for role in plight.roles), key=lambda each: _held_when_empty(each, nodes).sum())
    held = _held_when_empty(pod, nodes)
    if not held.any():
        return None
    like = nodes.names[int(np.where(held > 0, held, np.inf).argmin())]
    return by_scenario(f"Add {counted(rung + 1, 'node')} like {like}.", "", add_nodes=[NodeCopies(like, rung + 1)])


def _rounded_up(resource: str, amount: float) -> int:
    step = 2**20 if is_bytes(resource) else 1
    return math.ceil(amount / step) * step


def _held_when_empty(pod: Template, nodes: Nodes) -> Vector:
    return room.copies(pod, nodes.allocatable, nodes) * room.allowed_when_healthy(pod, nodes)


def _cheapest(pod: Template, count: int, free: Columns, plight: Plight) -> Vector | None:
    """How many of the pods go on each node, if each goes where least is lacking for it."""
    nodes = plight.nodes
    allowed = room.allowed_now(pod, nodes) & np.all([nodes.allocatable[name] > 0 for name in pod.demand], axis=0)
    apart = room.keep_apart(pod, pod, nodes)
    homes = {plight.result.placements.get(each.key, each.node) for each in plight.relatives} if apart else set()

    def short(row: int, held: float) -> float:
        return sum(max(held * amount - float(free[name][row]), 0) / amount for name, amount in pod.demand.items())

    heap = sorted((short(row, 1), row) for row in allowed.nonzero()[0].tolist() if nodes.names[row] not in homes)
    counts = np.zeros(len(nodes))
    for _ in range(count):
        if not heap:
            return None
        row = heapq.heappop(heap)[1]
        counts[row] += 1
        if not apart:
            heapq.heappush(heap, (short(row, counts[row] + 1) - short(row, counts[row]), row))
    return counts
