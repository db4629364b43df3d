"""The cluster at any moment of a run, which is played again up to then."""

from math import isfinite

from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.result import Moment
from scheduler.placement.engine import Options
from scheduler.simulation.performing import Performance
from scheduler.simulation.preparing import prepare_run
from scheduler.snapshot.scenario import Scenario


def cluster_at(cluster: Cluster, setup: Setup, seconds: float, *, scenario: Scenario, seed: int = 0) -> Moment:
    """Once all that is due at `seconds` from the start has happened."""
    if not isfinite(seconds) or seconds < 0:
        raise InputError("a moment is 0 or more seconds from the start", place="at")
    cluster, config, demand = prepare_run(cluster, setup, scenario)
    performance = Performance(cluster, config, scenario, Options(seed=seed, demand=demand))
    performance.run(seconds)
    state, result = performance.state, performance.result()
    spells = result.history.spells if result.history else []
    return Moment(
        at=seconds if scenario.until is None else min(seconds, scenario.until),
        nodes=result.nodes,
        pods={name: list(pods) for name, pods in sorted(zip(state.nodes.names, state.residents, strict=True))},
        terminating=[key for key in state.where if state.pods[key].template.terminating],
        troubles=[each for each in spells if each.until is None],
        pending=result.pending,
        jobs=result.jobs,
        queues=result.queues,
        allocation=result.allocation,
    )
