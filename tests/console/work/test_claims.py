"""Claims, leases and the sweep. A snapshot's row stands for any kind of work."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from queue import Empty
from types import SimpleNamespace

import psycopg
import pytest
from django.db.utils import DatabaseErrorWrapper, OperationalError
from django.utils import timezone

from console.celery import app
from console.clusters.models import Snapshot
from console.work import claims, dispatch, sweep
from console.work.claims import claim_and_run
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
    dispatch.same_row(row).update(due=timezone.now() - timedelta(seconds=1))


def raising(error):
    def job(claim):
        raise error

    return job


def die_on(row):
    with pytest.raises(Killed):
        claim_and_run(Snapshot, row.pk, raising(Killed()))


def test_a_message_delivered_twice_does_the_work_once(row):
    attempts = []

    def job(claim):
        attempts.append(claim.row.attempt)
        claim_and_run(Snapshot, row.pk, job)
        claim.finish()

    claim_and_run(Snapshot, row.pk, job)
    claim_and_run(Snapshot, row.pk, job)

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

    claim_and_run(Snapshot, row.pk, slow)

    assert (fresh(row).state, fresh(row).attempt, fresh(row).name) == (State.RUNNING, 2, "row")


def test_cancelling_stops_work_at_its_next_report(row, monkeypatch):
    monkeypatch.setattr("console.work.claims.PROGRESS_SECONDS", 0)

    def job(claim):
        claim.progress(1, 4)
        dispatch.cancel(dispatch.same_row(row))
        claim.progress(2, 4)
        pytest.fail("It went on")

    claim_and_run(Snapshot, row.pk, job)

    assert (fresh(row).state, fresh(row).percent) == (State.CANCELLED, 25)


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (InputError("a \0 byte", "dump.json", "line 3"), "dump.json: line 3: a \\0 byte"),
        (KeyError("private"), "A fault in Weighbridge (KeyError). The server's log has the details."),
    ],
)
def test_a_failure_keeps_its_reason(row, error, shown):
    claim_and_run(Snapshot, row.pk, raising(error))

    assert (fresh(row).state, str(fresh(row).error)) == (State.FAILED, shown)


def test_a_message_wakes_a_lane_and_is_read_once(row, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        dispatch.enqueue(row)

    with app.connection_for_read() as broker:
        channel = broker.default_channel
        assert Message.objects.get().queue == "long"
        assert channel.basic_get("long", no_ack=True).payload[0] == ["long"]
        with pytest.raises(Empty):
            channel._get("long")
    assert not Message.objects.exists()


def test_only_deaths_count_against_a_row(row):
    states = []
    for died in [False] * 5 + [True, False, True, False, True]:
        die_on(row)
        sweep.release_worker(fresh(row).worker, died=died)
        states.append(fresh(row).state)

    assert states == [State.QUEUED] * 9 + [State.FAILED]
    assert (fresh(row).attempt, "3 attempts" in fresh(row).error.cause) == (10, True)


def test_a_worker_that_was_stopped_in_order_changes_nothing(row):
    def slow(claim):
        sweep.release_worker(fresh(row).worker, died=False)
        die_on(row)
        claim.finish(name="late")

    claim_and_run(Snapshot, row.pk, slow)

    assert (fresh(row).state, fresh(row).name) == (State.RUNNING, "row")


def test_a_lost_database_costs_no_attempt_but_is_not_retried_for_ever(row):
    for _ in range(claims.MAX_OUTAGES):
        claim_and_run(Snapshot, row.pk, raising(OperationalError("server closed the connection")))
    assert (fresh(row).state, fresh(row).counted_attempt) == (State.QUEUED, 0)

    claim_and_run(Snapshot, row.pk, raising(OperationalError("server closed the connection")))

    assert (fresh(row).state, "database" in fresh(row).error.cause) == (State.FAILED, True)


def test_no_lease_is_taken_back_just_after_the_database_was_away(row, settings, monkeypatch):
    now = [1000]
    monkeypatch.setattr(sweep, "time", SimpleNamespace(time=lambda: now[0]))
    sweeper, states = sweep.Sweeper(), []
    die_on(row)
    expire(row)

    for seconds in (10 * settings.LEASE_SECONDS, settings.LEASE_SECONDS / 4, settings.LEASE_SECONDS / 4):
        now[0] += seconds
        sweeper.sweep()
        states.append(fresh(row).state)

    assert states == [State.RUNNING, State.RUNNING, State.QUEUED]


def fill_sqlite(claim):
    with closing(sqlite3.connect(":memory:")) as database, DatabaseErrorWrapper(SimpleNamespace(Database=sqlite3)):
        database.executescript("PRAGMA max_page_count=3; CREATE TABLE t AS SELECT zeroblob(100000)")


def fill_postgresql(claim):
    raise OperationalError from psycopg.errors.DiskFull()


def fill_a_file(claim):
    Path("/dev/full").write_text("result")


@pytest.mark.parametrize("job", [fill_sqlite, fill_postgresql, fill_a_file])
def test_a_full_disk_is_named_at_the_first_attempt(row, job):
    claim_and_run(Snapshot, row.pk, job)

    assert (fresh(row).state, fresh(row).attempt) == (State.FAILED, 1)
    assert "disk is full" in fresh(row).error.cause


@pytest.mark.parametrize(
    ("limit", "age", "state"), [(60, 50, State.RUNNING), (60, 70, State.FAILED), (0, 10**6, State.RUNNING)]
)
def test_the_time_limit(row, settings, limit, age, state):
    settings.WORK_SECONDS = limit
    die_on(row)
    dispatch.same_row(row).update(started=timezone.now() - timedelta(seconds=age))

    sweep.sweep()

    assert (fresh(row).state, "time limit of 60 seconds" in fresh(row).error_cause) == (state, state == State.FAILED)
