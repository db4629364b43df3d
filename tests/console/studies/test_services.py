import csv
import io
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.utils import timezone

import scheduler
from console.errors import ConflictError
from console.profiles.services import save_revision
from console.scenarios.services import create_scenario, update_scenario
from console.studies import csv_export, services, tasks
from console.studies.kinds.capacity import start_capacity
from console.studies.kinds.comparison import start_comparison
from console.studies.kinds.search import start_search
from console.studies.models import Study, StudyRun
from console.work.models import ON_HOLD, State
from console.work.services import cancel, delete
from console.work.sweep import sweep
from scheduler import Goal
from tests.scheduler.analysis.cases import PACKING, STOCK, scatter
from tests.support.inprocess import work_off

GOAL = Goal(objectives=("pods_pending",), trials=6, seeds=1, check_seeds=3)


@pytest.fixture
def begun(editor, snapshot, stock, packing):
    """A comparison of 20 runs, none of which has run."""
    study = start_comparison(actor=editor, snapshot=snapshot, revision=stock, candidate=packing, seeds=10)
    tasks.advance(study.pk)
    return study


def sent():
    return list(StudyRun.objects.filter(state=State.QUEUED, due__lt=ON_HOLD))


def state_of(study):
    study.refresh_from_db()
    return study.state


def test_runs_are_sent_a_few_at_a_time_and_the_last_queues_the_study(begun):
    for done in range(20):
        assert (state_of(begun), begun.percent, len(sent())) == (State.RUNNING, 5 * done, min(2, 20 - done))
        tasks.sample(sent()[0].pk)
    assert state_of(begun) == State.QUEUED

    tasks.advance(begun.pk)

    assert (state_of(begun), StudyRun.objects.count()) == (State.DONE, 0)
    assert begun.answer.comparisons[0].metrics == scheduler.compare(scatter(), STOCK, PACKING, seeds=10).metrics
    assert list(Study.objects.evidence_for(begun.candidate)) == [begun]


def test_a_study_outlasts_any_number_of_leases_and_finds_a_run_that_died(begun, settings):
    def expire():
        Study.objects.update(due=timezone.now() - timedelta(seconds=1))
        sweep()
        tasks.advance(begun.pk)

    for _ in range(settings.MAX_ATTEMPTS + 1):
        expire()
    assert (state_of(begun), len(sent()), StudyRun.objects.count()) == (State.RUNNING, 2, 20)

    dead = {"state": State.RUNNING, "attempt": settings.MAX_ATTEMPTS, "due": timezone.now() - timedelta(seconds=1)}
    StudyRun.objects.filter(pk=sent()[0].pk).update(**dead)
    expire()

    assert state_of(begun) == State.FAILED
    assert "worker stopped" in begun.error.cause


def test_a_message_that_comes_twice_does_nothing_twice(begun):
    first = sent()[0].pk
    for _ in range(2):
        tasks.advance(begun.pk)
        tasks.sample(first)

    assert (StudyRun.objects.count(), len(sent()), state_of(begun), begun.steps_done) == (20, 2, State.RUNNING, 1)


def test_a_second_click_gives_the_same_study(begun, editor):
    same = {"snapshot": begun.snapshot, "revision": begun.revision, "candidate": begun.candidate}

    assert start_comparison(actor=editor, **same, seeds=10) == begun
    assert start_comparison(actor=editor, **same, seeds=11) != begun


def test_cancelling_ends_its_runs(begun, editor, viewer):
    late = sent()[0].pk
    with pytest.raises(PermissionDenied):
        cancel(actor=viewer, row=begun)

    cancel(actor=editor, row=begun)
    tasks.sample(late)

    assert (state_of(begun), StudyRun.objects.count()) == (State.CANCELLED, 0)


def test_a_suite_names_the_scenario_of_each_regression(ask, editor, packing):
    texts = {"As it is": "{}", '=HYPERLINK("x")': "add_nodes: [{like: gpu-0, count: 8}]"}
    scenarios = [create_scenario(actor=editor, name=name, text=text) for name, text in texts.items()]
    suite = services.create_suite(actor=editor, profile=packing.profile, name="Nightly", scenarios=scenarios)

    study = ask(start_comparison, candidate=packing, suite=suite, seeds=3)
    update_scenario(actor=editor, scenario=scenarios[0], name="Renamed", text="{}")
    services.delete_suite(actor=editor, suite=suite)

    study = Study.objects.get(pk=study.pk)
    assert "As it is: Pods pending" in study.improvements
    assert '=HYPERLINK("x"): Pods pending' not in study.improvements
    assert "As it is: A workload's pods on its busiest node" in study.regressions
    rows = list(csv.DictReader(io.StringIO(csv_export.as_csv(study.answer).decode("utf-8-sig"))))
    assert {row["scenario"] for row in rows} == {"As it is", '\'=HYPERLINK("x")'}
    assert [row["change"] for row in rows if row["metric"] == "pods_pending"] == ["0.0", "-3.0"]


def test_a_scenario_that_does_not_suit_the_snapshot_is_named(ask, editor, packing):
    scenario = create_scenario(actor=editor, name="Shrink", text="remove_nodes: [nope]")

    study = ask(start_comparison, candidate=packing, scenario=scenario)

    assert (study.state, study.error.file, study.error.place) == (State.FAILED, "Shrink", "remove_nodes")


def test_a_search_on_workers_finds_what_the_library_does(ask):
    study = ask(start_search, goal=GOAL)

    expected = scheduler.tune(scatter(), STOCK, GOAL)
    assert (study.answer.trials, study.answer.tuning.after) == (expected.trials, 0)


def test_any_trial_becomes_a_revision_but_undoes_no_colleagues_unasked(ask, editor, approver, stock):
    study = ask(start_search, goal=GOAL)

    numbers = [services.save_trial(actor=editor, study=study, trial=trial).number for trial in (1, 2)]
    assert numbers == [2, 3]
    assert stock.profile.latest.setup == scheduler.edit(STOCK, study.answer.trials[2].changes, scatter())

    save_revision(
        actor=approver,
        profile=stock.profile,
        setup=scheduler.edit(STOCK, {"binpack.cpu": 7}),
        base=stock.profile.latest,
    )
    with pytest.raises(ConflictError, match="approver has saved revision 4"):
        services.save_trial(actor=editor, study=study, trial=1)
    assert services.save_trial(actor=editor, study=study, trial=1, replace_newer=True).number == 5


def test_manifests_are_stored_redacted(editor, snapshot, stock):
    container = "{name: c, image: i, env: [{name: KEY, value: hunter2}], resources: {requests: {cpu: 50}}}"
    manifests = f"{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{containers: [{container}]}}}}"

    study = start_capacity(actor=editor, snapshot=snapshot, revision=stock, asked="copies", manifests=manifests)
    work_off()

    study.refresh_from_db()
    assert study.answer.copies.fits == 4
    assert "hunter2" not in str(study.asked)


def test_a_viewer_starts_and_changes_nothing(begun, editor, viewer):
    scenario = create_scenario(actor=editor, name="Plain", text="{}")
    named = {"name": "Nightly", "scenarios": [scenario]}
    suite = services.create_suite(actor=editor, profile=begun.revision.profile, **named)
    inputs = {"snapshot": begun.snapshot, "revision": begun.revision}

    for service, arguments in {
        start_comparison: {**inputs, "candidate": begun.candidate},
        start_search: {**inputs, "goal": GOAL},
        start_capacity: {**inputs, "asked": "spare"},
        services.save_trial: {"study": begun, "trial": 1},
        delete: {"row": begun},
        services.create_suite: {"profile": suite.profile, **named},
        services.update_suite: {"suite": suite, **named},
        services.delete_suite: {"suite": suite},
    }.items():
        with pytest.raises(PermissionDenied):
            service(actor=viewer, **arguments)
