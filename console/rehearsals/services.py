"""Starting drills, and requesting the cluster at a moment. Each returns a row at once."""

from math import isfinite

from django.db import transaction

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.base_models import NAME_LENGTH
from console.clusters.models import Snapshot
from console.profiles.models import Revision
from console.rehearsals import timelines
from console.rehearsals.models import Drill, MomentRequest, Verdict
from console.runs.models import Run
from console.runs.services import check_run_inputs, start_run
from console.scenarios.models import Scenario
from console.scenarios.services import create_scenario
from console.work import dispatch
from console.work.models import ACTIVE
from scheduler.errors import InputError
from scheduler.simulation.drills import with_failure


def request_moment(*, actor: User, run: Run, at: float) -> MomentRequest:
    """A repeated call returns the same row."""
    require_role(actor, Role.VIEWER)
    if not isfinite(at) or at < 0:
        raise InputError("A moment is 0 or more seconds from the start.", place="at")
    if request := run.moment_requests.filter(at=at).first():
        return request
    timelines.require_timeline(run)
    request = MomentRequest.objects.create(run=run, at=at)
    dispatch.enqueue(request)
    return request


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
    """A repeated call returns the same drill while that is running."""
    require_role(actor, Role.EDITOR)
    check_run_inputs(snapshot, seed)
    dispatch.lock(revision)
    text = scenario.text if scenario else ""
    same = {"snapshot": snapshot, "revision": revision, "scenario_text": text, "seed": seed, "by": by}
    if drill := Drill.objects.filter(**same, state__in=ACTIVE).first():
        return drill
    drill = Drill.objects.create(**same, scenario=scenario, created_by=actor)
    audit.record(actor, "drill.started", drill)
    dispatch.enqueue(drill)
    return drill


@transaction.atomic
def run_failure(*, actor: User, verdict: Verdict) -> Run:
    """Save one of a drill's failures as a scenario and run it, which gives its whole timeline."""
    drill = verdict.drill
    text = scheduler.write_scenario(with_failure(drill.parsed_scenario, verdict.target, verdict.nodes))
    name = f"{verdict.target} fails"[-NAME_LENGTH:]
    scenario = Scenario.objects.filter(text=text).first() or create_scenario(
        actor=actor, name=name, text=text, snapshot=drill.snapshot
    )
    return start_run(actor=actor, snapshot=drill.snapshot, revision=drill.revision, scenario=scenario, seed=drill.seed)
