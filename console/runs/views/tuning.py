"""The tuning page, as it opens: on the user's draft if they have one, and otherwise on what its link names."""

from typing import Any
from uuid import UUID, uuid4

import msgspec
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

import scheduler
from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Snapshot
from console.drafts.models import Draft
from console.drafts.state import DraftState, unchanged
from console.drafts.steps import MESSAGE_LENGTH
from console.packing import digest
from console.profiles.forms import FLAVOURS
from console.profiles.models import Profile
from console.runs.forms import TuningForm, last_ground
from console.runs.models import Run
from console.work.models import State


@never_cache
def page(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    profile = get_object_or_404(Profile, pk=pk)
    draft = Draft.objects.unsaved_by(request.user).filter(profile=profile).first()
    usual = _ground_of(draft) or last_ground(profile.pk) or _newest_snapshot()
    if not usual and not draft:
        return render(request, "tuning/no_snapshot.html", {"profile": profile})
    form = TuningForm(request.GET if "snapshot" in request.GET else usual | request.GET.dict())
    form.fields["snapshot"].required = bool(usual)
    if not form.is_valid():
        messages.warning(request, f"The link's {' and '.join(form.errors)} cannot be found, or cannot be used.")
        usable = {name: value for name, value in request.GET.dict().items() if name not in form.errors}
        return redirect(reverse("tune", args=[pk], query=usable))
    asked = form.cleaned_data
    named = get_object_or_404(profile.revisions, number=asked["revision"]) if asked["revision"] else None
    previewed = _previewed(request, profile, asked["draft"]) if asked["draft"] else None
    if asked["draft"] and not previewed and not draft:
        messages.warning(request, "The link's preview has expired or is someone else's, so this is the saved revision.")
    linked = previewed or (unchanged(named) if named else None)
    if draft:
        state = draft.state
        is_other = linked and (linked.revision != state.revision or (previewed and linked.setup != state.setup))
        opening = {"known": state, "offered": linked if is_other else None}
    else:
        state = unchanged(profile.revisions.get(number=linked.revision) if linked else profile.latest)
        opening = {"known": state, "linked": linked if linked != state else None}
    revision = profile.revisions.get(number=state.revision)
    context = {
        **asked,
        "profile": profile,
        "revision": revision,
        # An example's description says how to cure it, which a draft or a later revision may have done.
        "description": "" if profile.example and (draft or revision.number > 1) else profile.description,
        "is_preview_offered": bool(previewed),
        "form": form,
        "opening": msgspec.to_builtins({**opening, "page": uuid4()}),
        "message_length": MESSAGE_LENGTH,
        "presets": scheduler.presets(revision.setup),
        "versions": scheduler.VERSIONS[profile.scheduler],
        "flavours": FLAVOURS.get(profile.scheduler),
    }
    return render(request, "tuning/page.html", context)


def _previewed(request: SignedInRequest, profile: Profile, pk: UUID) -> DraftState | None:
    """The setup of one's own preview, or of a cure that anyone tried. If it has been saved since, the latest."""
    readable = Q(created_by=request.user) | Q(page__startswith="trial ")
    preview = Run.objects.filter(readable, pk=pk, revision__profile=profile).first()
    if not preview:
        return None
    if profile.revisions.filter(number__gt=preview.revision.number, digest=digest(preview.setup)).exists():
        return unchanged(profile.latest)
    return DraftState(revision=preview.revision.number, setup=preview.setup)


def _ground_of(draft: Draft | None) -> dict[str, Any]:
    if not draft or not draft.snapshot_id:
        return {}
    return {"snapshot": draft.snapshot_id, "scenario": draft.scenario_id, "seed": draft.seed}


def _newest_snapshot() -> dict[str, Any]:
    newest = Snapshot.objects.filter(state=State.DONE).values_list("pk", flat=True).first()
    return {"snapshot": newest} if newest else {}
