"""The tuning page's picture: the result of a draft's preview run, beside that of the saved revision."""

from collections import Counter
from collections.abc import Container
from http import HTTPStatus
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.pages.tables import Table
from console.runs import node_map, obstacles, outcomes, queue_usage, result_rows, results
from console.runs.models import Run
from console.runs.views.tabs import find_run
from console.work.long_polls import wait
from console.work.models import State
from scheduler.model.result import NodeReport, QueueReport
from scheduler.registry import SCHEDULERS

MOVES_SHOWN = 8
QUEUES_SHOWN = 6
PICTURE_WAIT_SECONDS = 1


@never_cache
def picture(request: SignedInRequest, pk: UUID) -> HttpResponse:
    """A long poll: 202, with the progress, until the preview ends."""
    if (work := wait(_own_preview(request, pk), PICTURE_WAIT_SECONDS)).is_active:
        progress = "Waiting for a worker" if work.state == State.QUEUED else f"Placing pods: {work.percent}%"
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
    names = {document.name for document in preview.setup.documents}
    context = {
        "run": preview,
        "comparison": comparison,
        "summary": summary,
        "moves": comparison.moves[:MOVES_SHOWN],
        "move_count": comparison.moved + comparison.newly_placed + comparison.newly_pending,
        "shares": result_rows.shares(comparison.before.allocation, summary.allocation),
        "measures": node_map.measures(summary.allocation),
        "measure": measure,
        "map": node_map.of_preview(saved_nodes, results.nodes(preview), labels, measure, link),
        "can_cure": True,
        "cited_lines": {place for finding in findings for place in finding.objects if _is_line(place, names)},
        **_queue_usage(request, preview),
        "waiting": obstacles.of_run(preview),
        "findings": findings,
        "severities": Counter(finding.severity for finding in findings).items(),
    }
    return render(request, "tuning/picture.html", context)


@never_cache
def queues(request: SignedInRequest, pk: UUID) -> HttpResponse:
    """Only the picture's table of queues, which picture.js fetches to search and page it."""
    return render(request, "tuning/queue_table.html", _queue_usage(request, _own_preview(request, pk)))


def _own_preview(request: SignedInRequest, pk: UUID) -> Run:
    """Only a preview's author may see its picture, since the cures in it hold the draft's whole text."""
    require_role(request.user, Role.EDITOR)
    return get_object_or_404(Run.objects.exclude(page=""), pk=pk, created_by=request.user)


def _queue_usage(request: SignedInRequest, preview: Run) -> dict[str, Any]:
    summary = preview.summary
    if not summary or not preview.baseline or not (entry := SCHEDULERS[summary.scheduler.name]).has_queues:
        return {}
    saved = outcomes.part(preview.baseline, "queues", dict[str, QueueReport])
    rows = queue_usage.compare_queues(saved, results.queues(preview), summary.allocation)
    return {
        "run": preview,
        "scheduler_entry": entry,
        "queue_count": len(rows),
        "changed_queue_count": sum(row.is_changed for row in rows),
        "is_searchable": len(rows) > QUEUES_SHOWN,
        "queues": Table(request, rows, search=["name"], size=QUEUES_SHOWN).page,
    }


def _is_line(place: str, documents: Container[str]) -> bool:
    name, _, line = place.rpartition(":")
    return name in documents and line.isdigit()
