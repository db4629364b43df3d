"""Limits and outages that must not cut a write short, fail good work, or let a request act twice."""

import socket
import sys
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError
from django.db.models import F
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from console.accounts.services import create_token
from console.clusters.models import Snapshot
from console.live.connection import Connection
from console.live.errors import UnreachableError
from console.profiles.models import Profile
from console.rehearsals import tasks
from console.rehearsals.services import start_drill
from console.repeats import receipts
from console.repeats.models import Receipt
from console.rollouts import watcher
from console.rollouts.models import ChangeRequest, Rollout
from console.server.watchdog import BUSY, Watchdog
from console.work import dispatch, long_polls, sweep
from console.work.claims import claim_and_run
from console.work.models import State, TaskQueue
from tests.console.repeats.test_repeats import API_PROFILE, caller, receipts_failing
from tests.console.work.test_claims import fill_postgresql
from tests.support import samples


@pytest.fixture
def inputs(editor):
    nodes = samples.dump(samples.node("node-1"), samples.pod("web", 1))
    return {"snapshot": samples.read_snapshot(editor, nodes), "revision": samples.first_revision(editor)}


@pytest.fixture
def rollout(editor):
    change = ChangeRequest.objects.create(
        revision=samples.first_revision(editor), requested_by=editor, state=State.DONE
    )
    return Rollout.objects.create(change=change, is_rollback=False, started_by=editor)


@pytest.mark.parametrize(("age", "state"), [(3500, State.RUNNING), (3700, State.FAILED)])
def test_a_low_time_limit_does_not_cut_a_rollout_short(rollout, settings, age, state):
    settings.WORK_SECONDS = 10
    started = timezone.now() - timedelta(seconds=age)
    dispatch.same_row(rollout).update(state=State.RUNNING, worker="w:1", started=started, due=dispatch.lease_end())

    sweep.sweep()

    rollout.refresh_from_db()
    assert (rollout.state, "3,600 seconds" in rollout.error_cause) == (state, state == State.FAILED)


def test_a_rollout_that_met_a_full_disk_goes_on(rollout):
    claim_and_run(Rollout, rollout.pk, fill_postgresql)

    rollout.refresh_from_db()
    assert (rollout.state, rollout.counted_attempt) == (State.QUEUED, 0)


def test_a_rollback_does_not_wait_to_count_pods(monkeypatch):
    sent = []

    def throttle(method, path, query):
        sent.append(path)
        error = UnreachableError("Too many requests.")
        error.status, error.retry_after = 429, 0
        if len(sent) == 1:
            raise error
        return b"{}"

    connection = Connection.from_token("https://cluster.invalid", "", "token")
    pauses = connection.pauses
    monkeypatch.setattr(connection, "_send", throttle)
    monkeypatch.setattr(watcher.observation, "scheduler_containers", lambda connection, plan: connection.get("/pods"))
    monkeypatch.setattr(watcher.observation, "pending_pods", lambda *_: [])
    rollback = SimpleNamespace(is_rollback=True, change=SimpleNamespace(plan=None, live_run=None))

    assert (watcher.sample_before_write(connection, rollback), sent, connection.pauses) == (None, ["/pods"], pauses)


def test_a_drill_has_its_time_again_after_the_console_was_stopped(inputs, editor, settings, monkeypatch):
    settings.STUDY_SECONDS = 15
    drill = start_drill(actor=editor, **inputs)
    tasks.drill(str(drill.pk))
    dispatch.same_row(drill).update(started=timezone.now() - timedelta(days=2))
    now = [1000]
    monkeypatch.setattr(sweep, "time", SimpleNamespace(time=lambda: now[0]))
    sweeper, states = sweep.Sweeper(), []

    for seconds in (0, 10, 10):
        now[0] += seconds
        sweeper.sweep()
        drill.refresh_from_db()
        states.append(drill.state)

    assert states == [State.QUEUED, State.QUEUED, State.FAILED]


def test_a_worker_says_that_it_is_busy_before_it_takes_a_row(monkeypatch):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        monkeypatch.setattr(sys, "stdin", theirs)
        ours.setblocking(False)

        Watchdog(TaskQueue.ROLLOUTS)._set_busy(is_busy=True)

        assert ours.recv(8) == BUSY


def test_a_post_that_loses_the_database_while_it_waits_acts_once(editor, monkeypatch):
    def fail(row, seconds):
        raise OperationalError("server closed the connection")

    token = create_token(actor=editor, name="tests")[1]
    client = Client(raise_request_exception=False, headers={"Authorization": f"Bearer {token}", "Idempotency-Key": "1"})
    # The views are imported first, or those that import `wait` by name would keep the patch for later tests.
    url = reverse("api:snapshot-list")
    monkeypatch.setattr(long_polls, "wait", fail)

    first, second = (client.post(f"{url}?wait=30", {"files": SimpleUploadedFile("dump.json", b"{}")}) for _ in range(2))

    assert (first.status_code, first.json()["state"], second.json()) == (201, "queued", first.json())
    assert Snapshot.objects.count() == 1


def test_an_answer_is_repeated_after_an_outage_that_outlasts_its_lease(editor):
    post = caller(editor)

    with receipts_failing("server closed the connection"):
        first = post(API_PROFILE)
    Receipt.objects.update(expires=F("expires") - 2 * receipts.LEASE)
    # As another process would, which does not know of the answer.
    Receipt.objects.filter(expires__lt=timezone.now()).delete()
    receipts.tidy()

    assert Receipt.objects.filter(answered__isnull=False).count() == 1
    assert (post(API_PROFILE).json(), Profile.objects.count()) == (first.json(), 1)
