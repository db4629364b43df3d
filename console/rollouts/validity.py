"""Whether what a review rested on still holds: the scheduler's version and flags, the live bytes, and the date."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import scheduler
from console.clusters.connections import check_identity, connection_to
from console.clusters.contents import cluster_of
from console.errors import ConflictError
from console.live.connection import Connection
from console.live.errors import ClusterError
from console.live.targets import installation, planning, writing
from console.live.targets.installation import Installation, Program
from console.live.targets.plan import Plan
from console.live.targets.writing import DriftError
from console.rollouts.models import EXPIRED, ChangeRequest, Stage
from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError
from scheduler.model.result import Finding
from scheduler.snapshot.installed import Installed, installed

LOOK_SECONDS = 5


def plan_of(change: ChangeRequest) -> Plan:
    """A stored plan is sealed, so one that lacks the scheduler's installation gets it from the capture each time."""
    plan = change.plan
    if plan.installation or not change.snapshot:
        return plan
    cluster, config_map = cluster_of(change.snapshot), f"{plan.config.namespace}/{plan.config.name}"
    alike = [running for running in installed(cluster) if running.name == plan.scheduler]
    running = max(alike, key=lambda running: running.config_map == config_map, default=Installed(name=plan.scheduler))
    return planning.with_installation(plan, cluster, change.revision.setup, running)


def shown_plan(change: ChangeRequest) -> Plan:
    """For pages and the API, which need not load the capture of a change that is closed."""
    return plan_of(change) if change.stage in (Stage.OPEN, Stage.APPROVED, Stage.ROLLED_OUT) else change.plan


@contextmanager
def quick_look(change: ChangeRequest) -> Iterator[Connection]:
    """For a request that a person waits for."""
    if not (cluster := change.cluster):
        raise ConflictError(f"{change.cluster_name} has been removed from the console.")
    with connection_to(cluster) as connection:
        connection.pauses, connection.read_seconds = (), LOOK_SECONDS
        check_identity(cluster, connection)
        yield connection


def check_unchanged(connection: Connection, change: ChangeRequest) -> None:
    """Raise DriftError if the approval has expired or the scheduler has changed; ClusterError if that is unknown."""
    if change.has_expired:
        raise DriftError(EXPIRED)
    plan = plan_of(change)
    reviewed, now = _both(connection, plan)
    if cause := now.change_since(reviewed):
        raise DriftError(cause)
    if reviewed.programs and not now.programs:
        raise ClusterError(f"No pod of the scheduler is in {plan.config.namespace} to show its version and flags.")


def check_exportable(connection: Connection, change: ChangeRequest) -> None:
    """What the cluster holds may always be had. Any other file is on its way there, and may be applied in parts."""
    objects = [(edit, writing.read(connection, edit)) for edit in change.plan.edits]
    if pending := [(edit, live) for edit, live in objects if not edit.holds(live, "after")]:
        for edit, live in pending:
            if error := writing.drift(edit, live, "before"):
                raise error
        check_unchanged(connection, change)


def check_way_back(connection: Connection, change: ChangeRequest) -> None:
    """A rollback outlasts its approval, but writes nothing that a changed scheduler would refuse or misread."""
    plan = plan_of(change)
    reviewed, now = _both(connection, plan)
    if not (plan.config.writes and (cause := now.change_since(reviewed))):
        return
    then = _faults(plan, next(iter(reviewed.programs), Program("", plan.version, {})))
    # A message may name the version, so one that differs is not always new.
    codes, messages = Counter(fault.code for fault in then), {fault.message for fault in then}
    for program in now.programs:
        faults = _faults(plan, program)
        new = Counter(fault.code for fault in faults) - codes
        if said := " ".join(fault.message for fault in faults if fault.code in new and fault.message not in messages):
            advice = "Request a change to a config that suits it."
            raise ClusterError(f"{cause} The previous config does not suit it: {said:.1000} {advice}")


def _both(connection: Connection, plan: Plan) -> tuple[Installation, Installation]:
    assert plan.installation
    return plan.installation, installation.live(connection, plan.scheduler, plan.config)


def _faults(plan: Plan, program: Program) -> list[Finding]:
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
