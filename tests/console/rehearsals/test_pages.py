import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

import scheduler
from console.rehearsals import gantt
from console.scenarios import steps
from console.scenarios.models import Scenario
from scheduler.model.result import History, Stay
from tests.support.inprocess import work_off
from tests.support.timelines import EXPELLED, ZONE, at


def worked(site, url, **query):
    site.get(url, query)
    work_off()
    return site.get(url, query)


def test_the_timeline_shows_each_jobs_outcome_and_only_the_nodes_where_something_happened(site, run_of):
    run = run_of(at(60, fail="a"))

    page = site.get(reverse("run-timeline", args=[run.pk]))

    assert (page.context["not_back"], page.context["recovered"]) == (2, 1)
    first, *others = page.context["lane_rows"]
    assert (first.node, [bar.kind for bar in first.spells]) == ("a", ["down"])
    assert {bar.label for lane in first.lanes for bar in lane} == {"2 of web", "db-0", "notebook"}
    assert {bar.at for row in others for lane in row.lanes for bar in lane} == {60 + EXPELLED}
    assert "2 jobs did not come back" in site.get(run.get_absolute_url()).text


def test_the_timeline_reaches_the_eviction_of_a_pod_that_nothing_replaces(site, run_of):
    run = run_of(at(0, cordon=["b", "c", "d"]), at(0, delete="lab/web"), at(60, fail="a"))

    page = site.get(reverse("run-timeline", args=[run.pk]))

    assert [label for _, _, label in page.context["ticks"]] == ["0s", "2m", "4m", "6m"]


@pytest.mark.parametrize("query", [{"from": "soon"}, {"from": "5m", "to": "1m"}, {"resource": "<b>", "q": "\0"}])
def test_a_faulty_view_of_the_timeline_falls_back(site, run_of, query):
    page = site.get(reverse("run-timeline", args=[run_of(at(60, fail="a")).pk]), query)

    assert page.context["is_span_invalid"] == ("from" in query)


def test_a_moment_and_a_decision_on_the_way(site, run_of):
    run = run_of(at(0, cordon=["b", "c", "d"]), at(60, drain="a"), at(300, uncordon="d"))

    moment = worked(site, reverse("run-moment", args=[run.pk]), at="2m")
    then, later = (
        worked(site, reverse("run-pod", args=[run.pk]), name="lab/db-0", at=seconds) for seconds in (120, 300)
    )

    assert "lab/db-0" in moment.context["moment"].pending
    assert (moment.context["earlier"], moment.context["later"]) == ("1m30s", "5m")
    assert (then.context["explanation"].node, later.context["explanation"].node) == (None, "d")
    assert "not a duration" in site.get(reverse("run-moment", args=[run.pk]), {"at": "noon"}).text


def test_a_plain_run_has_no_timeline(site, run_of):
    run = run_of()

    assert "Timeline" not in site.get(run.get_absolute_url()).text
    assert site.get(reverse("run-timeline", args=[run.pk])).status_code == 404


def test_a_crowded_node_is_drawn_in_a_bounded_number_of_bars():
    stays = [Stay(pod=f"lab/p{n}", job=f"lab/j{n}", node="a", created=n, placed=n) for n in range(500)]
    past = History(seconds=500, ended="settled", ending="", stays=stays, spells=[], recoveries=[], usage={}, waits={})

    [row] = gantt.rows(past)
    drawn = gantt.draw(row, gantt.full_span(past))

    assert (len(drawn.lanes), drawn.left_out) == (gantt.MAX_LANES, 500 - gantt.MAX_LANES)


TRACE = b"arrival;duration\r\n0;60\r\n"
WORKLOAD = {"name": "w", "namespace": "lab", "kind": "Job", "replicas": 1, "gpus": 0}


def add(site, step, form):
    form = {name: SimpleUploadedFile("jobs.csv", value) if name == "file" else value for name, value in form.items()}
    return site.post(reverse("scenario-begin", args=[step]), form)


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(
    ("step", "form", "expected"),
    [
        (
            "node-event",
            {"target": f"{ZONE}=west", "action": "fail", "at": "1m", "lasts": "20 m"},
            [f"At 1m fail {ZONE}=west", f"At 21m recover {ZONE}=west"],
        ),
        (
            "device-fault",
            {"target": "a", "device": 1, "level": "unhealthy", "at": "0"},
            ["At 0s device 1 of a is unhealthy"],
        ),
        (
            "workload-event",
            {"workload": "lab/web", "action": "scale", "replicas": 0, "at": "5m"},
            ["At 5m scale lab/web to 0"],
        ),
        ("workload-event", {"other": "lab/db-0", "action": "delete", "at": "5m"}, ["At 5m delete lab/db-0"]),
        ("restart", {"at": "2m"}, ["At 2m restart scheduler"]),
        ("usage", {"nodes": ["a"], "cpu": 90, "memory": 40, "at": "3m"}, ["At 3m usage of a: CPU 90%, memory 40%"]),
        ("workload", WORKLOAD | {"at": "1m", "duration": "1h"}, ["At 1m submit Job lab/w, to run for 1h"]),
        ("workload", WORKLOAD, ["Add Job lab/w"]),
        (
            "descheduler",
            {"strategy": "LowNodeUtilization", "low": 20, "high": 60, "interval": "2m"},
            ["Deschedule by LowNodeUtilization, every 2m"],
        ),
        ("trace", {"file": TRACE}, ["Replay a trace of 1 job"]),
        ("clock", {"until": "1h", "startup": "20s"}, ["Start-up pods take 20s to be ready", "Stop after 1h"]),
    ],
)
def test_each_timed_step_is_added_and_removed_without_yaml(site, step, form, expected):
    add(site, step, form)

    stored = Scenario.objects.get()
    listed = list(steps.steps(scheduler.read_scenario(stored.text)))
    assert [f"{step.verb} {step.subject}" for step in listed] == expected
    for added in reversed(listed):
        site.post(reverse("scenario-remove", args=[stored.pk]), {"step": added.key})
    assert scheduler.read_scenario(Scenario.objects.get().text) == scheduler.Scenario()


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(
    ("step", "form", "message"),
    [
        ("node-event", {"target": "a", "action": "fail", "at": "5"}, "with a unit"),
        ("node-event", {"target": "a", "action": "recover", "at": "1m", "lasts": "1m"}, "can be undone"),
        ("device-fault", {"target": "a", "device": 2, "level": "unhealthy", "at": "1m"}, "numbered from 0"),
        ("workload-event", {"workload": "lab/web", "action": "scale", "at": "1m"}, "Give a number"),
        ("descheduler", {"strategy": "LowNodeUtilization", "low": 70, "high": 60}, "hreshold"),
        ("trace", {"file": b"arrival,duration\n0,soon\n"}, "jobs.csv: line 2, duration"),
        ("clock", {}, "changes nothing"),
    ],
)
def test_a_faulty_step_is_refused_in_its_form(site, step, form, message):
    assert message in add(site, step, form).text
    assert not Scenario.objects.exists()
