import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from msgspec import structs

from console.runs import outcomes, results
from console.runs.models import Run
from console.runs.services import request_explanation
from console.serialisation import pack
from scheduler.model.cluster import Unmodelled
from scheduler.model.result import Eviction, Explanation, Finding, JobReport, NodeReport, NodeScore, QueueReport
from tests.support.inprocess import work_off

TABS = ["run", "run-placements", "run-jobs", "run-queues", "run-evictions", "run-findings"]


def why(site, admin, run, pod, **query):
    request_explanation(actor=admin, run=run, pod=pod)
    work_off()
    return site.get(reverse("run-pod", args=[run.pk]), {"name": pod, **query})


def test_a_run_shows_progress_and_can_be_cancelled(site, snapshot, revision):
    url = site.post(reverse("run-new"), {"snapshot": snapshot.pk, "revision": revision.pk}).url
    assert "Waiting for a worker" in site.get(url).text

    site.post(reverse("run-cancel", args=[Run.objects.get().pk]))

    assert site.get(url, headers={"HX-Request": "true"})["HX-Refresh"] == "true"
    assert "This run was cancelled" in site.get(url).text


@pytest.mark.parametrize(
    ("query", "expected"),
    [({}, ["lab/large", "lab/small"]), ({"q": "SMA"}, ["lab/small"]), ({"show": "pending"}, ["lab/large"])],
)
def test_placements_are_searched_from_the_url(site, run, query, expected):
    table = site.get(reverse("run-placements", args=[run.pk]), query).context["table"]

    assert [row.pod for row in table.page] == expected


def test_why_gives_the_margin(site, admin, run):
    # With the pod, b has 6 of 8 free and a has 4: 75 against 50.
    assert "b leads the runner-up, a, by 25." in why(site, admin, run, "lab/small").text


def test_a_pending_pod_has_the_schedulers_message(site, admin, run):
    text = why(site, admin, run, "lab/large", q="a").text

    assert "0/2 nodes are available: 2 Insufficient cpu" in text
    assert "a was refused: Insufficient cpu" in text


def test_a_pending_pod_has_the_whole_message_that_its_run_gives(site, admin, run):
    reason = results.pending(run)["lab/large"]

    assert "preemption:" in reason
    assert reason in why(site, admin, run, "lab/large").text


@pytest.mark.parametrize("route", ["run", "run-findings"])
def test_a_run_says_what_its_capture_left_out(site, run, route):
    run.snapshot.notes = ["May not list `csinodes`."]
    run.snapshot.save()

    assert "May not list <code>csinodes</code>." in site.get(reverse(route, args=[run.pk])).text


def test_a_pod_that_the_run_never_tried_says_so(site, run):
    assert "did not try to place" in site.get(reverse("run-pod", args=[run.pk]), {"name": "lab/old"}).text


def enlarge(run):
    """Give the run a result of 5,000 nodes and 150,000 pods."""
    room = {"cpu": 96.0, "memory": 768.0 * 2**30, "nvidia.com/gpu": 8.0}
    nodes = [f"ip-10-{index // 250}-{index % 250}-17.eu-central-1.compute.internal" for index in range(5000)]
    pods = [f"research/trainer-{index}" for index in range(150_000)]
    result = structs.replace(
        results.result(run),
        placements={pod: nodes[index % 5000] if index % 3 else None for index, pod in enumerate(pods)},
        pending={pod: f"0/5000 nodes are available: {pod}" for pod in pods[::3]},
        nodes={name: NodeReport(zone="a", allocatable=room, before=room, requested=room) for name in nodes},
        jobs={pod: JobReport(state="waiting", queue="q0", reason="full") for pod in pods[::10]},
        queues={f"q{index}": QueueReport(deserved=room, allocated=room) for index in range(2000)},
        evictions=[Eviction(pod=pod, node=nodes[0], reason="preempt") for pod in pods[::10]],
        findings=[Finding(code="code", severity="note", message="many", objects=pods)],
        unmodelled=[Unmodelled("something", tuple(pods))],
    )
    run.outcome = outcomes.store("large", run.snapshot, result, b"")
    run.save()
    scores = {name: NodeScore({"binpack": 1}, 1) for name in nodes}
    explanation = Explanation(
        pod=pods[1], node=nodes[1], nodes=scores, refused=dict.fromkeys(nodes, nodes[:50]), ties=nodes
    )
    run.explanation_requests.create(pod=pods[1], state="done", packed_explanation=pack(explanation))
    return nodes[1], pods[1]


def test_a_large_run_has_small_pages_and_no_more_queries(site, admin, run):
    def visit(node, pod):
        pages = [(route, {}) for route in TABS] + [("run-node", {"name": node}), ("run-pod", {"name": pod})]
        for route, query in pages:
            with CaptureQueriesContext(connection) as queries:
                response = site.get(reverse(route, args=[run.pk]), query)
            assert response.status_code == 200
            assert len(response.content) < 2_000_000, route
            yield len(queries)

    why(site, admin, run, "lab/small")
    small = list(visit("b", "lab/small"))

    assert list(visit(*enlarge(run))) == small
