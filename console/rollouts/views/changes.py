from uuid import UUID

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Cluster
from console.live.targets import diffs, exports
from console.pages.errors import errors_to_messages, submit
from console.pages.forms import post_data
from console.pages.responses import attachment, render_polled
from console.pages.tables import Filter, Table
from console.rollouts import history, reviews, services, validity
from console.rollouts.concerns import concerns, other_engine
from console.rollouts.forms import ChangeForm
from console.rollouts.models import ChangeRequest, Stage
from console.runs import results
from console.runs.result_rows import shares
from console.studies.models import Study
from scheduler.masking.documents import mask_document

MOVES_SHOWN = FINDINGS_SHOWN = STUDIES_SHOWN = 10


def changes(request: SignedInRequest) -> HttpResponse:
    search = ("revision__profile__name", "cluster_name", "reason", "requested_by__username")
    sort = {"change": ("revision__profile__name", "revision__number"), "stage": "stage", "created": "created"}
    show = Filter("All stages", "stage", Stage.values)
    table = Table(request, ChangeRequest.objects.listed(), search=search, sort=sort, show=show)
    return render(request, "rollouts/list.html", {"table": table})


def new(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    clusters = list(Cluster.objects.values_list("pk", flat=True)[:2])
    only_cluster = {"cluster": clusters[0]} if len(clusters) == 1 else {}
    form = ChangeForm(post_data(request), initial=only_cluster | request.GET.dict())
    response = submit(request, form, reviews.request_change)
    return response or render(request, "rollouts/new.html", {"form": form, "has_cluster": bool(clusters)})


def change(request: SignedInRequest, pk: UUID) -> HttpResponse:
    return _page(request, get_object_or_404(ChangeRequest, pk=pk))


def review(request: SignedInRequest, pk: UUID) -> HttpResponse:
    """Comment, approve or reject. After an error the page keeps the comment and the ticked boxes."""
    change, text = get_object_or_404(ChangeRequest, pk=pk), request.POST.get("text", "").replace("\r\n", "\n")
    if request.method != "POST":
        # An error leaves the browser at this URL, where it may reload or poll.
        return redirect(change)
    with errors_to_messages(request):
        if (verdict := request.POST.get("verdict")) == "approve":
            acknowledged, seen = request.POST.getlist("acknowledged"), request.POST.get("seen")
            reviews.approve(actor=request.user, change=change, acknowledged=acknowledged, text=text, seen=seen)
        elif verdict == "reject":
            reviews.reject(actor=request.user, change=change, text=text)
        else:
            reviews.add_comment(actor=request.user, change=change, text=text)
        return redirect(change)
    change.refresh_from_db()
    return _page(request, change)


@require_POST
def cite(request: SignedInRequest, pk: UUID, study: UUID) -> HttpResponse:
    change = get_object_or_404(ChangeRequest, pk=pk)
    with errors_to_messages(request):
        reviews.cite(actor=request.user, change=change, study=get_object_or_404(Study, pk=study))
    return redirect(change)


@require_POST
def withdraw(request: SignedInRequest, pk: UUID) -> HttpResponse:
    change = get_object_or_404(ChangeRequest, pk=pk)
    with errors_to_messages(request):
        reviews.withdraw(actor=request.user, change=change)
    return redirect(change)


def export(request: SignedInRequest, pk: UUID, form: str) -> HttpResponse:
    change = get_object_or_404(ChangeRequest, pk=pk)
    with errors_to_messages(request):
        return attachment(*services.export(actor=request.user, change=change, form=form))
    return redirect(change)


def _page(request: SignedInRequest, change: ChangeRequest) -> HttpResponse:
    user, own_work = request.user, reviews.is_own_work(request.user, change)
    undecided = change.stage in (Stage.PREPARING, Stage.OPEN, Stage.APPROVED) and not change.may_be_on_cluster
    context: dict[str, object] = {
        "change": change,
        "cluster": change.cluster,
        "events": history.events(change),
        "acknowledged": request.POST.getlist("acknowledged"),
        "evidence_digest": reviews.evidence_digest(change),
        "own_work": own_work,
        "may_approve": user.can_approve and (not own_work or settings.SELF_APPROVAL),
        "may_withdraw": undecided and (user.can_approve or user == change.requested_by) and not change.error,
        "may_reject": undecided and user.can_approve and change.is_done,
    }
    if change.is_done and change.run:
        plan, assessment = validity.shown_plan(change), change.assessment
        text = plan.config.text("after")
        config = text if user.can_edit else mask_document(text)
        may_export = change.stage in (Stage.APPROVED, Stage.ROLLED_OUT) and config == text
        findings = results.findings(change.run)
        context |= {
            "plan": plan,
            "assessment": assessment,
            "concerns": concerns(change),
            "other_engine": other_engine(change),
            "changes": diffs.diff(plan, masked=not user.can_edit),
            "config": config,
            "export_formats": exports.available_formats(plan) if may_export else {},
            "summary": change.run.summary,
            "findings": findings[:FINDINGS_SHOWN],
            "cited": change.studies.all(),
            "uncited": Study.objects.evidence_for(change.revision).exclude(pk__in=change.studies.all())[:STUDIES_SHOWN],
            "finding_count": len(findings),
        }
        if comparison := assessment.comparison:
            context["moves"] = comparison.moves[:MOVES_SHOWN]
            context["shares"] = shares(comparison.before.allocation, comparison.after.allocation)
    return render_polled(request, "rollouts/change.html", context, change)
