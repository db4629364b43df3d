"""Evaluates one pod on all nodes, for an explanation. It reads only the state, where a reservation is a nomination."""

import numpy as np

from scheduler.framework.filter_failures import FilterFailure, filter_failures
from scheduler.framework.interface import fixed_check
from scheduler.framework.scheduler import NodeEvaluation
from scheduler.model.columns import Mask
from scheduler.model.pods import Pod
from scheduler.schedulers.yunikorn import metadata
from scheduler.schedulers.yunikorn.config import SCORER
from scheduler.schedulers.yunikorn.partition import IN_PLACEHOLDER, PartitionContext
from scheduler.schedulers.yunikorn.reasons import unschedulable_message


def evaluate_nodes(partition: PartitionContext, pod: Pod, start: int | None, within: Mask | None) -> NodeEvaluation:
    state, nodes = partition.state, partition.nodes
    if nodes.nodes is not state.nodes:
        partition.refresh_nodes()
    reserved = partition.nominations()
    own = reserved.get(pod.key)
    free, schedulable = state.nodes.everywhere.copy(), ~state.nodes.unschedulable
    free[list(reserved.values())] = False
    if metadata.required_node(pod):
        free = schedulable = state.nodes.everywhere
    elif own is not None:
        free[own] = schedulable[own] = True
    within = state.nodes.everywhere if within is None else within
    fit, scope = nodes.fit(pod.template), free & schedulable & within
    closed = {"node(s) were unschedulable": ~schedulable, "node(s) were reserved for another pod": schedulable & ~free}
    found = [FilterFailure(fixed_check(reason, ~mask), mask & within) for reason, mask in closed.items()]
    feasible = candidates = np.flatnonzero(fit.mask() & scope)
    notes = []
    if start is not None and start >= IN_PLACEHOLDER:
        row = start - IN_PLACEHOLDER
        feasible, candidates = np.union1d(feasible, [row]), np.array([row])
        notes.append(f"It replaced a placeholder on {state.nodes.names[row]}, so no other node was tried.")
    elif own is not None:
        candidates = np.array([own]) if start is not None and own in feasible else feasible
        notes.append(f"It had reserved {state.nodes.names[own]}, which is tried before any other node.")
    found += filter_failures(fit.checks, scope)
    refused = [FilterFailure(failure.check, failure.nodes.copy()) for failure in found]
    for failure in refused:
        failure.nodes[feasible] = False
    message = unschedulable_message(pod, fit, scope) if within.any() else "A limit held it, so no node was tried."
    return NodeEvaluation(
        feasible=feasible,
        candidates=candidates,
        scores={SCORER: 100 * (1 - nodes.scores(candidates))},
        failures=[failure for failure in refused if failure.nodes.any()],
        message="" if len(feasible) else message,
        notes=notes,
    )
