"""The cluster at the moment at which a run stopped."""

from scheduler.model.result import Moment
from scheduler.simulation.simulation import Simulation


def moment_of(simulation: Simulation, at: float) -> Moment:
    state, result = simulation.state, simulation.result()
    spells = result.history.spells if result.history else []
    return Moment(
        at=at,
        nodes=result.nodes,
        pods={name: list(pods) for name, pods in sorted(zip(state.nodes.names, state.pods_on_node, strict=True))},
        terminating=[key for key in state.where if state.pods[key].template.terminating],
        troubles=[spell for spell in spells if spell.until is None],
        pending=result.pending,
        jobs=result.jobs,
        queues=result.queues,
        allocation=result.allocation,
    )
