"""The tabs that a run has if its scenario has events."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

from django.http import Http404
from django.urls import reverse

from console.accounts.roles import SignedInRequest
from console.errors import ConflictError
from console.pages import units
from console.pages.paging import page_of, search_text
from console.rehearsals import lanes, reading, services, usage
from console.runs import node_map, results
from console.runs.models import Run
from console.runs.summary import Summary
from console.runs.views.result import Context, Tab, tab
from console.work.waiting import wait
from scheduler.errors import InputError
from scheduler.model.durations import format_duration, parse_duration
from scheduler.model.result import NOT_BACK, UNDECIDED, History, Moment, outcome_by_job

JOBS_SHOWN, NODES_SHOWN, WAITING_SHOWN = 5, 20, 10
MOMENT_WAIT_SECONDS = 2
RESTLESS = ("evicted-pod-returns", "eviction-loop")

TimedTab = Callable[[SignedInRequest, Run, History], Context]


def timed(read: TimedTab) -> Tab:
    @wraps(read)
    def with_history(request: SignedInRequest, run: Run, summary: Summary) -> Context:
        try:
            past = reading.history(run)
        except ConflictError as error:
            raise Http404 from error
        return {"past": past, **read(request, run, past)}

    return with_history


@tab("rehearsals/timeline.html")
@timed
def timeline(request: SignedInRequest, run: Run, past: History) -> Context:
    text = search_text(request).lower()
    whole = lanes.whole_span(past, (each.at for each in results.events(run) if each.kind == "evicted"))
    span = lanes.Span(_time(request, "from", whole.first), _time(request, "to", whole.last))
    misread = not span.size >= 1
    span = whole if misread else span
    page = page_of(request, lanes.rows(past, text), NODES_SHOWN)
    offered = usage.resources(past.usage)
    resource = request.GET["resource"] if request.GET.get("resource") in offered else next(iter(offered), "")
    findings = results.findings(run)
    outcomes: Counter[str] = Counter(outcome_by_job(past.recoveries).values())
    return {
        "recovered": outcomes["recovered"],
        "not_back": sum(outcomes[each] for each in NOT_BACK),
        "undecided": sum(outcomes[outcome] for outcome in UNDECIDED),
        "recoveries": reading.gravest_first(past.recoveries)[:JOBS_SHOWN],
        "findings": [each for each in findings if each.code not in ("not-settled", *RESTLESS)],
        "restless": [each for each in findings if each.code in RESTLESS],
        "page": page,
        "drawn": [lanes.draw(row, span) for row in page],
        "ticks": span.ticks(),
        "misread": misread,
        "resources": offered,
        "resource": resource,
        "chart": usage.chart(past.usage, resource, span) if resource else None,
        "waits": [(queue, each) for queue, each in past.waits.items() if queue or len(past.waits) != 2],
    }


@tab("rehearsals/recoveries.html")
@timed
def recoveries(request: SignedInRequest, run: Run, past: History) -> Context:
    text, outcome = search_text(request).lower(), request.GET.get("show", "")
    found = reading.gravest_first(past.recoveries)
    rows = [each for each in found if outcome in ("", each.outcome) and text in f"{each.job}\n{each.cause}".lower()]
    return {"page": page_of(request, rows), "filters": _filters("All outcomes", [each.outcome for each in found])}


@tab("rehearsals/events.html")
@timed
def events(request: SignedInRequest, run: Run, past: History) -> Context:
    text, kind, found = search_text(request).lower(), request.GET.get("show", ""), results.events(run)
    rows = [
        each
        for each in found
        if kind in ("", each.kind) and text in f"{each.pod or ''}\n{each.node or ''}\n{each.detail}".lower()
    ]
    return {"page": page_of(request, rows), "filters": _filters("All events", sorted({each.kind for each in found}))}


@tab("rehearsals/moment.html")
@timed
def moment(request: SignedInRequest, run: Run, past: History) -> Context:
    try:
        at = parse_duration(request.GET.get("at", "").strip().lower() or "0s")
        glimpse = wait(services.ask_moment(actor=request.user, run=run, at=at), MOMENT_WAIT_SECONDS)
    except InputError as error:
        return {"error": error}
    happened = results.events(run)
    times = sorted({each.at for each in happened})
    placed = {each.pod for each in happened if each.kind == "placed" and each.at <= at}
    context = {
        "work": glimpse,
        "error": glimpse.error,
        "at": at,
        "earlier": next((format_duration(each) for each in reversed(times) if each < at), None),
        "later": next((format_duration(each) for each in times if each > at), None),
    }
    return context | (_shown(request, run, found, placed) if (found := glimpse.moment) else {})


def _shown(request: SignedInRequest, run: Run, found: Moment, placed: set[str | None]) -> dict[str, Any]:
    text, measure = (
        search_text(request).lower(),
        node_map.chosen_measure(found.allocation, request.GET.get("measure", "")),
    )
    link = reverse("run-moment", args=[run.pk], query={"at": format_duration(found.at), "q": ""})
    picture = node_map.of_run(found.nodes, measure, link)
    picture |= {"sides": [picture["sides"][-1] | {"label": f"At {format_duration(found.at)}"}], "changed": []}
    waiting: dict[str, list[str]] = {}
    for key, reason in found.pending.items():
        if text in key.lower():
            waiting.setdefault(reason, []).append(key)
    troubles: dict[str, list[str]] = {}
    for spell in found.troubles:
        troubles.setdefault(spell.node, []).append(spell.kind)
    names = [name for name, pods in found.pods.items() if text in "\n".join((name, *pods)).lower()]
    page = page_of(request, sorted(names, key=lambda name: name not in troubles), NODES_SHOWN)
    leaving = set(found.terminating)
    return {
        "moment": found,
        "map": picture,
        "measure": measure,
        "measures": node_map.measures(found.allocation),
        "running": sum(map(len, found.pods.values())) - len(leaving),
        "pending": sorted(waiting.items(), key=lambda each: -len(each[1]))[:WAITING_SHOWN],
        "more_reasons": len(waiting) > WAITING_SHOWN,
        "page": page,
        "nodes": [
            (name, troubles.get(name, []), [(key, key in placed, key in leaving) for key in found.pods[name]])
            for name in page
        ],
        "shares": [
            (units.resource_label(name), found.allocation[name]) for name in units.in_order(found.allocation)[:3]
        ],
    }


def _time(request: SignedInRequest, name: str, default: float) -> float:
    """Not a number, if it cannot be read."""
    if not (text := request.GET.get(name, "").strip().lower()):
        return default
    with suppress(InputError):
        return max(parse_duration(text), 0.0)
    return float("nan")


def _filters(everything: str, values: list[Any]) -> list[tuple[str, str]]:
    return [("", everything), *((each, each.replace("-", " ").capitalize()) for each in dict.fromkeys(values))]
