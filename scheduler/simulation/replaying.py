"""Scoring decisions that another scheduler made, one by one."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import to_builtins

from scheduler.config.setup import Setup
from scheduler.engines import start_engine
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.placement.engine import Options
from scheduler.setups import resolve
from scheduler.simulation.explaining import scores_by_node


def replay(cluster: Cluster, setup: Setup, decisions: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Filter and score each decision's `pod`, then put it on its `node`. A new value of `cycle` begins a cycle."""
    engine = start_engine(cluster, resolve(setup, cluster), Options())
    state, names = engine.state, engine.state.nodes.names
    answers = []
    for index, decision in enumerate(decisions):
        key, node = decision["pod"], decision.get("node")
        pod = state.unbound.get(key)
        if pod is None or not engine.serves(pod):
            raise InputError(f"this scheduler has no pending pod {key}", place=f"[{index}].pod")
        if node and node not in state.nodes.row:
            raise InputError(f"there is no node {node}", place=f"[{index}].node")
        if not index or decision.get("cycle") != decisions[index - 1].get("cycle"):
            engine.open_cycle(cluster.now)
        verdict = engine.verdict(pod)
        unscored = {names[row]: {"scores": {}, "total": 0.0} for row in verdict.feasible.tolist()}
        nodes = unscored | to_builtins(scores_by_node(verdict, names))
        answers.append({"pod": key, "nodes": nodes, "message": verdict.message})
        if node:
            state.bind(pod, state.nodes.row[node])
    return answers
