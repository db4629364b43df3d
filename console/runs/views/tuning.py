"""The tuning page. It opens on the user's draft if they have one, and otherwise on what its URL names."""

from typing import Any
from uuid import UUID, uuid4

import msgspec
from django.contrib import messages
from django.db.models import F, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

import scheduler
from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Snapshot
from console.drafts.models import Draft
from console.drafts.state import DraftState, clean_state
from console.drafts.steps import MESSAGE_LENGTH
from console.profiles.models import Profile
from console.runs.forms import TuningForm, last_run_inputs
from console.runs.models import Run
from console.serialisation import digest
from scheduler.registry import SCHEDULERS


@never_cache
def page(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    profile = get_object_or_404(Profile, pk=pk)
    draft = Draft.objects.unsaved_by(request.user).filter(profile=profile).first()
    default_inputs = _default_inputs(profile, draft)
    if not default_inputs and not draft:
        return render(request, "tuning/no_snapshot.html", {"profile": profile})
    form = TuningForm(request.GET if "snapshot" in request.GET else default_inputs | request.GET.dict())
    form.fields["snapshot"].required = bool(default_inputs)
    if not form.is_valid():
        messages.warning(request, f"The link's {' and '.join(form.errors)} cannot be found, or cannot be used.")
        valid = {name: value for name, value in request.GET.dict().items() if name not in form.errors}
        return redirect(reverse("tune", args=[pk], query=valid))
    params = form.cleaned_data
    linked_revision = get_object_or_404(profile.revisions, number=params["revision"]) if params["revision"] else None
    previewed = _previewed(request, profile, params["draft"]) if params["draft"] else None
    if params["draft"] and not previewed and not draft:
        messages.warning(request, "The link's preview has expired or is someone else's, so this is the saved revision.")
    linked = previewed or (clean_state(linked_revision) if linked_revision else None)
    if draft:
        state = draft.state
        differs = linked and (linked.revision != state.revision or (previewed and linked.setup != state.setup))
        opening = {"known": state, "offered": linked if differs else None}
    else:
        state = clean_state(profile.revisions.get(number=linked.revision) if linked else profile.latest)
        opening = {"known": state, "linked": linked if linked != state else None}
    revision = profile.revisions.get(number=state.revision)
    context = {
        **params,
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
        "flavours": SCHEDULERS[profile.scheduler].flavours,
    }
    return render(request, "tuning/page.html", context)


def _previewed(request: SignedInRequest, profile: Profile, pk: UUID) -> DraftState | None:
    """The state of the user's own preview or of anyone's trial. If it has been saved since, the latest revision."""
    readable = Q(created_by=request.user) | Q(page__startswith="trial ")
    preview = Run.objects.filter(readable, pk=pk, revision__profile=profile).first()
    if not preview:
        return None
    if profile.revisions.filter(number__gt=preview.revision.number, digest=digest(preview.setup)).exists():
        return clean_state(profile.latest)
    return DraftState(revision=preview.revision.number, setup=preview.setup)


def _default_inputs(profile: Profile, draft: Draft | None) -> dict[str, Any]:
    """The draft's snapshot, scenario and seed; or else those of the profile's last run; or else the newest snapshot."""
    if draft and draft.snapshot_id:
        return {"snapshot": draft.snapshot_id, "scenario": draft.scenario_id, "seed": draft.seed}
    newest = Snapshot.objects.done().values(snapshot=F("pk"))
    return last_run_inputs(profile.pk) or dict(newest.first() or {})
