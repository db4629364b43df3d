"""The reasons for which nodes fail a pod's filters, as in upstream's `FitError`."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import Struct

from scheduler.dra.descriptions import device_shortfall
from scheduler.framework.fits import Checks
from scheduler.framework.interface import Check
from scheduler.model.columns import ALL, Mask
from scheduler.model.pods import Template
from scheduler.model.quantities import format_quantity
from scheduler.model.state import State


class FilterFailure(Struct, frozen=True):
    check: Check
    nodes: Mask


def filter_failures(checks: Checks, scope: Mask) -> list[FilterFailure]:
    """The failures that the nodes in `scope` report.

    A node reports only its first failing plugin. Within a plugin, later filters still run after a resolvable failure.
    """
    every = [check for members in checks.values() for of_filter in members for check in of_filter]
    if outright := [check for check in every if check.outright]:
        return [FilterFailure(outright[0], scope)]
    found, every_node = [], scope
    early = [check for check in every if check.early]
    for members in [[early], *checks.values()]:
        plugin_scope = scope
        for of_filter in members:
            filter_scope = plugin_scope
            for check in of_filter:
                refused = filter_scope & ~check.admits(ALL)
                if not np.count_nonzero(refused):
                    continue
                if check.aborts:
                    return [FilterFailure(check, every_node)]
                found.append(FilterFailure(check, refused))
                scope = scope & ~refused
                if not check.adds_up:
                    filter_scope = filter_scope & ~refused
                if not check.resolvable:
                    plugin_scope = plugin_scope & ~refused
    return found


def failed_checks_at(checks: Checks, row: int) -> list[Check]:
    """The checks that one node reports as failed, when each plugin has one filter."""
    for (of_filter,) in checks.values():
        if failed := [check for check in of_filter if not check.admits(row)]:
            return failed if failed[0].adds_up else failed[:1]
    return []


def failed_checks(checks: Checks, scope: Mask, given: Mapping[Check, Mask]) -> list[FilterFailure]:
    """`failed_checks_at` for all the nodes in `scope`. `given` has the nodes that some of the checks admit."""
    found = []
    for (of_filter,) in checks.values():
        reporting = scope
        for check in of_filter:
            refused = reporting & ~(given[check] if check in given else check.admits(ALL))
            if np.count_nonzero(refused):
                found.append(FilterFailure(check, refused))
                if not check.adds_up:
                    reporting = reporting & ~(refused & scope)
                scope = scope & ~refused
    return found


def count_reasons(found: Iterable[FilterFailure]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for failure in found:
        counts[failure.check.reason] += int(np.count_nonzero(failure.nodes))
    return counts


def format_reasons(counts: Mapping[str, int]) -> str:
    """`10 Insufficient cpu, 2 Too many pods`. kube-scheduler and Volcano sort the entries as strings."""
    return ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items() if count))


def shortfall(pod: Template, state: State, allowed: Mask) -> str:
    """`allowed` are the nodes that the pod could use if they were empty."""
    count = int(np.count_nonzero(allowed))
    if not count:
        return "No node passes its selectors, tolerations and volumes, however empty."
    sentences = []
    fits = allowed
    for resource, amount in pod.demand.items():
        free = state.nodes.allocatable[resource] - state.future_used[resource]
        enough = (free >= amount) & allowed
        fits = fits & enough
        if not np.count_nonzero(enough):
            free = np.maximum(free[allowed], 0)
            asked, most, total = (format_quantity(resource, int(value)) for value in (amount, free.max(), free.sum()))
            room = (
                f"The one node that it may use has {most} free."
                if count == 1
                else f"The {count:,} nodes that it may use have {total} free in all, and none has more than {most}."
            )
            sentences.append(f"It asks for {asked} {resource}. {room}")
    if not sentences and not fits.any():
        return f"Each resource that it asks for is free on one of the {count} nodes that it may use, but none has all."
    return " ".join([*sentences, *device_shortfall(pod, state, allowed)])
