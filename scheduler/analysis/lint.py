"""The findings of a config and, if one is given, of a cluster under it, with what could not be checked."""

from msgspec import Struct

from scheduler.config.reader import FATAL
from scheduler.config.setup import Setup
from scheduler.controllers.descheduler.discovery import add_on_policy, is_add_on_enabled
from scheduler.errors import InputError
from scheduler.findings.base import finding
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.result import Finding, worst_first
from scheduler.scenario.schema import Scenario
from scheduler.setups import lint_config, read_setup, resolve
from scheduler.simulation.run import simulate

_TRY_IT = "Try it on a test cluster."
_NO_RUN = Unmodelled("The cluster and its workloads, since the config has an error that stops a run", decisive=True)


class LintReport(Struct, kw_only=True):
    findings: list[Finding]
    """The worst first."""
    unmodelled: list[Unmodelled]
    """What was not checked, the decisive first, and what was assumed."""


def lint(
    setup: Setup, cluster: Cluster | None = None, *, scenario: Scenario | None = None, seed: int = 0
) -> list[Finding]:
    """The findings, worst first, with a `not-checked` warning for each decisive thing that is not modelled."""
    report = lint_report(setup, cluster, scenario=scenario, seed=seed)
    unchecked = [
        finding("not-checked", "warning", f"Not checked: {entry.feature.rstrip('.')}.", entry.pods, _TRY_IT)
        for entry in report.unmodelled
        if entry.decisive
    ]
    return worst_first([*report.findings, *unchecked])


def lint_report(
    setup: Setup, cluster: Cluster | None = None, *, scenario: Scenario | None = None, seed: int = 0
) -> LintReport:
    """With a cluster, this includes the findings of a run, unless the scheduler would refuse the config."""
    findings = lint_config(setup, cluster)
    policy_findings = [] if _is_fatal(findings) else _descheduler_findings(setup, cluster)
    if _is_fatal([*findings, *policy_findings]):
        unmodelled = read_setup(setup, cluster).entries() + [_NO_RUN] * (cluster is not None)
    elif cluster is None:
        unmodelled = list(resolve(setup).unmodelled)
    else:
        result = simulate(cluster, setup, scenario=scenario, seed=seed).result
        findings, unmodelled = result.findings, result.unmodelled
    return LintReport(
        findings=worst_first([*findings, *(found for found in policy_findings if found not in findings)]),
        unmodelled=sorted(unmodelled, key=lambda entry: not entry.decisive),
    )


def _is_fatal(findings: list[Finding]) -> bool:
    return any(finding.code == FATAL for finding in findings)


def _descheduler_findings(setup: Setup, cluster: Cluster | None) -> list[Finding]:
    """Findings in the descheduler policy of CCE's add-on, which a run reads only if it is timed."""
    config = resolve(setup, cluster)
    if not is_add_on_enabled(config.descheduling):
        return []
    try:
        ignored = add_on_policy(config.descheduling).ignored
    except InputError as error:
        return [Finding(code=FATAL, severity="error", message=f"The descheduler would refuse its policy: {error}")]
    return [Finding(code="descheduler-ignores", severity="warning", message=message) for message in ignored]
