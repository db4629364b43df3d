"""A run's inputs: the resolved config, the demand, and the cluster with the scenario applied.

What only a scenario needs is imported once there is one.
"""

from collections.abc import Sequence

from scheduler.admission.chain import admitted
from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.framework.scheduler import Demand
from scheduler.model.cluster import Cluster
from scheduler.scenario.schema import Scenario
from scheduler.setups import resolve
from scheduler.simulation.demand import demand_on
from scheduler.snapshot.batch_schedulers import with_batch_scheduler


def prepare(cluster: Cluster, setup: Setup, scenario: Scenario | None) -> tuple[Cluster, Resolved]:
    """The starting cluster and the config of a run that is not part of a comparison."""
    return prepare_run(cluster, setup, scenario)[:2]


def prepare_run(
    cluster: Cluster, setup: Setup, scenario: Scenario | None, compared: Sequence[Setup] = ()
) -> tuple[Cluster, Resolved, Demand]:
    config = resolve(setup, cluster)
    demand = demand_on(cluster, setup, config, compared)
    cluster = with_batch_scheduler(cluster, demand.default_name, config.id.name)
    if scenario is not None:
        from scheduler.scenario.changes import apply_scenario

        cluster = apply_scenario(
            cluster, scenario, demand.default_name, family=config.id.name, wants=demand.wants, adopted=demand.adopted
        )
    return admitted(cluster), config, demand


def is_timed(config: Resolved, scenario: Scenario | None) -> bool:
    """Whether the scenario needs a timeline. If not, the run is a plain one."""
    if scenario is None:
        return False
    from scheduler.controllers.registry import moves_pods

    return bool(scenario.events or scenario.trace or moves_pods(config, scenario))
