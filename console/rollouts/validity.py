"""Checks that a review still applies: the scheduler's version and flags, the live objects, and the approval's age."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import scheduler
from console.clusters.connections import check_identity, connection_to
from console.clusters.contents import cluster_of
from console.errors import ConflictError
from console.live.connection import Connection
from console.live.errors import ClusterError
from console.live.targets import installation, planner, writer
from console.live.targets.plan import Installation, Plan, Program
from console.live.targets.writer import DriftError
from console.rollouts.models import EXPIRED_MESSAGE, ChangeRequest, Stage
from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError
from scheduler.model.result import Finding
from scheduler.snapshot.installed_schedulers import Installed, installed

QUICK_READ_SECONDS = 5


def plan_of(change: ChangeRequest) -> Plan:
    """The stored plan. An old one lacks the installation, and is sealed, so that is read from the capture each time."""
    plan = change.plan
    if plan.installation or not change.snapshot:
        return plan
    cluster, config_map = cluster_of(change.snapshot), f"{plan.config.namespace}/{plan.config.name}"
    alike = [running for running in installed(cluster) if running.name == plan.scheduler]
    running = max(alike, key=lambda running: running.config_map == config_map, default=Installed(name=plan.scheduler))
    return planner.with_installation(plan, cluster, change.revision.setup, running)


def shown_plan(change: ChangeRequest) -> Plan:
    """`plan_of` for pages and the API. It does not load the capture of a closed change."""
    return plan_of(change) if change.stage in (Stage.OPEN, Stage.APPROVED, Stage.ROLLED_OUT) else change.plan


@contextmanager
def quick_connection(change: ChangeRequest) -> Iterator[Connection]:
    """A verified connection with no retries and a short timeout, for a request that a user waits for."""
    if not (cluster := change.cluster):
        raise ConflictError(f"{change.cluster_name} has been removed from the console.")
    with connection_to(cluster, retry=False) as connection:
        connection.read_seconds = QUICK_READ_SECONDS
        check_identity(cluster, connection)
        yield connection


def check_unchanged(connection: Connection, change: ChangeRequest) -> None:
    """Raise DriftError if the approval has expired or the scheduler has changed; ClusterError if that is unknown."""
    if change.has_expired:
        raise DriftError(EXPIRED_MESSAGE)
    plan = plan_of(change)
    reviewed, now = _reviewed_and_live(connection, plan)
    if cause := now.change_since(reviewed):
        raise DriftError(cause)
    if reviewed.programs and not now.programs:
        raise ClusterError(f"No pod of the scheduler is in {plan.config.namespace} to show its version and flags.")


def check_exportable(connection: Connection, change: ChangeRequest) -> None:
    """A change that the cluster already holds can always be exported. Any other is checked as a rollout would be.
    Objects that hold it already pass, since a file may be applied in parts.
    """
    objects = [(edit, connection.find(edit.path)) for edit in change.plan.edits]
    if pending := [(edit, live) for edit, live in objects if not edit.holds(live, "after")]:
        for edit, live in pending:
            if error := writer.find_drift(edit, live, "before"):
                raise error
        check_unchanged(connection, change)


def check_rollback(connection: Connection, change: ChangeRequest) -> None:
    """Raise ClusterError if the scheduler has changed, and would now refuse or misread the previous config."""
    plan = plan_of(change)
    reviewed, now = _reviewed_and_live(connection, plan)
    if not (plan.config.writes and (cause := now.change_since(reviewed))):
        return
    known = _previous_config_errors(plan, next(iter(reviewed.programs), Program("", plan.version, {})))
    # A message may name the version, so a different message does not always mean a new error.
    codes, messages = Counter(error.code for error in known), {error.message for error in known}
    for program in now.programs:
        errors = _previous_config_errors(plan, program)
        new = Counter(error.code for error in errors) - codes
        if cause_text := " ".join(
            error.message for error in errors if error.code in new and error.message not in messages
        ):
            advice = "Request a change to a config that suits it."
            raise ClusterError(f"{cause} The previous config does not suit it: {cause_text:.1000} {advice}")


def _reviewed_and_live(connection: Connection, plan: Plan) -> tuple[Installation, Installation]:
    assert plan.installation
    return plan.installation, installation.live(connection, plan)


def _previous_config_errors(plan: Plan, program: Program) -> list[Finding]:
    text = plan.config.text("before")
    setup = Setup(
        documents=(Document(plan.config.name, text),) if text else (),
        scheduler=plan.scheduler,
        flavour=plan.flavour,
        version=program.version,
        flags=program.flags,
    )
    try:
        findings = scheduler.resolve(setup).findings
    except InputError as error:
        return [Finding(code="refused", severity="error", message=str(error))]
    return [finding for finding in findings if finding.severity == "error" or finding.code == "unknown-key"]
