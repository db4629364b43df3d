from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Cluster
from console.errors import ConflictError
from console.live.targets import diffs, exports
from console.pages.answers import attachment
from console.pages.fields import posted
from console.pages.paging import page_of, search_text
from console.pages.refusals import shown_as_message, shown_in
from console.rollouts import history, reviews, services, validity
from console.rollouts.concerns import concerns, other_engine
from console.rollouts.forms import ChangeForm
from console.rollouts.models import ChangeRequest, Stage
from console.runs import results
from console.runs.tables import shares
from console.studies.models import Study
from scheduler.config.masking import mask_document
from scheduler.errors import InputError

MOVES_SHOWN = FINDINGS_SHOWN = STUDIES_SHOWN = 10


def changes(request: SignedInRequest) -> HttpResponse:
    found = ChangeRequest.objects.listed()
    if text := search_text(request):
        fields = ("revision__profile__name", "cluster_name", "reason", "requested_by__username")
        found = found.filter(Q(*(Q(**{f"{field}__icontains": text}) for field in fields), _connector=Q.OR))
    if (stage := request.GET.get("show")) in Stage.values:
        found = found.filter(stage=stage)
    filters = [("", "All"), *((value, value.replace("-", " ").capitalize()) for value in Stage.values)]
    return render(request, "rollouts/list.html", {"page": page_of(request, found), "filters": filters})


def new(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    clusters = list(Cluster.objects.values_list("pk", flat=True)[:2])
    only = {"cluster": clusters[0]} if len(clusters) == 1 else {}
    form = ChangeForm(posted(request), initial=only | request.GET.dict())
    if form.is_valid():
        with shown_in(form):
            return redirect(reviews.request_change(actor=request.user, **form.cleaned_data))
    return render(request, "rollouts/new.html", {"form": form, "has_cluster": bool(clusters)})


def change(request: SignedInRequest, pk: UUID) -> HttpResponse:
    shown = get_object_or_404(ChangeRequest, pk=pk)
    if request.headers.get("HX-Request") and not shown.is_active:
        return HttpResponseClientRefresh()
    return _page(request, shown)


def review(request: SignedInRequest, pk: UUID) -> HttpResponse:
    """One form comments, approves or rejects. A refusal keeps what was typed and ticked."""
    shown, text = get_object_or_404(ChangeRequest, pk=pk), request.POST.get("text", "").replace("\r\n", "\n")
    if request.method != "POST":
        # A refusal leaves the browser at this address, where it may reload or poll.
        return redirect(shown)
    with shown_as_message(request):
        if (verdict := request.POST.get("verdict")) == "approve":
            ticked, seen = request.POST.getlist("acknowledged"), request.POST.get("seen")
            reviews.approve(actor=request.user, change=shown, acknowledged=ticked, text=text, seen=seen)
        elif verdict == "reject":
            reviews.reject(actor=request.user, change=shown, text=text)
        else:
            reviews.add_comment(actor=request.user, change=shown, text=text)
        return redirect(shown)
    shown.refresh_from_db()
    return _page(request, shown)


@require_POST
def cite(request: SignedInRequest, pk: UUID, study: UUID) -> HttpResponse:
    shown = get_object_or_404(ChangeRequest, pk=pk)
    with shown_as_message(request):
        reviews.cite(actor=request.user, change=shown, study=get_object_or_404(Study, pk=study))
    return redirect(shown)


@require_POST
def withdraw(request: SignedInRequest, pk: UUID) -> HttpResponse:
    shown = get_object_or_404(ChangeRequest, pk=pk)
    with shown_as_message(request):
        reviews.withdraw(actor=request.user, change=shown)
    return redirect(shown)


def export(request: SignedInRequest, pk: UUID, form: str) -> HttpResponse:
    shown = get_object_or_404(ChangeRequest, pk=pk)
    try:
        return attachment(*services.export(actor=request.user, change=shown, form=form))
    except (InputError, ConflictError) as error:
        messages.error(request, str(error))
        return redirect(shown)


def _page(request: SignedInRequest, change: ChangeRequest) -> HttpResponse:
    user, own_work = request.user, reviews.is_own_work(request.user, change)
    undecided = change.stage in (Stage.PREPARING, Stage.OPEN, Stage.APPROVED) and not change.stands
    context: dict[str, object] = {
        "change": change,
        "cluster": change.cluster,
        "events": history.events(change),
        "ticked": request.POST.getlist("acknowledged"),
        "evidence_digest": reviews.evidence_digest(change),
        "own_work": own_work,
        "may_approve": user.can_approve and (not own_work or settings.SELF_APPROVAL),
        "may_withdraw": undecided and (user.can_approve or user == change.requested_by) and not change.error,
        "may_reject": undecided and user.can_approve and change.is_done,
    }
    if change.is_done and change.run:
        plan, dossier = validity.shown_plan(change), change.dossier
        text = plan.config.text("after")
        config = text if user.can_edit else mask_document(text)
        may_export = change.stage in (Stage.APPROVED, Stage.ROLLED_OUT) and config == text
        findings = results.findings(change.run)
        context |= {
            "plan": plan,
            "dossier": dossier,
            "concerns": concerns(change),
            "other_engine": other_engine(change),
            "changes": diffs.diff(plan, masked=not user.can_edit),
            "config": config,
            "forms": exports.forms(plan) if may_export else {},
            "summary": change.run.summary,
            "findings": findings[:FINDINGS_SHOWN],
            "cited": change.studies.all(),
            "uncited": Study.objects.evidence_for(change.revision).exclude(pk__in=change.studies.all())[:STUDIES_SHOWN],
            "finding_count": len(findings),
        }
        if comparison := dossier.comparison:
            context |= {
                "moves": comparison.moves[:MOVES_SHOWN],
                "shares": shares(comparison.before.allocation, comparison.after.allocation),
            }
    return render(request, "rollouts/change.html", context)
