"""Splitting a job into parts that workers run in parallel, and resuming the job once they have ended.

The job's task calls `fan_out`, which parks the row: it then has no attempt and no worker. Each part's task ends with
`join`, and the last one queues the job again. Its task then calls `gather`, and finishes or fans out once more.

Only a few parts are released at a time, so the user's other work waits for those and not for the whole job.
"""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from console.base_models import large_fields
from console.work import dispatch, presence
from console.work.claims import Claim, ClaimLostError
from console.work.models import ACTIVE, ON_HOLD, ParentWork, State, TaskQueue, Work
from scheduler.errors import InputError

PARTS_PER_WORKER = 2


@transaction.atomic
def fan_out(claim: Claim[Any], parts: Iterable[Work], **fields: object) -> None:
    """Save the new parts and park the job. `fields` of the job are written in the same transaction."""
    lock(claim)
    rows = list(parts)
    for part in rows:
        part.due = ON_HOLD
    claim.row.parts.bulk_create(rows)
    _park(claim, **fields)


@transaction.atomic
def gather(claim: Claim[Any]) -> bool:
    """Whether all the parts are done. If some are not, the job is parked again. A failed part's error is raised."""
    lock(claim)
    parts = claim.row.parts
    if failed := parts.filter(state=State.FAILED).first():
        raise failed.error or InputError("A part of it failed.")
    if is_waiting := parts.filter(state__in=ACTIVE).exists():
        _park(claim, steps_done=claim.row.count_steps())
    return not is_waiting


@transaction.atomic
def join(model: type[ParentWork], part: UUID | str) -> None:
    """Call this when a part has ended, in any way. It releases the next parts, or queues the job after the last."""
    jobs = model._default_manager.filter(**{model.parts_field: part}, state__in=ACTIVE).defer(*large_fields(model))
    # The lock keeps two parts that end together from each counting the other as still running.
    if not (job := jobs.select_for_update(no_key=True, of=["self"]).first()):
        return
    if job.parts.filter(state=State.FAILED).exists():
        dispatch.cancel(job.parts)
    parked = dispatch.same_row(job).filter(state=job.parked_state, attempt=0)
    if job.parts.filter(state__in=ACTIVE).exists():
        parked.filter(state=State.RUNNING).update(steps_done=job.count_steps(), due=dispatch.lease_end())
        release_parts(job)
    elif parked.update(steps_done=job.count_steps(), state=State.QUEUED):
        dispatch.enqueue(job)


def release_parts(job: ParentWork) -> None:
    """Enqueue as many of the parts on hold as will keep the workers busy."""
    workers = max(presence.live_workers().filter(queue=TaskQueue.LONG).count(), 1)
    room = PARTS_PER_WORKER * workers - job.parts.filter(state__in=ACTIVE, due__lt=ON_HOLD).count()
    for part in job.parts.filter(state=State.QUEUED, due=ON_HOLD)[: max(room, 0)]:
        dispatch.enqueue(part)


def lock(claim: Claim[Any]) -> None:
    """Lock the job's row. Attempts restart at 1 after a fan-out, so only the round shows that a claim is stale."""
    job = claim.row
    same_round = dispatch.same_row(job).filter(**{job.round_field: getattr(job, job.round_field)})
    if not same_round.select_for_update(no_key=True).exists():
        raise ClaimLostError


def _park(claim: Claim[Any], **fields: object) -> None:
    job = claim.row
    started = job.started or timezone.now()
    claim.update(state=job.parked_state, attempt=0, interruptions=0, worker="", started=started, **fields)
    if job.parked_state == State.QUEUED:
        # The update renewed the lease, which for a queued row is the time from which it may start.
        dispatch.enqueue(job)
    release_parts(job)
