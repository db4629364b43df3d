"""Why a pod went where it did: the run is brought back to that decision, which is then worked out again."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Mask
from scheduler.model.log import Log, Op, Step
from scheduler.model.result import Explanation, NodeScore
from scheduler.placement.engine import Engine, Options, Verdict
from scheduler.placement.ties import TOLERANCE
from scheduler.simulation.demand import unserved
from scheduler.simulation.folding import fold
from scheduler.simulation.performing import Performance
from scheduler.simulation.preparing import is_timed, prepare_run
from scheduler.snapshot.scenario import Scenario

_DECISIONS = (Op.BIND, Op.PIPELINE, Op.FAIL)
_SEQUELS = (Op.UNBIND, Op.START, Op.DELETE)
_OUTDATED = "This release works the decision out differently from the one that ran. Run it again."


def explain(
    cluster: Cluster,
    setup: Setup,
    log: bytes,
    pod: str,
    *,
    scenario: Scenario | None = None,
    seed: int = 0,
    at: float | None = None,
    prefer: Mapping[str, str] | None = None,
    compared: Sequence[Setup] = (),
) -> Explanation:
    """Explain the last decision on a pod, or the last by `at` seconds, given the inputs and the log of its run."""
    cluster, config, demand = prepare_run(cluster, setup, scenario, compared)
    recorded, options = Log.decode(log), Options(seed=seed, prefer=prefer, demand=demand)
    index = _last_decision(recorded, pod, at)
    timed = scenario is not None and is_timed(config, scenario)
    if timed or _made_pods_of_its_own(cluster, recorded, pod):
        engine = _run_again(Performance(cluster, config, scenario, options), recorded, index, pod, at)
    else:
        end = _steps_by(recorded, at) if index is None else index
        engine = fold(cluster, config, options, recorded.steps[:end], pod)
    state = engine.state
    if pod not in state.unbound or not (demand.wants(state.pods[pod]) or pod in state.created):
        raise InputError(f"this run had no pod {pod} to place" + ("" if at is None else " by then"))
    if not engine.serves(state.pods[pod]):
        explanation = Explanation(pod=pod, node=None, nodes={}, refused={}, message=unserved(state.pods[pod], config))
    elif index is None:
        explanation = explained(pod, None, engine.verdict(state.pods[pod]), state.nodes.names)
        explanation.notes.append(
            "The scheduler never looked for a node for it. These are the nodes as the run left them."
        )
    else:
        explanation = _decision(engine, recorded, index)
    if not timed:
        explanation.notes += _evictions(recorded, pod, index, _steps_by(recorded, at), state.nodes.names)
    return explanation


def scores_by_node(verdict: Verdict, names: list[str]) -> dict[str, NodeScore]:
    """Best first."""
    totals = sum(verdict.scores.values(), np.zeros(len(verdict.candidates)))
    columns = {name: scores.tolist() for name, scores in verdict.scores.items()}
    return {
        names[verdict.candidates[at]]: NodeScore({name: each[at] for name, each in columns.items()}, float(totals[at]))
        for at in np.argsort(-totals, kind="stable").tolist()
    }


def explained(pod: str, node: str | None, verdict: Verdict, names: list[str]) -> Explanation:
    nodes = scores_by_node(verdict, names)
    totals = [each.total for each in nodes.values()]
    ties = [name for name, each in nodes.items() if each.total >= totals[0] - TOLERANCE]
    if node in ties:
        nodes = {node: nodes[node]} | nodes
    refused: dict[str, list[str]] = defaultdict(list)
    for refusal in verdict.refusals:
        refused[refusal.check.reason] += [names[row] for row in refusal.nodes.nonzero()[0].tolist()]
    return Explanation(
        pod=pod,
        node=node,
        nodes=nodes,
        refused={reason: sorted(each) for reason, each in refused.items()},
        unscored=sorted(names[row] for row in {*verdict.feasible.tolist()} - {*verdict.candidates.tolist()}),
        ties=ties if len(ties) > 1 else [],
        margin=(0.0 if len(ties) > 1 else totals[0] - totals[1]) if len(totals) > 1 else None,
        message=verdict.message,
        notes=list(verdict.notes),
    )


def _decision(engine: Engine, log: Log, index: int) -> Explanation:
    state = engine.state
    names = state.nodes.names
    op, key, row, start, total = log.steps[index]
    passed_over: dict[str, Mask] = {
        each.reason: np.unpackbits(np.frombuffer(each.rows, np.uint8), count=len(names)).astype(bool)
        for each in log.narrowings.get(index, ())
    }
    within = ~np.any(list(passed_over.values()), axis=0) if passed_over else None
    later = (step for step in log.steps[index + 1 :] if step[1] == key)
    undone = op is Op.PIPELINE or next((step[0] for step in later if step[0] in _SEQUELS), None) is Op.UNBIND
    verdict = engine.verdict(state.pods[key], None if op is Op.FAIL else start, within)
    explanation = explained(key, None if op is Op.FAIL or undone else names[row], verdict, names)
    explanation.at = next((time for first, time in reversed(log.times) if first <= index), 0.0)
    for reason, mask in passed_over.items():
        if mask.any():
            explanation.refused[reason] = sorted(names[each] for each in mask.nonzero()[0].tolist())
    if op is Op.FAIL:
        return explanation
    if undone:
        cause = "room there was not free yet" if op is Op.PIPELINE else "its job could not start whole"
        explanation.notes.append(f"It was given {names[row]}, but not bound, as {cause}.")
    found = explanation.nodes.get(names[row])
    if op is Op.BIND and (found is None or (total is not None and abs(found.total - total) > 1e-6)):
        explanation.notes.append(_OUTDATED)
    return explanation


def _steps_by(log: Log, at: float | None) -> int:
    return next((index for index, time in log.times if at is not None and time > at), len(log.steps))


def _last_decision(log: Log, pod: str, at: float | None) -> int | None:
    """Of the last pod to have this name."""
    steps, marks = log.steps, (*_DECISIONS, Op.CREATE)
    last = next((i for i in reversed(range(_steps_by(log, at))) if steps[i][1] == pod and steps[i][0] in marks), None)
    return None if last is None or steps[last][0] is Op.CREATE else last


def _evictions(log: Log, pod: str, decision: int | None, end: int, nodes: list[str]) -> Iterator[str]:
    """In a plain run a victim's replacement has the victim's name."""
    before, row = None, None
    for index, (op, key, step_row, _, _) in enumerate(log.steps[:end]):
        if key != pod:
            continue
        if op in (Op.EVICT, Op.RESTORE):
            row = step_row if op is Op.EVICT else None
        elif op is Op.DELETE and row is not None:
            if decision is not None and index > decision:
                yield f"It was evicted from {nodes[row]} later in the run."
            else:
                before = nodes[row]
            row = None
    if before:
        yield f"It was evicted from {before}. This is about the replacement that its controller made."


def _made_pods_of_its_own(cluster: Cluster, log: Log, pod: str) -> bool:
    """Such as placeholders and victims' replacements, of which the log has only the names.

    A replacement that awaits its job's admission is not in the log at all.
    """
    unborn = {each.key for group in cluster.groups for each in group.unborn}
    create, delete = Op.CREATE, Op.DELETE
    made = [step[1] for step in log.steps if step[0] is create]
    if len(unborn.intersection(made)) < len(made):
        return True
    deleted = any(step[0] is delete and step[1] == pod for step in log.steps)
    return deleted and any(each.key == pod and each.node for each in cluster.pods)


class _ReachedError(Exception):
    """The run has come to the decision."""


class _Tripwire(list[Step]):
    """A log that stops its run at a step. The state logs a step before it takes it, so that is not yet taken."""

    stop: int | None = None
    reached: Step | None = None

    def append(self, step: Step) -> None:
        if len(self) == self.stop:
            self.stop, self.reached = None, step
            raise _ReachedError
        super().append(step)


def _run_again(performance: Performance, log: Log, index: int | None, pod: str, at: float | None) -> Engine:
    state = performance.state
    state.log = tripwire = _Tripwire(state.log)
    tripwire.stop = index
    with suppress(_ReachedError):
        performance.run(at)
    if index is not None and (tripwire.reached is None or tripwire.reached[:2] != log.steps[index][:2]):
        raise InputError(_OUTDATED)
    if index is None and pod not in state.pods:
        for each in [each for group in state.groups.values() for each in group.unborn if each.key == pod]:
            state.create(each)
    return performance.engine
