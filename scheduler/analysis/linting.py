"""Every finding of a config and, if there is one, of the cluster under it."""

from scheduler.config.reading import FATAL
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.result import Finding, worst_first
from scheduler.setups import lint_config, resolve
from scheduler.simulation.running import simulate
from scheduler.snapshot.scenario import Scenario
from scheduler.timeline.descheduling.finding import add_on_policy, is_switched_on
from scheduler.volcano.tiers import VolcanoConfig


def lint(
    setup: Setup, cluster: Cluster | None = None, *, scenario: Scenario | None = None, seed: int = 0
) -> list[Finding]:
    """The worst first. With a cluster it makes a run, unless the scheduler would refuse the config."""
    findings = lint_config(setup, cluster)
    if _is_fatal(findings):
        return findings
    of_policy = _of_descheduler(setup, cluster)
    if cluster is not None and not _is_fatal(of_policy):
        findings = simulate(cluster, setup, scenario=scenario, seed=seed).result.findings
    return worst_first([*findings, *(each for each in of_policy if each not in findings)])


def _is_fatal(findings: list[Finding]) -> bool:
    return any(each.code == FATAL for each in findings)


def _of_descheduler(setup: Setup, cluster: Cluster | None) -> list[Finding]:
    """CCE's add-on holds a descheduler's policy too, which a run reads only if it is timed."""
    config = resolve(setup, cluster)
    if not isinstance(config, VolcanoConfig) or not is_switched_on(config.descheduling):
        return []
    try:
        ignored = add_on_policy(config.descheduling).ignored
    except InputError as error:
        return [Finding(code=FATAL, severity="error", message=f"The descheduler would refuse its policy: {error}")]
    return [Finding(code="descheduler-ignores", severity="warning", message=message) for message in ignored]
