"""The tuning page. Its script holds the draft, sends each move here, and then asks for that preview's picture."""

from collections import Counter
from http import HTTPStatus
from typing import Any, TypeVar
from uuid import UUID, uuid4

import msgspec
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

import scheduler
from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from console.errors import ConflictError
from console.profiles import exports
from console.profiles.forms import FLAVOURS
from console.profiles.masking import with_credentials_of
from console.profiles.models import Profile
from console.profiles.services import save_revision
from console.runs import node_map, outcomes, results, services, tables, tuning, waiting
from console.runs.forms import TuningForm, last_ground
from console.runs.models import Run
from console.runs.views.result import find_run
from console.scenarios.models import Scenario
from console.work import queueing
from console.work.models import State
from scheduler.errors import InputError
from scheduler.model.result import NodeReport

T = TypeVar("T")

MOVES_SHOWN = 8
PICTURE_WAIT_SECONDS = 1


@never_cache
def page(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    profile = get_object_or_404(Profile, pk=pk)
    usual = last_ground(profile.pk) or _newest_snapshot()
    if not usual:
        return render(request, "tuning/no_snapshot.html", {"profile": profile})
    form = TuningForm(request.GET if "snapshot" in request.GET else usual | request.GET.dict())
    if not form.is_valid():
        messages.warning(request, f"The link's {' and '.join(form.errors)} cannot be found, or cannot be used.")
        return redirect("tune", pk)
    ground, latest = form.cleaned_data, profile.latest
    revision = get_object_or_404(profile.revisions, number=ground["revision"] or latest.number)
    draft = Run.objects.filter(pk=ground["draft"], revision__profile=profile).first()
    if ground["draft"] and not draft:
        messages.warning(request, "The link's draft has expired, so this is the saved revision.")
    state = {
        "move": {
            "page": uuid4(),
            "revision": revision.number,
            "snapshot": ground["snapshot"].pk,
            "scenario": ground["scenario"] and ground["scenario"].pk,
            "seed": ground["seed"],
        },
        "base": latest.number,
        "saved": msgspec.to_builtins(revision.setup),
        "setup": msgspec.to_builtins((draft or revision).setup),
    }
    context = {
        **ground,
        "profile": profile,
        "revision": revision,
        "latest": latest,
        "form": form,
        "state": state,
        "presets": scheduler.presets(revision.setup),
        "versions": scheduler.VERSIONS[profile.scheduler],
        "flavours": FLAVOURS.get(profile.scheduler),
    }
    return render(request, "tuning/page.html", context)


@require_POST
def move(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    sent = _body(request, tuning.Move)
    revision = get_object_or_404(get_object_or_404(Profile, pk=pk).revisions, number=sent.revision)
    snapshot = get_object_or_404(Snapshot.objects.defer(*Snapshot.BULKY), pk=sent.snapshot)
    scenario = get_object_or_404(Scenario, pk=sent.scenario) if sent.scenario else None
    try:
        cluster = cluster_of(snapshot)
        setup = sent.applied(cluster)
        preview = services.start_preview(
            actor=request.user,
            page=sent.page,
            snapshot=snapshot,
            revision=revision,
            setup=setup,
            scenario=scenario,
            seed=sent.seed,
        )
        sections = tuning.sections(scheduler.controls(setup, cluster), scheduler.controls(revision.setup, cluster))
    except (InputError, ConflictError) as error:
        return JsonResponse({"error": str(error)})
    answer = {
        "setup": msgspec.to_builtins(setup),
        "controls": render_to_string("tuning/controls.html", {"sections": sections}),
        "diff": render_to_string(
            "tuning/diff.html", {"text": exports.diff(revision.setup, setup, masked=False)}, request
        ),
        "preview": preview.pk,
        "picture": reverse("tune-picture", args=[preview.pk]),
    }
    return JsonResponse(answer)


@never_cache
def picture(request: SignedInRequest, pk: UUID) -> HttpResponse:
    """A long poll: 202, with the progress, until the preview ends."""
    if (
        waited := queueing.wait(get_object_or_404(Run.objects.exclude(page=""), pk=pk), PICTURE_WAIT_SECONDS)
    ).is_active:
        progress = "Waiting for a worker" if waited.state == State.QUEUED else f"Placing pods: {waited.percent}%"
        return HttpResponse(progress, "text/plain", HTTPStatus.ACCEPTED)
    preview = find_run(pk)
    comparison = preview.comparison
    if not comparison or not preview.baseline:
        return render(request, "tuning/failed.html", {"run": preview})
    summary = comparison.after
    measure = node_map.chosen_measure(summary.allocation, request.GET.get("measure", ""))
    saved_nodes = outcomes.part(preview.baseline, "nodes", dict[str, NodeReport])
    labels = (f"Saved r{preview.revision.number}", "Draft")
    link = reverse("run-node", args=[pk]) + "?name="
    findings = results.findings(preview)
    context = {
        "run": preview,
        "comparison": comparison,
        "summary": summary,
        "moves": comparison.moves[:MOVES_SHOWN],
        "move_count": comparison.moved + comparison.newly_placed + comparison.newly_pending,
        "shares": tables.shares(comparison.before.allocation, summary.allocation),
        "measures": node_map.measures(summary.allocation),
        "measure": measure,
        "map": node_map.of_preview(saved_nodes, results.nodes(preview), labels, measure, link),
        "can_cure": request.user.can_edit,
        "waiting": waiting.of_run(preview),
        "findings": findings,
        "severities": Counter(finding.severity for finding in findings).items(),
    }
    return render(request, "tuning/picture.html", context)


@require_POST
def save(request: SignedInRequest, pk: UUID) -> HttpResponse:
    sent, profile = _body(request, tuning.Save), get_object_or_404(Profile, pk=pk)
    base = get_object_or_404(profile.revisions, number=sent.base)
    setup = with_credentials_of(base.setup, sent.setup)
    try:
        revision = save_revision(actor=request.user, profile=profile, setup=setup, message=sent.message, base=base)
    except InputError as error:
        return JsonResponse({"error": str(error), "base": sent.base})
    except ConflictError as error:
        advice = "See it in the history. If you save again, your draft becomes the latest, without their change."
        return JsonResponse({"error": f"{error} {advice}", "base": profile.latest.number})
    return JsonResponse({"revision": revision.number})


def _newest_snapshot() -> dict[str, Any]:
    newest = Snapshot.objects.filter(state=State.DONE).values_list("pk", flat=True).first()
    return {"snapshot": newest} if newest else {}


def _body(request: HttpRequest, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(request.body, type=kind)
    except msgspec.DecodeError as error:
        raise BadRequest(error) from error
