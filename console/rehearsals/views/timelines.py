"""The tabs that a run has if its scenario has events."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from django.http import Http404
from django.urls import reverse

from console.accounts.roles import SignedInRequest
from console.pages import units
from console.pages.tables import Filter, Table, query_value
from console.rehearsals import gantt, services, timelines, usage_chart
from console.runs import node_map, outcomes, results
from console.runs.models import Run
from console.runs.summary import Summary
from console.runs.views.tabs import Context, tab
from console.work.long_polls import wait
from scheduler.errors import InputError
from scheduler.model.durations import format_duration, parse_duration
from scheduler.model.result import NOT_BACK, UNDECIDED, Moment, Recovery, outcome_by_job

JOBS_SHOWN, NODES_SHOWN, WAITING_SHOWN = 5, 20, 10
MOMENT_WAIT_SECONDS = 2
EVICTION_LOOP_CODES = ("evicted-pod-returns", "eviction-loop")


@tab("rehearsals/timeline.html")
def timeline(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    _require_timeline(summary)
    history = timelines.history(run)
    full_span = gantt.full_span(history, (event.at for event in results.events(run) if event.kind == "evicted"))
    span = gantt.Span(_time(request, "from", full_span.first), _time(request, "to", full_span.last))
    is_span_invalid = not span.size >= 1
    span = full_span if is_span_invalid else span
    table = Table(request, gantt.rows(history, query_value(request, "q").lower()), size=NODES_SHOWN)
    resources = usage_chart.resources(history.usage)
    resource = request.GET["resource"] if request.GET.get("resource") in resources else next(iter(resources), "")
    findings = results.findings(run)
    jobs: Counter[str] = Counter(outcome_by_job(history.recoveries).values())
    return {
        "history": history,
        "recovered": jobs["recovered"],
        "not_back": sum(jobs[outcome] for outcome in NOT_BACK),
        "undecided": sum(jobs[outcome] for outcome in UNDECIDED),
        "recoveries": timelines.by_severity(history.recoveries)[:JOBS_SHOWN],
        "findings": [finding for finding in findings if finding.code not in ("not-settled", *EVICTION_LOOP_CODES)],
        "eviction_loops": [finding for finding in findings if finding.code in EVICTION_LOOP_CODES],
        "table": table,
        "lane_rows": [gantt.draw(row, span) for row in table.page],
        "ticks": span.ticks(),
        "is_span_invalid": is_span_invalid,
        "resources": resources,
        "resource": resource,
        "chart": usage_chart.chart(history.usage, resource, span) if resource else None,
        "waits": [(queue, waits) for queue, waits in history.waits.items() if queue or len(history.waits) != 2],
    }


@tab("rehearsals/recoveries.html")
def recoveries(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    _require_timeline(summary)
    return {"table": recovery_table(request, timelines.history(run).recoveries)}


def recovery_table(request: SignedInRequest, recoveries: Sequence[Recovery]) -> Table:
    rows = timelines.by_severity(recoveries)
    show = Filter("All outcomes", "outcome", [recovery.outcome for recovery in rows])
    return Table(request, rows, search=("job", "cause"), sort=("job", "outcome", "seconds", "pods", "since"), show=show)


@tab("rehearsals/events.html")
def events(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    _require_timeline(summary)
    rows, sort = results.events(run), ("at", "kind", "pod", "node")
    show = Filter("All events", "kind", sorted({event.kind for event in rows}))
    return {"table": Table(request, rows, search=("pod", "node", "detail"), sort=sort, show=show)}


@tab("rehearsals/moment.html")
def moment(request: SignedInRequest, run: Run, summary: Summary) -> Context:
    _require_timeline(summary)
    try:
        at = parse_duration(request.GET.get("at", "").strip().lower() or "0s")
        work = services.request_moment(actor=request.user, run=run, at=at)
    except InputError as error:
        return {"error": error}
    index = outcomes.event_index(results.outcome_of(run))
    times, placed = index.times, {pod for pod, time in index.first_placed.items() if time <= at}
    work = wait(work, MOMENT_WAIT_SECONDS)
    context = {
        "work": work,
        "error": work.error,
        "at": at,
        "earlier": next((format_duration(time) for time in reversed(times) if time < at), None),
        "later": next((format_duration(time) for time in times if time > at), None),
    }
    return context | (_cluster_at(request, run, state, placed) if (state := work.moment) else {})


def _require_timeline(summary: Summary) -> None:
    """A run without a timeline has none of these tabs."""
    if not summary.has_timeline:
        raise Http404


def _cluster_at(request: SignedInRequest, run: Run, moment: Moment, placed: set[str]) -> Context:
    measure = node_map.chosen_measure(moment.allocation, request.GET.get("measure", ""))
    link = reverse("run-moment", args=[run.pk], query={"at": format_duration(moment.at), "q": ""})
    chart = node_map.of_moment(moment.nodes, f"At {format_duration(moment.at)}", measure, link)
    conditions: dict[str, list[str]] = {}
    for spell in moment.troubles:
        conditions.setdefault(spell.node, []).append(spell.kind)
    rows = [{"node": node, "pods": "\n".join(pods)} for node, pods in moment.pods.items()]
    rows.sort(key=lambda row: row["node"] not in conditions)
    table = Table(request, rows, search=("node", "pods"), size=NODES_SHOWN)
    pending: dict[str, list[str]] = {}
    for pod, reason in moment.pending.items():
        if table.search_text.lower() in pod.lower():
            pending.setdefault(reason, []).append(pod)
    terminating = set(moment.terminating)
    return {
        "moment": moment,
        "map": chart,
        "measure": measure,
        "measures": node_map.measures(moment.allocation),
        "running": sum(map(len, moment.pods.values())) - len(terminating),
        "pending": sorted(pending.items(), key=lambda item: -len(item[1]))[:WAITING_SHOWN],
        "more_reasons": len(pending) > WAITING_SHOWN,
        "table": table,
        "nodes": [
            (node, conditions.get(node, []), [(pod, pod in placed, pod in terminating) for pod in moment.pods[node]])
            for node in (row["node"] for row in table.page)
        ],
        "shares": [(name, moment.allocation[name]) for name in units.sorted_resources(moment.allocation)[:3]],
    }


def _time(request: SignedInRequest, name: str, default: float) -> float:
    """The seconds that a query parameter gives, or NaN if it is not a duration."""
    if not (text := request.GET.get(name, "").strip().lower()):
        return default
    with suppress(InputError):
        return max(parse_duration(text), 0.0)
    return float("nan")
