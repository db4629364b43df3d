"""One pod against the nodes, for an explanation. It reads the state alone, where a reservation is a nomination."""

import numpy as np

from scheduler.filters.base import fixed
from scheduler.model.columns import Mask
from scheduler.model.pods import Pod
from scheduler.placement.engine import Verdict
from scheduler.placement.refusals import Refusal, refusals
from scheduler.yunikorn import metadata
from scheduler.yunikorn.books import IN_PLACEHOLDER, Books
from scheduler.yunikorn.config import SCORER
from scheduler.yunikorn.reasons import refused_by_nodes


def verdict(books: Books, pod: Pod, start: int | None, within: Mask | None) -> Verdict:
    state, nodes = books.state, books.nodes
    if nodes.nodes is not state.nodes:
        books.refresh_nodes()
    reserved = books.nominations()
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
    found = [Refusal(fixed(reason, ~mask), mask & within) for reason, mask in closed.items() if (mask & within).any()]
    feasible = candidates = np.flatnonzero(fit.mask() & scope)
    notes = []
    if start is not None and start >= IN_PLACEHOLDER:
        row = start - IN_PLACEHOLDER
        feasible, candidates = np.union1d(feasible, [row]), np.array([row])
        notes.append(f"It replaced a placeholder on {state.nodes.names[row]}, so no other node was tried.")
    elif own is not None:
        candidates = np.array([own]) if start is not None and own in feasible else feasible
        notes.append(f"It had reserved {state.nodes.names[own]}, which is tried before any other node.")
    refused = [Refusal(each.check, each.nodes.copy()) for each in found + refusals(fit.checks, scope)]
    for each in refused:
        each.nodes[feasible] = False
    message = refused_by_nodes(pod, fit, scope) if within.any() else "A limit held it, so no node was tried."
    return Verdict(
        feasible=feasible,
        candidates=candidates,
        scores={SCORER: 100 * (1 - nodes.scores(candidates))},
        refusals=[each for each in refused if each.nodes.any()],
        message="" if len(feasible) else message,
        notes=notes,
    )
