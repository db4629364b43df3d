"""The tuning page's two POSTs: a move, which stores the draft and starts its preview, and saving the draft."""

import re
from typing import Annotated, Any, TypeVar
from uuid import UUID

import msgspec
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_POST

import scheduler
from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from console.drafts.merging import merge_setups
from console.drafts.services import OtherTabError, edit_draft, save_draft
from console.drafts.state import DraftState, unchanged
from console.drafts.steps import Editing, Step, revision_of
from console.errors import ConflictError
from console.profiles import exports
from console.profiles.models import Profile, Revision
from console.profiles.services import checked_setup
from console.runs import services, tuning
from console.scenarios.models import Scenario
from console.work.models import State
from scheduler.errors import InputError

T = TypeVar("T")


class Move(msgspec.Struct, kw_only=True):
    """The draft as the page knows it, and what the user has done to it since."""

    page: str
    known: DraftState
    steps: list[Step] = []
    typing: str = ""
    overwrite: bool = False
    snapshot: UUID | None = None
    scenario: UUID | None = None
    seed: Annotated[int, msgspec.Meta(ge=0, le=services.MAX_SEED)] = 0
    has_picture: bool = False
    """Whether the page has the picture of `known`, on this snapshot, scenario and seed."""


class Save(msgspec.Struct, kw_only=True):
    known: DraftState
    over: int | None = None


@require_POST
def move(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    sent, profile = _body(request, Move), get_object_or_404(Profile, pk=pk)
    usable = Snapshot.objects.defer(*Snapshot.BULKY).filter(state=State.DONE)
    snapshot = usable.filter(pk=sent.snapshot).first() if sent.snapshot else None
    scenario = Scenario.objects.filter(pk=sent.scenario).first() if sent.scenario else None
    try:
        editing, has_others_edits = edit_draft(
            actor=request.user,
            profile=profile,
            known=sent.known,
            steps=sent.steps,
            typing=sent.typing,
            overwrite=sent.overwrite,
            cluster=cluster_of(snapshot) if snapshot else None,
            snapshot=snapshot,
            scenario=scenario,
            seed=sent.seed,
        )
    except OtherTabError as error:
        return JsonResponse({"other_tab": _other_tab(request, error)})
    except InputError as error:
        raise BadRequest(error) from error
    state, base = editing.state, revision_of(profile, editing.state.revision)
    answer = {
        "state": msgspec.to_builtins(state),
        "replaced": msgspec.to_builtins(editing.replaced),
        "has_others_edits": has_others_edits,
        "preset_error": editing.preset_error,
        "is_changed": state != unchanged(base),
        **_shown(request, editing, base),
    }
    try:
        if not snapshot or (sent.scenario and not scenario):
            checked_setup(state.setup)
            answer["no_picture"] = _why_no_picture(sent, snapshot)
        elif not (sent.has_picture and (state.revision, state.setup) == (sent.known.revision, sent.known.setup)):
            preview = services.start_preview(
                actor=request.user,
                page=sent.page,
                snapshot=snapshot,
                revision=base,
                setup=state.setup,
                scenario=scenario,
                seed=sent.seed,
            )
            answer["picture"] = reverse("tune-picture", args=[preview.pk])
    except InputError as error:
        answer["error"] = _cited(error)
    except ConflictError as error:
        answer["no_picture"] = str(error)
    return JsonResponse(answer)


@require_POST
def save(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    sent, profile = _body(request, Save), get_object_or_404(Profile, pk=pk)
    try:
        revision = save_draft(actor=request.user, profile=profile, known=sent.known, over=sent.over)
    except (InputError, ConflictError) as error:
        return JsonResponse({"error": f"Nothing was saved. {error}"})
    return JsonResponse({"revision": revision.number})


def _shown(request: HttpRequest, editing: Editing, base: Revision) -> dict[str, Any]:
    """The parts of the page that follow the draft."""
    state, latest = editing.state, editing.profile.latest
    changes = exports.diff(base.setup, state.setup, masked=False)
    context = {
        "base": base,
        "latest": latest,
        "changes": changes,
        "against_latest": changes,
        "refused": [
            (control, tuning.written(entry.value), entry.error)
            for control, entry in state.entries.items()
            if entry.error
        ],
    }
    if base != latest:
        context |= {
            "since": editing.profile.revisions.filter(number__gt=base.number).select_related("author")[:10],
            "their_changes": exports.diff(base.setup, latest.setup, masked=False),
            "against_latest": exports.diff(latest.setup, state.setup, masked=False),
            "overlaps": merge_setups(base.setup, state.setup, latest.setup, editing.cluster).overlaps,
        }
    parts = {
        name: render_to_string(f"tuning/{name}.html", context, request) for name in ("changes", "alerts", "review")
    }
    return {
        "parts": parts,
        "controls": _controls(editing, base),
        "latest": latest.number,
        "has_revision_to_save": bool(state.setup != base.setup or state.entries or base != latest),
    }


def _controls(editing: Editing, base: Revision) -> str | None:
    """None if the text cannot be read."""
    try:
        controls = scheduler.controls(editing.state.setup, editing.cluster, log=editing.log)
        sections = tuning.sections(controls, scheduler.controls(base.setup, editing.cluster), editing.state.entries)
    except InputError:
        return None
    return render_to_string("tuning/controls.html", {"sections": sections})


def _other_tab(request: HttpRequest, error: OtherTabError) -> str:
    stored, wanted = error.stored, error.wanted
    context = {
        "error": error,
        "changes": exports.diff(stored.setup, wanted.setup, masked=False),
        "lost_message": stored.message if stored.message != wanted.message else "",
        "lost_entries": [
            (control, tuning.written(entry.value))
            for control, entry in stored.entries.items()
            if entry != wanted.entries.get(control)
        ],
    }
    return render_to_string("tuning/other_tab.html", context, request)


def _why_no_picture(sent: Move, snapshot: Snapshot | None) -> str:
    if not sent.snapshot:
        return "There is no snapshot to try the draft on. You can still edit and save it."
    return f"The {'scenario' if snapshot else 'snapshot'} has been deleted. Choose another above. Your draft is kept."


def _cited(error: InputError) -> dict[str, Any]:
    line = re.match(r"line (\d+)", error.place)
    return {"text": str(error), "file": error.file, "line": line and int(line[1])}


def _body(request: HttpRequest, kind: type[T]) -> T:
    if request.content_type != "application/json":
        raise BadRequest("The body must be JSON.")
    try:
        return msgspec.json.decode(request.body, type=kind)
    except msgspec.DecodeError as error:
        raise BadRequest(error) from error
