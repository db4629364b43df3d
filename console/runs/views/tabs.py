"""The tabs of a run's page. A preview has them too."""

from collections.abc import Callable
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from console.accounts.roles import SignedInRequest
from console.clusters.fields import SNAPSHOT_LARGE_FIELDS
from console.pages.responses import attachment, render_polled
from console.pages.tables import Filter, Table, query_value
from console.runs import explanations, node_map, obstacles, outcomes, result_rows, results, services
from console.runs.forms import MomentForm
from console.runs.models import Run
from console.runs.summary import Summary
from console.runs.tuning import tuning_url
from console.work.long_polls import wait
from scheduler.errors import InputError
from scheduler.model.result import JobReport
from scheduler.registry import SCHEDULERS

Context = dict[str, Any]
Tab = Callable[[SignedInRequest, Run, Summary], Context]
View = Callable[[SignedInRequest, UUID], HttpResponse]
EXPLANATION_WAIT_SECONDS = 2
PLACEMENT_FIELDS = ("pod", "workload", "node")


class JobRow(NamedTuple):
    name: str
    report: JobReport


def find_run(pk: UUID) -> Run:
    related = Run.objects.select_related("snapshot", "revision__profile", "scenario", "created_by", "outcome")
    return get_object_or_404(related.defer(*SNAPSHOT_LARGE_FIELDS), pk=pk)


def tab(template: str) -> Callable[[Tab], View]:
    """Turn a function that builds a finished run's context into a view. An unfinished run shows its progress."""

    def decorate(read: Tab) -> View:
        def view(request: SignedInRequest, pk: UUID) -> HttpResponse:
            run = find_run(pk)
            summary = run.summary
            context: Context = {"run": run, "summary": summary, "tuning_url": tuning_url(run)}
            if not summary:
                return render_polled(request, "runs/unfinished.html", context, run)
            context |= {"scheduler_entry": SCHEDULERS[summary.scheduler.name], **read(request, run, summary)}
            return render_polled(request, template, context, context.get("work"))

        return view

    return decorate


@tab("runs/overview.html")
def overview(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    nodes = results.nodes(run)
    measure = node_map.chosen_measure(summary.allocation, request.GET.get("measure", ""))
    before = result_rows.allocation_before(nodes.values(), summary.allocation)
    return {
        "shares": result_rows.shares(before, summary.allocation),
        "measures": node_map.measures(summary.allocation),
        "measure": measure,
        "map": node_map.of_run(nodes, measure, reverse("run-node", args=[run.pk]) + "?name="),
        "waiting": obstacles.of_run(run),
        "findings": results.findings(run),
    }


@tab("runs/placements.html")
def placements(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    show = Filter("All pods", lambda row: "placed" if row.node else row.reason and "pending", ["placed", "pending"])
    return {"table": Table(request, results.placements(run), search=PLACEMENT_FIELDS, sort=PLACEMENT_FIELDS, show=show)}


@tab("runs/moves.html")
def moves(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    fields = ("pod", "before", "after")
    return {"table": Table(request, results.moves(run), search=fields, sort=fields)}


@tab("runs/jobs.html")
def jobs(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    rows = [JobRow(name, report) for name, report in result_rows.jobs_held_first(results.jobs(run))]
    sort = {"name": "name", **{field: f"report__{field}" for field in ("state", "queue", "placed", "minimum")}}
    show = Filter("All jobs", "report__state", summary.jobs)
    return {"table": Table(request, rows, search=("name", "report__queue"), sort=sort, show=show)}


@tab("runs/queues.html")
def queues(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    table = Table(request, result_rows.queue_tree(results.queues(run)), search=["name"])
    names = {row.name for row in table.page}
    held = [(name, job) for name, job in result_rows.held_jobs(results.jobs(run)) if job.queue in names]
    return {"table": table, "held_jobs": held}


@tab("runs/evictions.html")
def evictions(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    fields = ("pod", "node", "by", "reason", "rule")
    table = Table(request, results.evictions(run), search=fields, sort=fields)
    # In a timed run a replacement pod has a new name, and the timeline shows what became of it.
    placements = {} if summary.has_timeline else outcomes.placements(results.outcome_of(run))
    return {"table": table, "rows": [(row, placements.get(row.pod), row.pod in placements) for row in table.page]}


@tab("runs/findings.html")
def findings(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    rows = results.findings(run)
    show = Filter("All severities", "severity", [finding.severity for finding in rows])
    return {"table": Table(request, rows, search=("code", "message"), show=show, size=20)}


@tab("runs/node.html")
def node(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    name = request.GET.get("name", "")
    if (report := results.nodes(run).get(name)) is None:
        raise Http404
    table = Table(request, results.placements(run, node=name), search=PLACEMENT_FIELDS, sort=PLACEMENT_FIELDS)
    return {"name": name, "node": report, "resources": result_rows.node_resources(report), "table": table}


@tab("runs/pod.html")
def pod(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    name, form = request.GET.get("name", ""), MomentForm(request.GET)
    if not form.is_valid():
        raise Http404
    try:
        work = services.request_explanation(actor=request.user, run=run, pod=name, **form.cleaned_data)
        work = wait(work, EXPLANATION_WAIT_SECONDS)
    except InputError as error:
        return {"name": name, "error": error}
    context = {"name": name, "work": work, "error": work.error}
    if explanation := work.explanation:
        context |= {"explanation": explanation, **explanations.page_context(explanation, query_value(request, "q"))}
        context["gaps"] = [gap for gap in results.unmodelled(run) if not gap.pods or name in gap.pods]
        context["victims"] = [row.pod for row in results.evictions(run) if row.by == name]
        if form.cleaned_data["at"] is None and (reason := results.pending(run).get(name)):
            # The explanation has only the filters' message. The run's reason also covers the gang and preemption.
            context["reason"] = reason
            context["obstacle"] = next((obstacle for obstacle in obstacles.of_run(run) if name in obstacle.pods), None)
    return context


def download(request: SignedInRequest, pk: UUID) -> HttpResponse:
    run = find_run(pk)
    if not run.is_done:
        return redirect(run)
    return attachment(f"{run}.json", msgspec.json.encode(results.result(run)), "application/json")
