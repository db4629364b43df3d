"""From a run's inputs to a scheduler that is ready to start."""

from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.engines import scheduler_names
from scheduler.model.cluster import Cluster
from scheduler.setups import resolve
from scheduler.snapshot.changes import apply_scenario
from scheduler.snapshot.scenario import Scenario
from scheduler.timeline import plugged


def prepare(cluster: Cluster, setup: Setup, scenario: Scenario | None) -> tuple[Cluster, Resolved]:
    config = resolve(setup, cluster)
    if scenario is not None:
        first, *others = scheduler_names(config)
        cluster = apply_scenario(cluster, scenario, first, family=config.id.name, also=others)
    return cluster, config


def is_timed(config: Resolved, scenario: Scenario) -> bool:
    """Whether anything happens in it. If not, it is a plain run."""
    return bool(scenario.events or scenario.trace) or plugged.moves_pods(config, scenario)
