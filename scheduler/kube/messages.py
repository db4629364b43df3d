"""kube-scheduler's words for a pod that it cannot place."""

from collections.abc import Mapping

from scheduler.placement.refusals import Refusal, count_reasons, listed

GATED = "Scheduling is blocked due to non-empty scheduling gates"
NO_NODES = "no nodes available to schedule pods"


def sentence(nodes: int, reasons: Mapping[str, int]) -> str:
    return f"0/{nodes} nodes are available: {listed(reasons)}."


def unschedulable(nodes: int, refusals: list[Refusal], *, counts_narrowed: bool) -> str:
    """`counts_narrowed`: whether the nodes that a pre-filter left out are counted, as they are from 1.32."""
    if not nodes:
        return NO_NODES
    if refusals[0].check.outright:
        return f"0/{nodes} nodes are available: {refusals[0].check.reason}."
    return sentence(nodes, count_reasons(each for each in refusals if counts_narrowed or not each.check.early))
