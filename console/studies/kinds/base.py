"""What a kind of study implements, and the steps that all kinds share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.utils import timezone

import scheduler
from console.accounts.roles import SignedInRequest
from console.clusters.contents import cluster_of
from console.serialisation import pack
from console.studies.forms import StudyForm
from console.studies.models import Study, StudyRun
from console.studies.schema import StudyAnswer
from console.work import fanout
from console.work.claims import Claim
from scheduler.analysis.sampling import Sample, SampleRequest, StudyInputs


@dataclass(frozen=True)
class StudyKind:
    slug: str
    """The form's page is `studies/SLUG/`, and its URL name is `study-SLUG`."""
    form: type[StudyForm]
    start: Callable[..., Study]
    """The service that the form and the API call."""
    advance: Callable[[Claim[Study], list[Sample]], None]
    """Takes the last round's samples, none at first, and ends by calling `start_round` or `finish`."""
    page_context: Callable[[SignedInRequest, Study, StudyAnswer], dict[str, Any]]
    """For the template `studies/KIND.html`."""


def case_inputs(study: Study, case: int = 0) -> StudyInputs:
    text = study.question.cases[case].text
    scenario = scheduler.read_scenario(text) if text else None
    return StudyInputs(cluster_of(study.snapshot), scenario, study.question.inflate)


@transaction.atomic
def start_round(claim: Claim[Study], requests: Sequence[SampleRequest], case: int = 0, **fields: object) -> None:
    """Replace the last round's runs with new ones. `fields` of the study are written in the same transaction."""
    study = claim.row
    fanout.lock(claim)
    done = study.steps_before + study.parts.delete()[0]
    runs = [
        StudyRun(study=study, position=position, case=case, packed_probe=pack(request))
        for position, request in enumerate(requests)
    ]
    fanout.fan_out(claim, runs, round=study.round + 1, steps_before=done, steps_done=done, **fields)


@transaction.atomic
def finish(claim: Claim[Study], answer: StudyAnswer, **fields: object) -> None:
    fanout.lock(claim)
    claim.row.parts.delete()
    claim.finish(started=claim.row.started or timezone.now(), packed_search=None, packed_answer=pack(answer), **fields)
