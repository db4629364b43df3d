"""Telling the pods that a change moves from those that ties move anyway.

A workload's pods stand in for one another, so two runs are apart by the fewest pods that would have to move to make
one like the other. That is counted in three ways, since ties may hide a change from any one: by node, by kind of node,
and by how the pods are bunched, wherever that is. What counts is how much further apart the two configs are than two
seeds of one config.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from scheduler.analysis.sampling import NO_NODE, Sample
from scheduler.analysis.statistics import half_width
from scheduler.model.columns import Rows, Vector
from scheduler.model.nodes import Node

SEEDS_TRACED = 20
"""Pods are followed on so many seeds at most, as each keeps the node of every pod."""

# A workload and a place for each pod. Place 0 is pending.
Layout = tuple[Rows, Rows]


def movement(a: Sequence[Sample], b: Sequence[Sample], nodes: Sequence[Node]) -> tuple[dict[str, int], dict[str, int]]:
    """By workload: the pods that the change moves, and those that ties move under `a` alone. Most come first."""
    names = list(dict.fromkeys(name for each in (*a, *b) for name in each.homes or ()))
    places = list(dict.fromkeys(name for each in (*a, *b) for name in each.nodes))
    numbers, rows = ({name: index for index, name in enumerate(each)} for each in (names, ["", *places]))
    layouts = [[_layout(each, numbers, rows) for each in side] for side in (a, b)]
    kinds = _kinds(places, nodes)
    width = len(rows)
    views: list[Callable[[Layout], Layout]] = [
        lambda layout: layout,
        lambda layout: (layout[0], kinds[layout[1]]),
        lambda layout: _bunches(layout, width),
    ]
    moved, by_ties = np.zeros(len(names)), None
    for view in views:
        first, second = ([view(each) for each in side] for side in layouts)
        between, *within = (
            np.array([_apart(x, y, len(names), width) for x, y in zip(one, other, strict=True)])
            for one, other in ((first, second), (first, first[1:] + first[:1]), (second, second[1:] + second[:1]))
        )
        by_ties = within[0].mean(0) if by_ties is None else by_ties
        excess = between - np.where(within[0].mean(0) <= within[1].mean(0), *within)
        tests = len(views) * int(between.any(0).sum())
        moved = np.maximum(moved, excess.mean(0) * (excess.mean(0) > half_width(excess, tests)))
    assert by_ties is not None
    return _by_name(names, moved), _by_name(names, by_ties)


def _layout(sample: Sample, numbers: dict[str, int], rows: dict[str, int]) -> Layout:
    homes = sample.homes or {}
    workloads = np.repeat(np.array([numbers[name] for name in homes], np.intp), [len(each) for each in homes.values()])
    own = np.fromiter(chain.from_iterable(homes.values()), np.intp, len(workloads))
    return workloads, np.array([0, *(rows[name] for name in sample.nodes)])[own - NO_NODE]


def _kinds(names: list[str], nodes: Sequence[Node]) -> Rows:
    """For each place. Nodes are of a kind if they differ only in labels that no two nodes share."""
    shared = Counter(label for node in nodes for label in node.labels.items())
    traits = {
        node.name: (
            frozenset(node.allocatable.items()),
            node.taints,
            frozenset(label for label in node.labels.items() if shared[label] > 1),
        )
        for node in nodes
    }
    numbers: dict[object, int] = {}
    return np.array([0, *(numbers.setdefault(traits.get(name), len(numbers) + 1) for name in names)])


def _bunches(layout: Layout, width: int) -> Layout:
    """Each workload's nodes renumbered from 1, the one with most of its pods first."""
    pairs, which, sizes = np.unique(layout[0] * width + layout[1], return_inverse=True, return_counts=True)
    workloads, is_pending = pairs // width, pairs % width == 0
    order = np.lexsort((-sizes, is_pending, workloads))
    ranks = np.empty(len(pairs), np.intp)
    ranks[order] = np.arange(len(pairs)) - workloads.searchsorted(workloads) + 1
    return layout[0], np.where(is_pending, 0, ranks)[which]


def _apart(one: Layout, other: Layout, workloads: int, width: int) -> Vector:
    pairs, which = np.unique(np.concatenate([each[0] * width + each[1] for each in (one, other)]), return_inverse=True)
    surplus = np.bincount(which, np.repeat([1.0, -1.0], [len(one[0]), len(other[0])]), len(pairs))
    left, came = (np.bincount(pairs // width, (surplus * sign).clip(0), workloads) for sign in (1, -1))
    return np.maximum(left, came).astype(float)


def _by_name(names: list[str], pods: Vector) -> dict[str, int]:
    whole = np.floor(pods + 0.5).astype(int)
    return {names[index]: int(whole[index]) for index in np.argsort(-whole, kind="stable") if whole[index]}
