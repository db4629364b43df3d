"""Requests that wait, for a row or for a cluster, hold up no other."""

import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from rest_framework.test import APIClient

from console.clusters.connections import connection_to, seal
from console.clusters.models import Access, Cluster, Snapshot
from console.live.errors import UnreachableError
from console.request_slots import NoFreeSlotError, RequestSlots
from console.work import long_polls as long_polling
from tests.support.samples import TWO_NODES
from tests.support.waiters import signed_in, waiting, web_only

FILES = {"files": ("dump.json", TWO_NODES)}


@pytest.mark.parametrize(("stack", "count"), [("sqlite", 60), ("postgresql", 150)])
@pytest.mark.served
@pytest.mark.slow
def test_pages_answer_while_many_wait_and_each_then_gets_its_answer(request, tmp_path, stack, count):
    env = {}
    if stack == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        env = {"DATABASE_URL": url, "REDIS_URL": request.getfixturevalue("redis_server").url}
    with web_only(tmp_path, env) as console:
        api = console.add_user("admin", "admin")
        browser, snapshot = signed_in(console, "admin"), api.create("snapshots/", files=FILES)

        with waiting(console, api, f"snapshots/{snapshot['id']}/?wait=30", count) as waiters:
            statuses = [browser.get(console.url + path).status_code for path in ("/", "/livez", "/readyz")]
            assert (statuses, waiters.answered()) == ([200] * 3, 0)
            file = console.data / "weighbridge.sqlite3"
            with closing(psycopg.connect(url) if env else sqlite3.connect(file, timeout=30)) as database:
                if env:
                    query = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
                    assert database.execute(query).fetchone()[0] <= 30
                database.execute("UPDATE clusters_snapshot SET state = 'cancelled'")
                database.commit()
            answers = waiters.answers()

        assert [(status, row["state"]) for status, row in answers] == [(200, "cancelled")] * count
        assert "Traceback" not in console.log


def test_a_request_to_a_silent_cluster_holds_no_slot():
    slots = RequestSlots(1)

    def ask(cluster):
        with slots.held(), connection_to(cluster) as connection:
            connection.pauses, connection.connect_seconds = (), 600
            connection.version()

    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(2) as pool:
        cluster = Cluster(access=Access.TOKEN, address=f"https://127.0.0.1:{silent.getsockname()[1]}")
        cluster.sealed_token = seal(cluster, "word")
        silent.settimeout(120)
        asked = pool.submit(ask, cluster)
        with silent.accept()[0]:
            pool.submit(take_and_give_back, slots).result()
            assert not asked.done()

    assert isinstance(asked.exception(), UnreachableError)


def test_a_request_that_finds_no_slot_gives_up():
    with pytest.raises(NoFreeSlotError):
        take_and_give_back(RequestSlots(0))


def take_and_give_back(slots):
    with slots.held(timeout=0):
        pass


@pytest.fixture
def api(editor):
    client = APIClient()
    client.force_authenticate(editor)
    return client


def test_a_wait_past_the_limit_is_refused_and_makes_nothing(api, editor, monkeypatch):
    monkeypatch.setattr(long_polling, "MAX_WAITERS", 0)
    queued, done = (Snapshot.objects.create(state=state, created_by=editor) for state in ("queued", "failed"))

    refused = [api.get(f"/api/v1/snapshots/{queued.pk}/?wait=30"), api.post("/api/v1/snapshots/?wait=30")]

    assert [(answer.status_code, answer["Retry-After"]) for answer in refused] == [(429, "5")] * 2
    assert "Too many requests are waiting" in refused[0].json()["detail"]
    assert api.get(f"/api/v1/snapshots/{queued.pk}/").status_code == 200
    assert api.get(f"/api/v1/snapshots/{done.pk}/?wait=30").status_code == 200


def test_a_wait_that_runs_out_gives_the_row_as_it_is(api, editor):
    queued = Snapshot.objects.create(created_by=editor)

    assert api.get(f"/api/v1/snapshots/{queued.pk}/?wait=1").json()["state"] == "queued"


def test_a_wait_that_is_too_long_is_refused_before_anything_is_made(api, tmp_path):
    (tmp_path / "dump.json").write_bytes(TWO_NODES)
    with (tmp_path / "dump.json").open("rb") as file:
        answer = api.post("/api/v1/snapshots/?wait=31", {"files": file})

    assert (answer.status_code, answer.json()["place"], Snapshot.objects.count()) == (400, "wait", 0)
