"""Why a pod went where it did: the run's log is played up to that decision, which is then worked out again."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.engines import start_engine
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Mask
from scheduler.model.log import Log, Op, Step
from scheduler.model.pods import Pod
from scheduler.model.result import Explanation, NodeScore
from scheduler.placement.engine import Engine, Options, Verdict
from scheduler.placement.ties import TOLERANCE
from scheduler.simulation.preparing import prepare
from scheduler.simulation.settling import settle
from scheduler.snapshot.scenario import Scenario

_DECISIONS = (Op.BIND, Op.PIPELINE, Op.FAIL)


def explain(
    cluster: Cluster, setup: Setup, log: bytes, pod: str, *, scenario: Scenario | None = None, seed: int = 0
) -> Explanation:
    """Explain the last decision on a pod, given the inputs and the log of its run."""
    cluster, config = prepare(cluster, setup, scenario)
    recorded = Log.decode(log)
    steps = recorded.steps
    index = next((i for i in reversed(range(len(steps))) if steps[i][1] == pod and steps[i][0] in _DECISIONS), None)
    engine = start_engine(cluster, config, Options(seed=seed))
    made = _made_pods(cluster, config, steps, seed)
    _play(engine, steps[:index], made, cluster.now)
    state = engine.state
    if pod not in state.pods and pod in made:
        state.create(made[pod])
    if pod not in state.unbound or not engine.serves(state.pods[pod]):
        raise InputError(f"this run had no pod {pod} to place")
    if index is None:
        explanation = explained(pod, None, engine.verdict(state.pods[pod]), state.nodes.names)
        explanation.notes.append(
            "The scheduler never looked for a node for it. These are the nodes as the run left them."
        )
        return explanation
    return _decision(engine, recorded, index)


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
        unscored=sorted(names[row] for row in np.setdiff1d(verdict.feasible, verdict.candidates).tolist()),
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
    undone = op is Op.PIPELINE or any(step[:2] == (Op.UNBIND, key) for step in log.steps[index:])
    verdict = engine.verdict(state.pods[key], None if op is Op.FAIL else start, within)
    explanation = explained(key, None if op is Op.FAIL or undone else names[row], verdict, names)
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
        explanation.notes.append("This release works the decision out differently from the one that ran. Run it again.")
    return explanation


def _made_pods(cluster: Cluster, config: Resolved, steps: list[Step], seed: int) -> dict[str, Pod]:
    made = {pod.key: pod for group in cluster.groups for pod in group.unborn}
    if all(key in made for op, key, *_ in steps if op is Op.CREATE):
        return made
    # The scheduler made pods of its own, such as placeholders. The log has only their names, so it makes them again.
    engine = start_engine(cluster, config, Options(seed=seed))
    settle(engine, cluster.now)
    return made | engine.state.created


def _play(engine: Engine, steps: list[Step], made: Mapping[str, Pod], now: float) -> None:
    state = engine.state
    simple = {Op.UNBIND: state.unbind, Op.EVICT: state.evict, Op.RESTORE: state.restore, Op.DELETE: state.delete}
    for op, key, row, _, _ in steps:
        if op is Op.BIND:
            state.bind(state.pods[key], row)
        elif op is Op.CYCLE:
            engine.open_cycle(now)
        elif op is Op.PIPELINE:
            state.pipeline(state.pods[key], row)
        elif op is Op.NOMINATE:
            state.nominate(state.pods[key], row)
        elif op is Op.CREATE:
            state.create(made[key])
        elif op in simple:
            simple[op](state.pods[key])
