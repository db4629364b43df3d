"""kube-scheduler's messages for an unschedulable pod, as `FitError` words them."""

from collections.abc import Mapping

from scheduler.framework.filter_failures import FilterFailure, count_reasons, format_reasons

GATED = "Scheduling is blocked due to non-empty scheduling gates"
NOT_TRIED_AGAIN = "It was waiting for room, and the run ended before it was tried again."
NO_NODES = "no nodes available to schedule pods"


def no_nodes_available(nodes: int, reasons: Mapping[str, int]) -> str:
    return f"0/{nodes} nodes are available: {format_reasons(reasons)}."


def fit_error(nodes: int, failures: list[FilterFailure], *, counts_narrowed: bool) -> str:
    """`counts_narrowed` says whether nodes excluded by PreFilter are counted, as they are from 1.32."""
    if not nodes:
        return NO_NODES
    if failures[0].check.outright:
        return f"0/{nodes} nodes are available: {failures[0].check.reason}."
    counted = (failure for failure in failures if counts_narrowed or not failure.check.early)
    return no_nodes_available(nodes, count_reasons(counted))
