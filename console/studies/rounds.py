"""Fanning a study's runs out to the workers, and joining them, through rows.

Between rounds a study is *parked*: running, with no attempt and no worker. The last run to end queues it again. If
that is lost, its lease runs out and the sweep queues it, so it then finds out for itself.

Only a few of a round's runs are sent at a time. Its user's other work thus waits for those, not for the study.
"""

from collections.abc import Sequence
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from console.packing import pack, unpack
from console.studies.models import Study, StudyRun
from console.work import queueing
from console.work.claims import Claim, ClaimLostError
from console.work.models import ACTIVE, HELD, State
from scheduler.analysis.sampling import Probe, Sample


def gather(claim: Claim[Study]) -> list[Sample] | None:
    """The last round's samples. If some are still to come, the study is parked again, and there are none."""
    study = claim.row
    with transaction.atomic():
        _hold(claim)
        if (failed := study.runs.filter(state=State.FAILED).first()) and failed.error:
            raise failed.error
        if study.runs.filter(state__in=ACTIVE).exists():
            _park(claim, steps_done=study.steps_before + study.runs.filter(state=State.DONE).count())
            return None
    return [unpack(each, Sample) for each in study.runs.values_list("packed_sample", flat=True) if each]


@transaction.atomic
def fan_out(claim: Claim[Study], probes: Sequence[Probe], case: int, **fields: object) -> None:
    """Begin the next round. `fields` of the study are written with it."""
    study = claim.row
    _hold(claim)
    done = study.steps_before + study.runs.all().delete()[0]
    StudyRun.objects.bulk_create(
        StudyRun(study=study, position=position, case=case, packed_probe=pack(probe), due=HELD)
        for position, probe in enumerate(probes)
    )
    _park(claim, round=study.round + 1, steps_before=done, steps_done=done, **fields)


@transaction.atomic
def finish(claim: Claim[Study], **fields: object) -> None:
    _hold(claim)
    claim.row.runs.all().delete()
    claim.finish(started=claim.row.started or timezone.now(), packed_search=None, **fields)


@transaction.atomic
def join(run: UUID | str) -> None:
    """After a run has ended, however it did: send the next, or queue the study if it has no more to wait for."""
    wanted = Study.objects.filter(pk__in=StudyRun.objects.filter(pk=run).values("study"), state__in=ACTIVE)
    study = wanted.select_for_update(no_key=True).only("steps_before").first()
    if study is None:
        return
    parked = queueing.same_row(study).filter(state=State.RUNNING, attempt=0)
    done = study.steps_before + study.runs.filter(state=State.DONE).count()
    if study.runs.filter(state__in=ACTIVE).exists() and not study.runs.filter(state=State.FAILED).exists():
        parked.update(steps_done=done, due=queueing.lease_end())
        queueing.send_some(study.runs.all())
    elif parked.update(steps_done=done, state=State.QUEUED):
        queueing.send(study)


def _hold(claim: Claim[Study]) -> None:
    """Lock the row. Attempts count from 1 in each round, so the round tells a worker given up for dead."""
    if not queueing.same_row(claim.row).filter(round=claim.row.round).select_for_update(no_key=True).exists():
        raise ClaimLostError


def _park(claim: Claim[Study], **fields: object) -> None:
    claim.update(attempt=0, interruptions=0, worker="", started=claim.row.started or timezone.now(), **fields)
    queueing.send_some(claim.row.runs.all())
