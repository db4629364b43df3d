"""Which worker answers a question about a timed run, and from what."""

import math

import pytest
from django.urls import reverse

import scheduler
from console.clusters.contents import cluster_of
from console.rehearsals import tasks
from console.rehearsals.services import request_moment
from console.runs import outcomes, questions
from console.runs.services import request_explanation
from console.runs.tasks import preload
from console.work.models import State, TaskQueue
from scheduler.simulation.explanation import Explainer
from tests.support.inprocess import work_off
from tests.support.timelines import at

EVENTS = at(0, cordon=["b", "c", "d"]), at(60, drain="a"), at(300, uncordon="d")


@pytest.fixture
def with_checkpoints(monkeypatch):
    monkeypatch.setattr(questions, "CHECKPOINTS_FROM_SECONDS", 0)
    monkeypatch.setattr(questions, "_kept", None)
    yield
    if questions._kept:
        questions._kept.checkpoints.close()


def moment_at(editor, run, seconds):
    request = request_moment(actor=editor, run=run, at=seconds)
    work_off()
    request.refresh_from_db()
    return request.moment


def from_the_start(run, seconds):
    return scheduler.cluster_at(cluster_of(run.snapshot), run.setup, seconds, scenario=run.parsed_scenario)


def test_a_preloaded_run_is_not_run_again_in_the_worker(with_checkpoints, run_of, editor, monkeypatch):
    run = run_of(*EVENTS)
    preload(str(run.pk))
    monkeypatch.delattr(questions, "run_again")

    why = request_explanation(actor=editor, run=run, pod="lab/db-0")
    moment = moment_at(editor, run, 120)

    why.refresh_from_db()
    assert (why.explanation.node, moment) == ("d", from_the_start(run, 120))


def test_a_plain_run_that_is_slow_to_rebuild_is_explained_from_checkpoints(
    with_checkpoints, run_of, editor, monkeypatch
):
    monkeypatch.setattr(Explainer, "is_slow_to_rebuild", True)
    run = run_of(afresh=["lab/db"])
    log, scenario = outcomes.log(run.outcome), run.parsed_scenario
    from_the_log = scheduler.explain(cluster_of(run.snapshot), run.setup, log, "lab/db-1", scenario=scenario)
    preload(str(run.pk))
    assert questions._kept.checkpoints.ask(questions._explainer_of(run).question("lab/db-1"), math.inf)
    monkeypatch.delattr(Explainer, "explain")

    why = request_explanation(actor=editor, run=run, pod="lab/db-1")
    work_off()

    why.refresh_from_db()
    assert why.explanation == from_the_log


def test_checkpoints_in_use_do_not_make_way_for_another_run(with_checkpoints, run_of, editor, monkeypatch):
    first, second = run_of(*EVENTS), run_of(at(60, fail="a"))
    moment_at(editor, first, 120)

    assert moment_at(editor, second, 120) == from_the_start(second, 120)
    assert questions._kept.run == first

    monkeypatch.setattr(questions, "IN_USE_SECONDS", 0)
    assert moment_at(editor, second, 130) == from_the_start(second, 130)
    assert questions._kept.run == second


def test_a_slow_run_without_checkpoints_is_left_to_a_long_worker(run_of, editor, monkeypatch, settings):
    settings.CHECKPOINT_BYTES = 0
    monkeypatch.setattr(questions, "QUICK_SECONDS", 0)
    run = run_of(*EVENTS)
    request = request_moment(actor=editor, run=run, at=120)
    assert request.queue == TaskQueue.PREVIEWS

    tasks.moment(str(request.pk))

    request.refresh_from_db()
    assert (request.state, request.queue) == (State.QUEUED, TaskQueue.LONG)
    assert moment_at(editor, run, 120) == from_the_start(run, 120)


def test_a_moment_of_a_run_that_was_stored_without_an_index_of_its_events(site, run_of, editor):
    run = run_of(*EVENTS)
    assert run.outcome.parts.filter(name=outcomes.EVENT_INDEX).delete()[0] == 1
    moment_at(editor, run, 120)

    page = site.get(reverse("run-moment", args=[run.pk]), {"at": "2m"})

    assert (page.context["earlier"], page.context["later"]) == ("1m30s", "5m")


def test_only_the_whole_name_of_a_pod_is_among_the_placements(run_of):
    outcome = run_of(afresh=["lab/db"]).outcome
    names = ["lab/db-0", "lab/db-1", "lab/db", "db-0", "a", "", 'lab/db-0":"']

    assert [name for name in names if outcomes.has_placement(outcome, name)] == names[:2]
