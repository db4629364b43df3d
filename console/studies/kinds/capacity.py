"""Capacity questions: how many copies fit, how many nodes are needed or spare, and which jobs must move."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import HttpRequest

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Snapshot
from console.pages.forms import CodeField
from console.pages.tables import Table
from console.profiles.models import Revision
from console.scenarios.models import Scenario
from console.scenarios.services import checked_scenario
from console.studies.forms import StudyForm
from console.studies.kinds.base import StudyKind, case_inputs, finish
from console.studies.models import Kind, Study
from console.studies.schema import CAPACITY_QUESTIONS, Asked, StudyAnswer, StudyQuestion
from console.studies.services import CITED_PREFIX, case_of, start_study
from console.text_input import check_text
from console.work.claims import Claim
from scheduler.analysis.capacity.copies import capacity
from scheduler.analysis.capacity.node_shapes import node_shape
from scheduler.analysis.capacity.nodes_needed import nodes_needed
from scheduler.analysis.capacity.rearrangement import make_room
from scheduler.analysis.capacity.spare_nodes import spare_nodes
from scheduler.analysis.sampling import Sample
from scheduler.errors import InputError


class CapacityForm(StudyForm):
    title = "Ask about capacity"
    subtitle = "Each answer is proved by runs of the scheduler, with its queues, gangs and rules."
    submit = "Ask"

    asked = forms.ChoiceField(choices=list(CAPACITY_QUESTIONS.items()), label="Question")
    name = forms.CharField(
        required=False,
        max_length=600,
        label="The workload, gang or node",
        widget=forms.TextInput({"placeholder": "namespace/name, or a node's name"}),
        help_text="One that the snapshot has. “Which nodes could go?” needs none.",
    )
    manifests = CodeField(required=False, rows=8, label="Or its manifests")
    field_order = ["asked", "name", "manifests", "snapshot", "revision"]

    @classmethod
    def initial_for(cls, request: HttpRequest) -> dict[str, Any]:
        initial, cited = super().initial_for(request), Scenario.objects.filter(name__startswith=CITED_PREFIX)
        # The last run may be one that an answer cites, whose copies would be counted in the next answer.
        if "scenario" not in request.GET and (last := initial.get("scenario")) and cited.filter(pk=last).exists():
            initial["scenario"] = None
        return initial


def start_capacity(
    *,
    actor: User,
    snapshot: Snapshot,
    revision: Revision,
    asked: Asked,
    name: str = "",
    manifests: str = "",
    scenario: Scenario | None = None,
    seed: int = 0,
) -> Study:
    """`name` names a workload, gang or node in the snapshot. `manifests` describe a new one instead."""
    require_role(actor, Role.EDITOR)
    check_text(name, "name")
    if asked == "spare":
        name = manifests = ""
    elif bool(name.strip()) == bool(manifests.strip()):
        raise InputError("Give either a name from the snapshot, or manifests.", place="name")
    manifests = checked_scenario(manifests, "manifests") if manifests.strip() else ""
    if manifests and not scheduler.read_scenario(manifests).add:
        raise InputError("There is no manifest in this.", place="manifests")
    question = StudyQuestion(cases=(case_of(scenario),), asked=asked, name=name.strip(), manifests=manifests, seed=seed)
    return start_study(actor, Kind.CAPACITY, snapshot, revision, question)


def advance(claim: Claim[Study], samples: list[Sample]) -> None:
    """Each run depends on the one before, so there is nothing to fan out."""
    study = claim.row
    question, inputs, setup, answer = study.question, case_inputs(study), study.revision.setup, StudyAnswer()
    manifests = scheduler.read_scenario(question.manifests).add if question.manifests else ()
    options: dict[str, Any] = {"scenario": inputs.scenario, "seed": question.seed}
    options["progress"] = lambda done, total: claim.progress(0, 0)
    headline = ""
    if question.asked == "copies":
        answer.copies = capacity(inputs.cluster, setup, manifests or question.name, **options)
        if (fits := answer.copies.fits) is not None:
            headline = "1 more copy fits." if fits == 1 else f"{fits:,} more copies fit."
    elif question.asked == "nodes":
        like = node_shape(manifests) if manifests else question.name
        answer.nodes = nodes_needed(inputs.cluster, setup, like, **options)
    elif question.asked == "room":
        answer.room = make_room(inputs.cluster, setup, manifests or question.name, **options)
    else:
        answer.spare = spare_nodes(inputs.cluster, setup, **options)
    assert answer.capacity
    finish(claim, answer, headline=headline or answer.capacity.message, withheld=answer.capacity.withheld)


def page_context(request: SignedInRequest, study: Study, answer: StudyAnswer) -> dict[str, Any]:
    assert study.question.asked
    pairs: Mapping[str, str | None]
    if answer.spare:
        keys, pairs = ("node", "why"), dict.fromkeys(answer.spare.nodes, "") | answer.spare.kept
    else:
        keys, pairs = ("pod", "node"), answer.room.placements if answer.room else {}
    table = Table(request, [dict(zip(keys, pair, strict=True)) for pair in pairs.items()], search=keys, sort=keys)
    return {"asked": CAPACITY_QUESTIONS[study.question.asked], "table": table}


KIND = StudyKind("capacity", CapacityForm, start_capacity, advance, page_context)
