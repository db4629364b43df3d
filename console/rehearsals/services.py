"""Asking for drills, and for the cluster at a moment. Each gives back a row at once."""

from math import isfinite

from django.db import transaction

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.clusters.models import Snapshot
from console.errors import ConflictError
from console.profiles.models import Revision
from console.records import NAME_LENGTH
from console.rehearsals import reading
from console.rehearsals.models import Drill, Glimpse, Verdict
from console.runs.models import Run
from console.runs.services import MAX_SEED, start_run
from console.scenarios.models import Scenario
from console.scenarios.services import create_scenario
from console.work import queueing
from console.work.models import ACTIVE
from scheduler.errors import InputError
from scheduler.simulation.drilling import with_failure


def ask_moment(*, actor: User, run: Run, at: float) -> Glimpse:
    """Asked again, it gives back the same row."""
    require_role(actor, Role.VIEWER)
    if not isfinite(at) or at < 0:
        raise InputError("A moment is 0 or more seconds from the start.", place="at")
    if glimpse := run.glimpses.filter(at=at).first():
        return glimpse
    reading.history(run)
    glimpse = Glimpse.objects.create(run=run, at=at)
    queueing.send(glimpse)
    return glimpse


@transaction.atomic
def start_drill(
    *,
    actor: User,
    snapshot: Snapshot,
    revision: Revision,
    by: str = "node",
    scenario: Scenario | None = None,
    seed: int = 0,
) -> Drill:
    """Asked for again while it runs, it gives back the same drill."""
    require_role(actor, Role.EDITOR)
    if not snapshot.is_done:
        raise ConflictError(f"The snapshot cannot be used: it is {snapshot.state}.")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"A seed is from 0 to {MAX_SEED}.", place="seed")
    # The lock makes the second of two clicks wait, and then find the first one's drill.
    Revision.objects.select_for_update().filter(pk=revision.pk).exists()
    text = scenario.text if scenario else ""
    same = {"snapshot": snapshot, "revision": revision, "scenario_text": text, "seed": seed, "by": by}
    if drill := Drill.objects.filter(**same, state__in=ACTIVE).first():
        return drill
    drill = Drill.objects.create(**same, scenario=scenario, created_by=actor)
    audit.record(actor, "drill.started", drill)
    queueing.send(drill)
    return drill


@transaction.atomic
def cancel_drill(*, actor: User, drill: Drill) -> Drill:
    require_role(actor, Role.EDITOR)
    if not queueing.cancel(queueing.same_row(drill)):
        raise ConflictError("This drill has already ended.")
    queueing.cancel(drill.batches.all())
    audit.record(actor, "drill.cancelled", drill)
    drill.refresh_from_db()
    return drill


@transaction.atomic
def delete_drill(*, actor: User, drill: Drill) -> None:
    require_role(actor, Role.EDITOR)
    audit.record(actor, "drill.deleted", drill)
    drill.delete()


@transaction.atomic
def run_failure(*, actor: User, verdict: Verdict) -> Run:
    """One of a drill's failures as a scenario and a run of its own, which has the whole timeline."""
    drill = verdict.drill
    text = scheduler.write_scenario(with_failure(drill.plan, verdict.target, verdict.nodes))
    name = f"{verdict.target} fails"[-NAME_LENGTH:]
    scenario = Scenario.objects.filter(text=text).first() or create_scenario(
        actor=actor, name=name, text=text, snapshot=drill.snapshot
    )
    return start_run(actor=actor, snapshot=drill.snapshot, revision=drill.revision, scenario=scenario, seed=drill.seed)
