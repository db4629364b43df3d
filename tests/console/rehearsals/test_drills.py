import pytest
from django.core.exceptions import PermissionDenied
from django.urls import reverse
from rest_framework.test import APIClient

from console.accounts.services import create_token
from console.celery import app
from console.rehearsals import drills, services, tasks
from console.rehearsals.models import Drill
from console.runs.models import Run
from console.scenarios.services import create_scenario
from console.work.messages import TAKE_TURNS_TASK
from console.work.models import State
from console.work.services import cancel
from scheduler import InputError
from tests.support.inprocess import work_off
from tests.support.timelines import EXPELLED, ZONE


def ranking(drill):
    return [(verdict.target, verdict.jobs_hit, verdict.jobs_not_back) for verdict in drill.verdicts.all()]


def finished(drill):
    work_off()
    drill.refresh_from_db()
    return drill


def test_nodes_are_ranked_by_the_jobs_that_do_not_come_back(editor, inputs):
    drill = finished(services.start_drill(actor=editor, **inputs))

    assert ranking(drill) == [("a", 3, 2), ("c", 2, 1), ("b", 1, 0), ("d", 0, 0)]
    assert (drill.state, drill.failures, drill.harmful, drill.batches.count()) == (State.DONE, 4, 2, 4)
    assert drill.verdicts.get(target="b").longest_recovery == EXPELLED


def test_zones_fail_whole(editor, inputs):
    drill = finished(services.start_drill(actor=editor, by="zone", **inputs))

    assert ranking(drill) == [(f"{ZONE}=west", 3, 2), (f"{ZONE}=east", 2, 1)]


def test_it_ends_only_with_its_last_batch_whatever_is_delivered_twice(
    editor, inputs, monkeypatch, django_capture_on_commit_callbacks
):
    drill, sent = services.start_drill(actor=editor, **inputs), []
    monkeypatch.setattr(app, "send_task", lambda name, *_, **__: sent.append(name))
    assert services.start_drill(actor=editor, **inputs) == drill
    tasks.drill(str(drill.pk))
    *others, last = drill.batches.all()

    with django_capture_on_commit_callbacks(execute=True):
        for batch in others * 2:
            tasks.batch(str(batch.pk))
        tasks.drill(str(drill.pk))
    drill.refresh_from_db()
    assert (drill.state, drill.percent, drill.is_ready) == (State.QUEUED, 75, False)
    sent.clear()

    with django_capture_on_commit_callbacks(execute=True):
        tasks.batch(str(last.pk))
    assert (sent, drill.is_ready) == ([TAKE_TURNS_TASK], True)
    assert finished(drill).verdicts.count() == 4


def test_cancelling_stops_its_batches(editor, viewer, inputs):
    drill = services.start_drill(actor=editor, **inputs)
    tasks.drill(str(drill.pk))

    with pytest.raises(PermissionDenied):
        cancel(actor=viewer, row=drill)
    cancel(actor=editor, row=drill)

    assert (finished(drill).state, ranking(drill)) == (State.CANCELLED, [])


def test_a_batch_that_fails_fails_the_drill(editor, inputs, monkeypatch):
    def refuse(*_, **__):
        raise InputError("no such pod")

    monkeypatch.setattr(drills, "rehearse_failure", refuse)

    drill = finished(services.start_drill(actor=editor, **inputs))

    assert (drill.state, drill.error_cause) == (State.FAILED, "no such pod")
    assert drill.batches.filter(state=State.CANCELLED).count() == 3


def test_a_label_that_no_node_has_is_named(editor, inputs):
    assert "no node has the label rack" in finished(services.start_drill(actor=editor, by="rack", **inputs)).error_cause


def test_its_pages_lead_to_a_failures_timeline(site, inputs):
    form = {name: row.pk for name, row in inputs.items()} | {"by": "node"}
    assert "only for that" in site.post(reverse("drill-new"), form | {"label": "rack"}).text
    assert 'id="progress"' in site.post(reverse("drill-new"), form, follow=True).text
    drill = finished(Drill.objects.get())
    worst = reverse("drill-failure", args=[drill.pk, drill.verdicts.first().pk])

    assert "lab/db" in site.get(drill.get_absolute_url()).text
    assert "2 of 4" in site.get(reverse("drills")).text
    assert "stays Terminating" in site.get(worst).text
    url = site.post(worst).url
    work_off()
    assert site.get(url).context["not_back"] == 2
    assert (site.post(worst).url, Run.objects.count()) == (url, 1)


def test_the_api(editor, inputs, run_of):
    api = APIClient(HTTP_AUTHORIZATION=f"Bearer {create_token(actor=editor, name='tests')[1]}")
    drill = api.post("/api/v1/drills/", {name: str(row.pk) for name, row in inputs.items()}, format="json").json()
    timeline = f"/api/v1/timelines/{run_of({'at': '1m', 'fail': 'a'}).pk}/"
    assert api.get(timeline + "moment/?at=500").status_code == 202
    work_off()

    assert api.get(f"/api/v1/drills/{drill['id']}/").json()["harmful"] == 2
    assert api.get(f"/api/v1/drills/{drill['id']}/failures/").json()["results"][0]["failure"]["target"] == "a"
    assert api.get(timeline).json()["ended"] == "settled"
    assert [result["outcome"] for result in api.get(timeline + "recoveries/").json()["results"]] == [
        "stuck",
        "lost",
        "recovered",
    ]
    assert api.get(timeline + "events/").json()["results"][0]["kind"] == "node-failed"
    assert len(api.get(timeline + "moment/?at=500").json()["terminating"]) == 4
    assert api.get(timeline + "moment/?at=nan").status_code == 400
    assert api.get(f"/api/v1/timelines/{run_of().pk}/").status_code == 409


def test_a_row_agrees_with_its_timeline_when_the_scenario_had_lost_a_job(site, editor, inputs):
    text = "events: [{at: 0s, fail: c}]"
    scenario = create_scenario(actor=editor, name="After c", text=text)
    drill = finished(services.start_drill(actor=editor, scenario=scenario, **inputs))
    rows = {row.target: row for row in drill.verdicts.all()}

    url = site.post(reverse("drill-failure", args=[drill.pk, rows["b"].pk])).url
    work_off()

    # `db` is stuck on c, whatever else fails. Only a takes another job down.
    assert (rows["b"].jobs_not_back, rows["b"].jobs_down_anyway, site.get(url).context["not_back"]) == (1, 1, 1)
    assert (rows["a"].jobs_not_back, rows["a"].jobs_down_anyway, drill.harmful) == (2, 1, 1)
    assert "1 down even without this failure" in site.get(drill.get_absolute_url()).text


def test_a_job_that_recovers_twice_is_one_job(site, run_of):
    run = run_of({"at": "0s", "drain": "b"}, {"at": "10m", "uncordon": "b"}, {"at": "20m", "delete": "lab/web-0"})

    context = site.get(reverse("run-timeline", args=[run.pk])).context

    assert (len(context["history"].recoveries), context["recovered"]) == (2, 1)
