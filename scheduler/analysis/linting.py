"""Every finding of a config and, if there is one, of the cluster under it."""

from scheduler.config.reading import FATAL
from scheduler.config.setup import Setup
from scheduler.diagnosis import worst_first
from scheduler.model.cluster import Cluster
from scheduler.model.result import Finding
from scheduler.setups import lint_config
from scheduler.simulation.running import simulate
from scheduler.snapshot.scenario import Scenario


def lint(
    setup: Setup, cluster: Cluster | None = None, *, scenario: Scenario | None = None, seed: int = 0
) -> list[Finding]:
    """The worst first. With a cluster it makes a run, unless the scheduler would refuse the config."""
    findings = lint_config(setup, cluster)
    if cluster is None or any(each.code == FATAL for each in findings):
        return findings
    return worst_first(simulate(cluster, setup, scenario=scenario, seed=seed).result.findings)
