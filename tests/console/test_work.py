"""Claims, leases and the sweep. A snapshot's row stands for any kind of work."""

from datetime import timedelta
from queue import Empty

import pytest
from django.utils import timezone

from console.celery import app
from console.clusters.models import Snapshot
from console.work import queueing, sweep
from console.work.claims import perform
from console.work.models import Message, State
from scheduler.errors import InputError


class Killed(BaseException):
    """Leaves the row as a dead process does."""


@pytest.fixture
def row(editor):
    return Snapshot.objects.create(name="row", created_by=editor)


def fresh(row):
    return Snapshot.objects.get(pk=row.pk)


def expire(row):
    queueing.same_row(row).update(due=timezone.now() - timedelta(seconds=1))


def raising(error):
    def job(claim):
        raise error

    return job


def die_on(row):
    with pytest.raises(Killed):
        perform(Snapshot, row.pk, raising(Killed()))


def test_a_message_delivered_twice_does_the_work_once(row):
    attempts = []

    def job(claim):
        attempts.append(claim.row.attempt)
        perform(Snapshot, row.pk, job)
        claim.finish()

    perform(Snapshot, row.pk, job)
    perform(Snapshot, row.pk, job)

    assert (attempts, fresh(row).state) == ([1], State.DONE)


def test_a_dead_workers_row_is_retried_then_failed_with_a_reason(row):
    states = []
    for _ in range(3):
        die_on(row)
        sweep.sweep()
        assert fresh(row).state == State.RUNNING
        expire(row)
        sweep.sweep()
        states.append(fresh(row).state)

    assert states == [State.QUEUED, State.QUEUED, State.FAILED]
    assert "3 attempts" in fresh(row).error.cause


def test_a_worker_given_up_for_dead_changes_nothing(row):
    def slow(claim):
        expire(row)
        sweep.sweep()
        die_on(row)
        claim.finish(name="late")

    perform(Snapshot, row.pk, slow)

    assert (fresh(row).state, fresh(row).attempt, fresh(row).name) == (State.RUNNING, 2, "row")


def test_cancelling_stops_work_at_its_next_report(row, monkeypatch):
    monkeypatch.setattr("console.work.claims.PROGRESS_SECONDS", 0)

    def job(claim):
        claim.progress(1, 4)
        queueing.cancel(queueing.same_row(row))
        claim.progress(2, 4)
        pytest.fail("It went on")

    perform(Snapshot, row.pk, job)

    assert (fresh(row).state, fresh(row).percent) == (State.CANCELLED, 25)


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (InputError("a \0 byte", "dump.json", "line 3"), "dump.json: line 3: a \\0 byte"),
        (KeyError("private"), "A fault in Weighbridge (KeyError). The server's log has the details."),
    ],
)
def test_a_failure_keeps_its_reason(row, error, shown):
    perform(Snapshot, row.pk, raising(error))

    assert (fresh(row).state, str(fresh(row).error)) == (State.FAILED, shown)


def test_the_sweep_sends_a_forgotten_row_once_a_lease(row, django_capture_on_commit_callbacks):
    expire(row)
    with django_capture_on_commit_callbacks(execute=True):
        sweep.sweep()
        sweep.sweep()

    with app.connection_for_read() as broker:
        channel = broker.default_channel
        assert Message.objects.get().queue == "long"
        assert channel.basic_get("long", no_ack=True).payload[0] == [str(row.pk)]
        with pytest.raises(Empty):
            channel._get("long")
    assert not Message.objects.exists()
