"""Telling the pods that a change moves from those that ties move anyway.

A workload's pods are interchangeable, so the distance between two runs is the fewest pods that must move to make them
equal. Ties may hide a change, so it is measured three ways: by node, by kind of node, and by how many pods share a
node. What counts is how much further apart the two configs are than two seeds of one config.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from scheduler.analysis.compare.differences import half_width
from scheduler.analysis.sampling import NO_NODE, Sample
from scheduler.model.columns import Rows, Vector
from scheduler.model.nodes import Node

SEEDS_TRACED = 20
"""Pods are traced on at most this many seeds, since each such sample keeps the node of every pod."""

# The workload's number and the node's number of each pod. Node 0 means pending.
Layout = tuple[Rows, Rows]


def movement(a: Sequence[Sample], b: Sequence[Sample], nodes: Sequence[Node]) -> tuple[dict[str, int], dict[str, int]]:
    """By workload: the pods that the change moves, and those that ties move under `a` alone. Most come first."""
    names = list(dict.fromkeys(name for sample in (*a, *b) for name in sample.homes or ()))
    node_names = list(dict.fromkeys(name for sample in (*a, *b) for name in sample.nodes))
    numbers, rows = ({name: index for index, name in enumerate(keys)} for keys in (names, ["", *node_names]))
    layouts = [[_layout(sample, numbers, rows) for sample in side] for side in (a, b)]
    kinds = _kinds(node_names, nodes)
    width = len(rows)
    views: list[Callable[[Layout], Layout]] = [
        lambda layout: layout,
        lambda layout: (layout[0], kinds[layout[1]]),
        lambda layout: _ranked_by_size(layout, width),
    ]
    moved, by_ties = np.zeros(len(names)), None
    for view in views:
        first, second = ([view(layout) for layout in side] for side in layouts)
        between, *within = (
            np.array([_distance(x, y, len(names), width) for x, y in zip(left, right, strict=True)])
            for left, right in ((first, second), (first, first[1:] + first[:1]), (second, second[1:] + second[:1]))
        )
        by_ties = within[0].mean(0) if by_ties is None else by_ties
        excess = between - np.where(within[0].mean(0) <= within[1].mean(0), *within)
        tests = len(views) * int(between.any(0).sum())
        moved = np.maximum(moved, excess.mean(0) * (excess.mean(0) > half_width(excess, tests)))
    assert by_ties is not None
    return _by_name(names, moved), _by_name(names, by_ties)


def _layout(sample: Sample, numbers: dict[str, int], rows: dict[str, int]) -> Layout:
    placed = sample.homes or {}
    workloads = np.repeat(np.array([numbers[name] for name in placed], np.intp), list(map(len, placed.values())))
    own = np.fromiter(chain.from_iterable(placed.values()), np.intp, len(workloads))
    return workloads, np.array([0, *(rows[name] for name in sample.nodes)])[own - NO_NODE]


def _kinds(names: list[str], nodes: Sequence[Node]) -> Rows:
    """The kind of each node. Nodes are of one kind if they differ only in labels that no two nodes share."""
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


def _ranked_by_size(layout: Layout, width: int) -> Layout:
    """Each workload's nodes renumbered from 1, the one with most of its pods first."""
    pairs, which, sizes = np.unique(layout[0] * width + layout[1], return_inverse=True, return_counts=True)
    workloads, is_pending = pairs // width, pairs % width == 0
    order = np.lexsort((-sizes, is_pending, workloads))
    ranks = np.empty(len(pairs), np.intp)
    ranks[order] = np.arange(len(pairs)) - workloads.searchsorted(workloads) + 1
    return layout[0], np.where(is_pending, 0, ranks)[which]


def _distance(left: Layout, right: Layout, workloads: int, width: int) -> Vector:
    pairs, which = np.unique(np.concatenate([side[0] * width + side[1] for side in (left, right)]), return_inverse=True)
    surplus = np.bincount(which, np.repeat([1.0, -1.0], [len(left[0]), len(right[0])]), len(pairs))
    gone, came = (np.bincount(pairs // width, (surplus * sign).clip(0), workloads) for sign in (1, -1))
    return np.maximum(gone, came).astype(float)


def _by_name(names: list[str], pods: Vector) -> dict[str, int]:
    whole = np.floor(pods + 0.5).astype(int)
    return {names[index]: int(whole[index]) for index in np.argsort(-whole, kind="stable") if whole[index]}
