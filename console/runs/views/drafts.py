"""The tuning page's JSON endpoints: `move` stores edits to the draft and starts its preview, and `save` saves it."""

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
from console.drafts.services import OtherTabError, edit_draft, save_draft
from console.drafts.setup_merge import merge_setups
from console.drafts.state import DraftState, clean_state
from console.drafts.steps import DraftEditor, Step
from console.errors import ConflictError
from console.profiles import exports
from console.profiles.models import Profile
from console.profiles.services import clean_setup
from console.runs import services, tuning
from console.scenarios.models import Scenario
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
    body, profile = _decode(request, Move), get_object_or_404(Profile, pk=pk)
    usable = Snapshot.objects.done().defer(*Snapshot.LARGE_FIELDS)
    snapshot = usable.filter(pk=body.snapshot).first() if body.snapshot else None
    scenario = Scenario.objects.filter(pk=body.scenario).first() if body.scenario else None
    inputs: dict[str, Any] = {"snapshot": snapshot, "scenario": scenario, "seed": body.seed}
    try:
        editor, has_others_edits = edit_draft(
            actor=request.user,
            profile=profile,
            known=body.known,
            steps=body.steps,
            typing=body.typing,
            overwrite=body.overwrite,
            cluster=cluster_of(snapshot) if snapshot else None,
            **inputs,
        )
    except OtherTabError as error:
        return JsonResponse({"other_tab": _other_tab(request, error)})
    except InputError as error:
        raise BadRequest(error) from error
    state, base = editor.state, editor.base
    response: dict[str, Any] = {
        "state": msgspec.to_builtins(state),
        "replaced": msgspec.to_builtins(editor.replaced),
        "has_others_edits": has_others_edits,
        "preset_error": editor.preset_error,
        "is_changed": state != clean_state(base),
    }
    try:
        if not snapshot or (body.scenario and not scenario):
            clean_setup(state.setup)
            response["no_picture"] = _why_no_picture(body, snapshot)
        elif not (body.has_picture and (state.revision, state.setup) == (body.known.revision, body.known.setup)):
            preview = services.start_preview(
                actor=request.user, page=body.page, revision=base, setup=state.setup, **inputs
            )
            response["picture"] = reverse("tune-picture", args=[preview.pk])
    except InputError as error:
        response["error"] = _error_json(error)
    except ConflictError as error:
        response["no_picture"] = str(error)
    # The parts are rendered last, so that the worker begins meanwhile.
    return JsonResponse(response | _render_parts(request, editor))


@require_POST
def save(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    body, profile = _decode(request, Save), get_object_or_404(Profile, pk=pk)
    try:
        revision = save_draft(actor=request.user, profile=profile, known=body.known, over=body.over)
    except (InputError, ConflictError) as error:
        return JsonResponse({"error": f"Nothing was saved. {error}"})
    return JsonResponse({"revision": revision.number})


def _render_parts(request: HttpRequest, editor: DraftEditor) -> dict[str, Any]:
    """Render the parts of the tuning page that depend on the draft."""
    state, base, latest = editor.state, editor.base, editor.profile.latest
    changes = exports.diff(base.setup, state.setup, masked=False)
    refused = {control: entry for control, entry in state.entries.items() if entry.error}
    context = {
        "base": base,
        "latest": latest,
        "changes": changes,
        "against_latest": changes,
        "refused": [(control, tuning.format_value(entry.value), entry.error) for control, entry in refused.items()],
    }
    if base != latest:
        context |= {
            "newer_revisions": editor.profile.revisions.filter(number__gt=base.number).select_related("author")[:10],
            "their_changes": exports.diff(base.setup, latest.setup, masked=False),
            "against_latest": exports.diff(latest.setup, state.setup, masked=False),
            "overlaps": merge_setups(base.setup, state.setup, latest.setup, editor.cluster).overlaps,
        }
    parts = {
        name: render_to_string(f"tuning/{name}.html", context, request) for name in ("changes", "alerts", "review")
    }
    return {
        "parts": parts,
        "controls": _controls(editor),
        "latest": latest.number,
        "has_revision_to_save": bool(state.setup != base.setup or state.entries or base != latest),
    }


def _controls(editor: DraftEditor) -> str | None:
    """The controls as HTML, or None if the config cannot be parsed."""
    try:
        controls = scheduler.controls(editor.state.setup, editor.cluster, log=editor.log)
        saved = scheduler.controls(editor.base.setup, editor.cluster)
        sections = tuning.sections(controls, saved, editor.state.entries)
    except InputError:
        return None
    return render_to_string("tuning/controls.html", {"sections": sections})


def _other_tab(request: HttpRequest, error: OtherTabError) -> str:
    stored, wanted = error.stored, error.wanted
    lost = {control: entry for control, entry in stored.entries.items() if entry != wanted.entries.get(control)}
    context = {
        "error": error,
        "changes": exports.diff(stored.setup, wanted.setup, masked=False),
        "lost_message": stored.message if stored.message != wanted.message else "",
        "lost_entries": [(control, tuning.format_value(entry.value)) for control, entry in lost.items()],
    }
    return render_to_string("tuning/other_tab.html", context, request)


def _why_no_picture(body: Move, snapshot: Snapshot | None) -> str:
    if not body.snapshot:
        return "There is no snapshot to try the draft on. You can still edit and save it."
    return f"The {'scenario' if snapshot else 'snapshot'} has been deleted. Choose another above. Your draft is kept."


def _error_json(error: InputError) -> dict[str, Any]:
    line = re.match(r"line (\d+)", error.place)
    return {"text": str(error), "file": error.file, "line": line and int(line[1])}


def _decode(request: HttpRequest, kind: type[T]) -> T:
    if request.content_type != "application/json":
        raise BadRequest("The body must be JSON.")
    try:
        return msgspec.json.decode(request.body, type=kind)
    except msgspec.DecodeError as error:
        raise BadRequest(error) from error
