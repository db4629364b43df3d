import json
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.celery import app
from console.clusters import contents
from console.clusters.services import upload_snapshot
from console.errors import ConflictError
from console.runs import results, services
from console.runs.comparison import Move
from console.runs.models import Outcome, Run
from console.scenarios.models import Scenario
from console.scenarios.services import create_scenario, update_scenario
from console.work.models import State
from console.work.services import cancel, delete
from scheduler.errors import InputError
from tests.support.inprocess import work_off
from tests.support.samples import PACK, TWO_NODES, file, first_revision, pod, read_snapshot, setup


@pytest.fixture
def asked(editor):
    return {"actor": editor, "snapshot": read_snapshot(editor), "revision": first_revision(editor)}


def finished(row):
    work_off()
    row.refresh_from_db()
    assert row.is_done, row.error
    return row


def submitting(*pods):
    return json.dumps({"add": pods})


def test_a_run_on_a_large_snapshot_has_a_preview_worker_load_it(asked, monkeypatch, django_capture_on_commit_callbacks):
    sent = []
    monkeypatch.setattr(contents, "PRELOAD_FROM_PODS", 3)
    monkeypatch.setattr(app, "send_task", lambda name, args, queue: sent.append((name, args, queue)))
    with django_capture_on_commit_callbacks(execute=True):
        finished(services.start_run(**asked))
    [(name, args)] = [(name, args) for name, args, queue in sent if queue == "previews"]
    contents.parse_content.cache_clear()

    app.tasks[name](*args)

    assert contents.parse_content.cache_info().currsize == 1


def test_a_run_keeps_the_engines_result(asked):
    run = finished(services.start_run(**asked))

    assert results.result(run).placements == {"lab/small": "b", "lab/large": None}
    assert (run.summary.placed, run.summary.pending, run.summary.nodes_used) == (1, 1, 2)
    assert run.summary.allocation["cpu"] == (2 + 2) / 16
    assert "2 Insufficient cpu" in results.pending(run)["lab/large"]


@pytest.mark.parametrize(
    ("query", "pods"),
    [
        ({}, ["lab/large", "lab/small"]),
        ({"search": " SMA"}, ["lab/small"]),
        ({"state": "pending"}, ["lab/large"]),
        ({"state": "placed"}, ["lab/small"]),
        ({"node": "a"}, []),
    ],
)
def test_placements_are_searched_in_three_queries(asked, query, pods, django_assert_max_num_queries):
    run = Run.objects.saved().get(pk=finished(services.start_run(**asked)).pk)

    with django_assert_max_num_queries(3):
        assert [row.pod for row in results.placements(run, **query)] == pods


def test_the_same_question_is_not_computed_twice(asked, editor):
    first = services.start_run(**asked)
    assert services.start_run(**asked) == first
    finished(first)

    twin = services.start_run(**asked | {"revision": first_revision(editor)})
    other_seed = services.start_run(**asked, seed=1)

    assert (twin.state, twin.outcome, other_seed.state) == (State.DONE, first.outcome, State.QUEUED)


def test_a_newer_engine_computes_afresh(asked, monkeypatch):
    finished(services.start_run(**asked))
    monkeypatch.setattr("scheduler.ENGINE_VERSION", "next")

    assert services.start_run(**asked).state == State.QUEUED


def test_a_cancelled_run_never_runs_and_can_be_asked_for_again(asked, editor):
    run = cancel(actor=editor, row=services.start_run(**asked))
    work_off()

    assert not Outcome.objects.exists()
    with pytest.raises(ConflictError):
        cancel(actor=editor, row=run)
    with pytest.raises(ConflictError, match="cancelled"):
        results.placements(run)
    assert services.start_run(**asked) != run


def test_a_run_needs_an_editor_and_a_snapshot_that_has_been_read(asked, editor, viewer):
    with pytest.raises(PermissionDenied):
        services.start_run(**asked | {"actor": viewer})
    with pytest.raises(ConflictError, match="queued"):
        services.start_run(**asked | {"snapshot": upload_snapshot(actor=editor, files=[file(TWO_NODES)])})


def test_a_run_pins_its_scenario(asked, editor):
    scenario = create_scenario(actor=editor, name="More", text=submitting(pod("first", 1)))
    run = services.start_run(**asked, scenario=scenario)

    update_scenario(actor=editor, scenario=scenario, name="More", text=submitting(pod("second", 1)))

    assert set(results.result(finished(run)).placements) == {"lab/small", "lab/large", "lab/first"}


def test_a_scenario_keeps_no_secret(editor):
    leaky = pod("leaky", 1, env=[{"name": "KEY", "value": "hunter2"}], command=["login", "hunter2"])

    create_scenario(actor=editor, name="Pasted", text=submitting(leaky))

    assert "leaky" in Scenario.objects.get().text
    assert "hunter2" not in Scenario.objects.get().text


def test_a_preview_is_compared_with_its_revision(asked):
    comparison = finished(services.start_preview(**asked, page="tab", setup=setup(PACK))).comparison

    assert (comparison.before.pending, comparison.after.pending) == (1, 0)
    assert (comparison.moved, comparison.newly_placed, comparison.newly_pending) == (1, 1, 0)
    assert comparison.moves == [Move("lab/large", None, "b"), Move("lab/small", "b", "a")]
    assert not Run.objects.saved().exists()


def test_a_preview_overtakes_only_its_own_users_page(asked, approver):
    def preview(**change):
        return services.start_preview(**asked | {"page": "tab", "setup": setup(PACK)} | change)

    previews = [preview(), preview(page="other"), preview(actor=approver), preview()]
    with pytest.raises(InputError):
        preview(setup=setup("profiles: ["))
    work_off()

    assert [Run.objects.get(pk=preview.pk).state for preview in previews] == ["cancelled", "done", "done", "done"]


def test_old_previews_expire_and_saved_runs_stay(asked):
    run = finished(services.start_run(**asked))
    finished(services.start_preview(**asked, page="tab", setup=setup(PACK)))
    old = timezone.now() - timedelta(days=1)
    Run.objects.update(created=old)
    Outcome.objects.update(used=old)

    Run.tidy()

    assert (Run.objects.get(), Outcome.objects.get()) == (run, run.outcome)


def test_a_viewer_asks_why(asked, viewer):
    run = finished(services.start_run(**asked))

    request = finished(services.request_explanation(actor=viewer, run=run, pod="lab/small"))

    scores = {name: node.scores["NodeResourcesFit"] for name, node in request.explanation.nodes.items()}
    assert scores == {"b": 100 * (8 - 2) / 8, "a": 100 * (8 - 4) / 8}
    assert services.request_explanation(actor=viewer, run=run, pod="lab/small") == request
    with pytest.raises(InputError, match="lab/nobody"):
        services.request_explanation(actor=viewer, run=run, pod="lab/nobody")


def test_work_on_a_snapshot_does_not_read_its_bulky_fields(asked, viewer):
    run = services.start_run(**asked)

    with CaptureQueriesContext(connection) as queries:
        request = finished(services.request_explanation(actor=viewer, run=finished(run), pod="lab/small"))

    assert request.is_done
    reads = [query["sql"] for query in queries if 'WHERE "clusters_snapshot"."id" =' in query["sql"]]
    assert {'"reality"' in sql for sql in reads} == {False}
    assert Run.objects.get().snapshot.summary == asked["snapshot"].summary


def test_deleting_a_snapshot_deletes_what_was_computed_from_it(asked, editor):
    finished(services.start_preview(**asked, page="tab", setup=setup(PACK)))

    delete(actor=editor, row=asked["snapshot"])

    assert (Run.objects.count(), Outcome.objects.count()) == (0, 0)
