"""Which row a worker takes next."""

from datetime import timedelta

import pytest
from django.utils import timezone

from console.clusters.models import Snapshot
from console.rehearsals import tasks
from console.rehearsals.services import start_drill
from console.rollouts.models import ChangeRequest, Check, Rollout
from console.runs.models import Run
from console.runs.services import start_run
from console.work import sweep, turns
from console.work.models import ON_HOLD, State, TaskQueue, Turn
from tests.support import samples


@pytest.fixture
def inputs(editor):
    nodes = samples.dump(*(samples.node(f"node-{number}") for number in range(6)), samples.pod("web", 1))
    return {"snapshot": samples.read_snapshot(editor, nodes), "revision": samples.first_revision(editor)}


@pytest.fixture
def queue(inputs):
    return lambda user, *seeds: [start_run(actor=user, seed=seed, **inputs) for seed in seeds]


def test_one_users_many_runs_do_not_put_another_behind_them_all(queue, editor, admin):
    queue(editor, *range(8))
    queue(admin, 100)

    turns.take_turns(TaskQueue.LONG)

    assert list(Run.objects.order_by("started").values_list("seed", flat=True)) == [0, 100, *range(1, 8)]


def test_a_user_with_a_run_under_way_yields_to_one_with_none(queue, editor, admin):
    first, _ = queue(editor, 0, 1)
    [other] = queue(admin, 100)
    Run.objects.filter(pk=first.pk).update(state=State.RUNNING, attempt=1)
    Turn.objects.create(user=admin, queue=TaskQueue.LONG, due=timezone.now() + timedelta(hours=1))

    assert turns.next_for(TaskQueue.LONG).row == other


def test_the_short_queue_tries_the_newest_that_is_not_known_to_be_long(queue, editor):
    _, middle, newest = queue(editor, 0, 1, 2)
    Run.objects.filter(pk=newest.pk).update(is_long=True)

    assert turns.next_for(TaskQueue.SHORT).row == middle
    assert turns.next_for(TaskQueue.PREVIEWS) is None


def test_a_long_run_costs_its_user_no_place_in_the_short_queue(queue, editor, admin):
    first, small = queue(editor, 0, 1)
    queue(admin, 100)
    Run.objects.filter(pk=first.pk).update(state=State.RUNNING, attempt=1)
    Turn.objects.create(user=admin, queue=TaskQueue.SHORT, due=timezone.now())

    assert turns.next_for(TaskQueue.SHORT).row == small


def test_a_rollback_goes_first_and_a_rollouts_checks_go_one_at_a_time_when_due(queue, inputs, editor):
    queue(editor, 0)
    change = ChangeRequest.objects.create(revision=inputs["revision"], requested_by=editor, state=State.DONE)
    written = Rollout.objects.create(change=change, is_rollback=False, started_by=editor, state=State.DONE)
    first, second = (Check.objects.create(rollout=written) for _ in range(2))
    Check.objects.create(rollout=written, due=timezone.now() + timedelta(hours=1))
    rollback = Rollout.objects.create(change=change, is_rollback=True, started_by=editor)

    order = [turns.next_for(TaskQueue.ROLLOUTS).row]
    for row, state in ((rollback, State.DONE), (first, State.RUNNING), (first, State.DONE), (second, State.DONE)):
        type(row).objects.filter(pk=row.pk).update(state=state)
        order.append((entry := turns.next_for(TaskQueue.ROLLOUTS)) and entry.row)

    assert order == [rollback, first, None, second, None]


def test_a_run_that_waits_for_its_capture_holds_up_nothing(queue, inputs, editor):
    capture = Snapshot.objects.create(name="capture", created_by=editor, state=State.RUNNING)
    start_run(actor=editor, snapshot=capture, revision=inputs["revision"])
    [later] = queue(editor, 0)

    assert turns.next_for(TaskQueue.LONG).row == later


def test_a_drill_queues_two_batches_at_a_time_and_a_run_goes_between(queue, inputs, editor):
    drill = start_drill(actor=editor, **inputs)
    tasks.drill(str(drill.pk))
    assert (drill.batches.count(), drill.batches.filter(due__lt=ON_HOLD).count()) == (6, 2)
    [run] = queue(editor, 0)

    turns.take_turns(TaskQueue.LONG)

    run.refresh_from_db()
    drill.refresh_from_db()
    assert drill.batches.filter(started__lt=run.started).count() == 2
    assert (drill.state, drill.verdicts.count()) == (State.DONE, 6)


def test_a_whole_drill_has_a_time_limit(inputs, editor, settings):
    drill = start_drill(actor=editor, **inputs)
    tasks.drill(str(drill.pk))
    type(drill).objects.update(started=timezone.now() - timedelta(seconds=settings.STUDY_SECONDS + 1))

    sweep.sweep()
    sweep.tidy()

    drill.refresh_from_db()
    assert (drill.state, "time limit of 86,400 seconds" in drill.error_cause) == (State.FAILED, True)
    assert {batch.state for batch in drill.batches.all()} == {State.CANCELLED}
