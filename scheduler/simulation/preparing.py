"""From a run's inputs to a scheduler that is ready to start."""

from collections.abc import Sequence

from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.model.cluster import Cluster
from scheduler.placement.demand import Demand
from scheduler.setups import resolve
from scheduler.simulation.demand import demand_on
from scheduler.snapshot.changes import apply_scenario
from scheduler.snapshot.scenario import Scenario
from scheduler.timeline import plugged


def prepare(cluster: Cluster, setup: Setup, scenario: Scenario | None) -> tuple[Cluster, Resolved]:
    """The cluster as a lone run starts, and the config."""
    return prepare_run(cluster, setup, scenario)[:2]


def prepare_run(
    cluster: Cluster, setup: Setup, scenario: Scenario | None, compared: Sequence[Setup] = ()
) -> tuple[Cluster, Resolved, Demand]:
    config = resolve(setup, cluster)
    demand = demand_on(cluster, setup, config, compared)
    if scenario is not None:
        cluster = apply_scenario(
            cluster, scenario, demand.default_name, family=config.id.name, wants=demand.wants, adopted=demand.adopted
        )
    return cluster, config, demand


def is_timed(config: Resolved, scenario: Scenario) -> bool:
    """Whether anything happens in it. If not, it is a plain run."""
    return bool(scenario.events or scenario.trace) or plugged.moves_pods(config, scenario)
