"""Explains a decision by filtering and scoring its pod again, on a scheduler whose state is as it was then."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from scheduler.config.resolved import Resolved
from scheduler.dra.descriptions import device_shortfall, devices_given
from scheduler.errors import InputError
from scheduler.framework.interface import Scope
from scheduler.framework.scheduler import Demand, NodeEvaluation, Scheduler
from scheduler.framework.ties import TOLERANCE
from scheduler.model.columns import Mask
from scheduler.model.log import Op
from scheduler.model.result import Explanation, NodeScore
from scheduler.simulation.demand import unserved_reason
from scheduler.simulation.log_index import Decision

OUTDATED = "This release works the decision out differently from the one that ran. Run it again."
_NEVER_TRIED = "The scheduler never looked for a node for it. These are the nodes as the run left them."
_NOT_SEEN = "The API server refuses the pod, so no scheduler sees it."


class PodQuestion(Struct, frozen=True, kw_only=True):
    """Why a pod went to its node, with all that the log says of it."""

    pod: str
    at: float | None
    decision: Decision | None
    evictions: list[tuple[int, int]]
    """In a plain run, the log index and the row of each of its evictions."""


def explain_pod(scheduler: Scheduler, config: Resolved, demand: Demand, question: PodQuestion) -> Explanation:
    """The scheduler is as it was just before the decision or, without one, at the question's time."""
    state, pod, at = scheduler.state, question.pod, question.at
    if pod in state.refused and state.admission:
        refusal = state.admission.refusal(pod)
        notes = [f"{refusal.arithmetic} {_NOT_SEEN}".strip()]
        return Explanation(pod=pod, node=None, nodes={}, refused={}, message=refusal.reason, notes=notes)
    if pod not in state.unbound or not (demand.wants(state.pods[pod]) or pod in state.created):
        raise InputError(f"this run had no pod {pod} to place" + ("" if at is None else " by then"))
    if not scheduler.serves(state.pods[pod]):
        message = unserved_reason(state.pods[pod], config)
        explanation = Explanation(pod=pod, node=None, nodes={}, refused={}, message=message)
    elif question.decision is None:
        explanation = _explain_evaluation(pod, None, scheduler.evaluate(state.pods[pod]), state.nodes.names)
        explanation.notes.append(_NEVER_TRIED)
    else:
        explanation = _explain_decision(scheduler, pod, question.decision)
    explanation.notes += _eviction_notes(question, state.nodes.names)
    return explanation


def scores_by_node(evaluation: NodeEvaluation, names: list[str]) -> dict[str, NodeScore]:
    """The candidates' scores, best first."""
    rows = evaluation.candidates
    totals = sum(evaluation.scores.values(), np.zeros(len(rows)))
    columns = {name: scores.tolist() for name, scores in evaluation.scores.items()}
    return {
        names[rows[at]]: NodeScore({name: column[at] for name, column in columns.items()}, float(totals[at]))
        for at in np.argsort(-totals, kind="stable").tolist()
    }


def _explain_evaluation(pod: str, node: str | None, evaluation: NodeEvaluation, names: list[str]) -> Explanation:
    nodes = scores_by_node(evaluation, names)
    totals = [score.total for score in nodes.values()]
    ties = [name for name, score in nodes.items() if score.total >= totals[0] - TOLERANCE]
    if node in ties:
        nodes = {node: nodes[node]} | nodes
    refused: dict[str, list[str]] = defaultdict(list)
    for failure in evaluation.failures:
        refused[failure.check.reason] += [names[row] for row in failure.nodes.nonzero()[0].tolist()]
    return Explanation(
        pod=pod,
        node=node,
        nodes=nodes,
        refused={reason: sorted(refusing) for reason, refusing in refused.items()},
        unscored=sorted(names[row] for row in {*evaluation.feasible.tolist()} - {*evaluation.candidates.tolist()}),
        ties=ties if len(ties) > 1 else [],
        margin=(0.0 if len(ties) > 1 else totals[0] - totals[1]) if len(totals) > 1 else None,
        message=evaluation.message,
        notes=list(evaluation.notes),
    )


def _explain_decision(scheduler: Scheduler, key: str, decision: Decision) -> Explanation:
    state, op, row = scheduler.state, decision.op, decision.row
    names = state.nodes.names
    passed_over: dict[str, Mask] = {
        narrowing.reason: np.unpackbits(np.frombuffer(narrowing.rows, np.uint8), count=len(names)).astype(bool)
        for narrowing in decision.narrowings
    }
    within = ~np.any(list(passed_over.values()), axis=0) if passed_over else None
    evaluation = scheduler.evaluate(state.pods[key], None if op is Op.FAIL else decision.start, within)
    explanation = _explain_evaluation(key, None if op is Op.FAIL or decision.undone else names[row], evaluation, names)
    explanation.at = decision.at
    for reason, mask in passed_over.items():
        if mask.any():
            explanation.refused[reason] = sorted(names[skipped] for skipped in mask.nonzero()[0].tolist())
    if op is Op.FAIL:
        explanation.notes += _device_notes(scheduler, key, evaluation)
        return explanation
    explanation.notes += devices_given(state.pods[key].template, row, state)
    if decision.undone:
        cause = "room there was not free yet" if op is Op.PIPELINE else "its job could not start whole"
        explanation.notes.append(f"It was given {names[row]}, but not bound, as {cause}.")
    found, total = explanation.nodes.get(names[row]), decision.total
    if op is Op.BIND and (found is None or (total is not None and abs(found.total - total) > 1e-6)):
        explanation.notes.append(OUTDATED)
    return explanation


def _device_notes(scheduler: Scheduler, key: str, evaluation: NodeEvaluation) -> list[str]:
    state = scheduler.state
    never = [failure.nodes for failure in evaluation.failures if failure.check.scope is Scope.FIXED]
    return device_shortfall(state.pods[key].template, state, ~np.any([~state.nodes.everywhere, *never], axis=0))


def _eviction_notes(question: PodQuestion, nodes: list[str]) -> Iterator[str]:
    """In a plain run a victim's replacement has the victim's name."""
    before = None
    for index, row in question.evictions:
        if question.decision and index > question.decision.index:
            yield f"It was evicted from {nodes[row]} later in the run."
        else:
            before = nodes[row]
    if before:
        yield f"It was evicted from {before}. This is about the replacement that its controller made."
