"""The tabs of a run's page. A preview has them too."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

import msgspec
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRefresh

from console.accounts.roles import SignedInRequest
from console.clusters.fields import JOINED_BULK
from console.pages.answers import attachment
from console.pages.paging import page_of, search_text
from console.runs import node_map, outcomes, results, services, tables, waiting, why
from console.runs.forms import MomentForm
from console.runs.models import Run
from console.runs.summary import Summary
from console.runs.tuning import tuning_url
from console.work.waiting import wait
from scheduler.errors import InputError

Context = dict[str, Any]
Tab = Callable[[SignedInRequest, Run, Summary], Context]
View = Callable[[SignedInRequest, UUID], HttpResponse]
EXPLANATION_WAIT_SECONDS = 2


def find_run(pk: UUID) -> Run:
    related = Run.objects.select_related("snapshot", "revision__profile", "scenario", "created_by", "outcome")
    return get_object_or_404(related.defer(*JOINED_BULK), pk=pk)


def tab(template: str) -> Callable[[Tab], View]:
    """Make a view of a function that reads a finished run. Until then, the view shows the run's progress."""

    def decorate(read: Tab) -> View:
        def view(request: SignedInRequest, pk: UUID) -> HttpResponse:
            run = find_run(pk)
            summary = run.summary
            frame = {"run": run, "summary": summary, "tuning_url": tuning_url(run)}
            context = read(request, run, summary) if summary else {}
            if "HX-Request" in request.headers and not context.get("work", run).is_active:
                return HttpResponseClientRefresh()
            return render(request, template if summary else "runs/unfinished.html", frame | context)

        return view

    return decorate


@tab("runs/overview.html")
def overview(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    nodes = results.nodes(run)
    measure = node_map.chosen_measure(summary.allocation, request.GET.get("measure", ""))
    return {
        "shares": tables.shares(tables.allocation_before(nodes.values(), summary.allocation), summary.allocation),
        "measures": node_map.measures(summary.allocation),
        "measure": measure,
        "map": node_map.of_run(nodes, measure, reverse("run-node", args=[run.pk]) + "?name="),
        "waiting": waiting.of_run(run),
        "findings": results.findings(run),
    }


@tab("runs/placements.html")
def placements(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    rows = results.placements(run, search=search_text(request), state=request.GET.get("show", ""))
    return {"page": page_of(request, rows), "filters": [("", "All pods"), ("placed", "Placed"), ("pending", "Pending")]}


@tab("runs/moves.html")
def moves(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    text = search_text(request).lower()
    rows = [move for move in results.moves(run) if _matches(text, move.pod, move.before, move.after)]
    return {"page": page_of(request, rows)}


@tab("runs/jobs.html")
def jobs(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    text, state = search_text(request).lower(), request.GET.get("show", "")
    rows = [
        (name, job)
        for name, job in tables.jobs_held_first(results.jobs(run))
        if _matches(text, name, job.queue) and state in ("", job.state)
    ]
    filters = [("", "All jobs"), *((state, state.capitalize()) for state in summary.jobs)]
    return {"page": page_of(request, rows), "filters": filters}


@tab("runs/queues.html")
def queues(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    text = search_text(request).lower()
    page = page_of(request, [row for row in tables.queue_tree(results.queues(run)) if _matches(text, row.name)])
    shown = {row.name for row in page}
    held = [(name, job) for name, job in tables.held_jobs(results.jobs(run)) if job.queue in shown]
    return {"page": page, "held_jobs": held}


@tab("runs/evictions.html")
def evictions(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    text = search_text(request).lower()
    rows = [row for row in results.evictions(run) if _matches(text, row.pod, row.node, row.by, row.rule, row.reason)]
    page = page_of(request, rows)
    # In a timed run a replacement has a name of its own, and the timeline shows what became of it.
    if summary.has_timeline:
        return {"page": page, "rows": [(row, None, False) for row in page]}
    placements = outcomes.placements(results.outcome_of(run))
    return {"page": page, "rows": [(row, placements.get(row.pod), row.pod in placements) for row in page]}


@tab("runs/findings.html")
def findings(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    return {"page": page_of(request, results.findings(run), 20)}


@tab("runs/node.html")
def node(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    name = request.GET.get("name", "")
    report = results.nodes(run).get(name)
    if report is None:
        raise Http404
    page = page_of(request, results.placements(run, node=name))
    return {"name": name, "node": report, "resources": tables.node_resources(report), "page": page}


@tab("runs/pod.html")
def pod(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    name, form = request.GET.get("name", ""), MomentForm(request.GET)
    if not form.is_valid():
        raise Http404
    try:
        inquiry = services.ask_why(actor=request.user, run=run, pod=name, **form.cleaned_data)
        inquiry = wait(inquiry, EXPLANATION_WAIT_SECONDS)
    except InputError as error:
        return {"name": name, "error": error}
    context = {"name": name, "work": inquiry, "error": inquiry.error}
    if explanation := inquiry.explanation:
        gaps = [gap for gap in results.unmodelled(run) if not gap.pods or name in gap.pods]
        context |= {"explanation": explanation, "gaps": gaps, **why.present(explanation, search_text(request))}
        context["victims"] = [row.pod for row in results.evictions(run) if row.by == name]
        if form.cleaned_data["at"] is None and (reason := results.pending(run).get(name)):
            # The filters' message is only a part of the last word, which also covers the gang and preemption.
            context["reason"] = reason
            context["obstacle"] = next((each for each in waiting.of_run(run) if name in each.pods), None)
    return context


def download(request: SignedInRequest, pk: UUID) -> HttpResponse:
    run = find_run(pk)
    if not run.is_done:
        return redirect(run)
    return attachment(f"{run}.json", msgspec.json.encode(results.result(run)), "application/json")


def _matches(text: str, *names: str | None) -> bool:
    return any(text in name.lower() for name in names if name)
