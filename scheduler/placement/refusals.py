"""Why nodes refuse a pod, as the schedulers report it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from scheduler.filters.base import Check
from scheduler.model.columns import ALL, Mask
from scheduler.placement.view import Checks


@dataclass(frozen=True)
class Refusal:
    check: Check
    nodes: Mask


def refusals(checks: Checks, scope: Mask) -> list[Refusal]:
    """The reasons that the nodes in `scope` report.

    A node reports only its first failing plugin. Within one, a resolvable failure lets the later filters speak too.
    """
    every = [check for members in checks.values() for each in members for check in each]
    if outright := [check for check in every if check.outright]:
        return [Refusal(outright[0], scope)]
    found = []
    early = [check for check in every if check.early]
    for members in [[early], *checks.values()]:
        plugin_scope = scope
        for each in members:
            filter_scope = plugin_scope
            for check in each:
                refused = filter_scope & ~check.admits(ALL)
                if not np.count_nonzero(refused):
                    continue
                found.append(Refusal(check, refused))
                scope = scope & ~refused
                if not check.adds_up:
                    filter_scope = filter_scope & ~refused
                if not check.resolvable:
                    plugin_scope = plugin_scope & ~refused
    return found


def refusals_at(checks: Checks, row: int) -> list[Check]:
    """What one node reports, where each plugin has one filter."""
    for (each,) in checks.values():
        if failed := [check for check in each if not check.admits(row)]:
            return failed if failed[0].adds_up else failed[:1]
    return []


def count_reasons(found: Iterable[Refusal]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for each in found:
        counts[each.check.reason] += int(np.count_nonzero(each.nodes))
    return counts


def listed(counts: Mapping[str, int]) -> str:
    """`10 Insufficient cpu, 2 Too many pods`: both schedulers sort these as strings."""
    return ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items() if count))
