"""Work goes on: a real `serve` beside long runs, through restarts, and with Redis and PostgreSQL stopped or paused."""

import itertools
import json
import os
import signal
from contextlib import contextmanager

import psycopg
import pytest
import redis
import requests

from tests.support.programs import wait_until
from tests.support.samples import SPREAD, TWO_NODES, dump, node, pod
from tests.support.served import Console
from tests.support.services import Redis, paused, running_postgres

pytestmark = [pytest.mark.served, pytest.mark.database_server, pytest.mark.slow]

WEB = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web", "namespace": "lab"},
    "spec": {
        "replicas": 1,
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": {"labels": {"app": "web"}}, "spec": pod("", 0)["spec"]},
    },
}
SCALING = [{"at": f"{step + 1}m", "scale": {"lab/web": 5000 * (1 - step % 2)}} for step in range(2000)]
ENDLESS = json.dumps({"add_nodes": [{"like": "a", "count": 50}], "add": [WEB], "events": SCALING, "until": "40h"})
"""Five million pods come and go, which outlasts any test."""
GATE = """
CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
CREATE TRIGGER gate BEFORE INSERT ON runs_outcome FOR EACH ROW EXECUTE FUNCTION gate()
"""


class Editor:
    def __init__(self, console, name):
        self.api, self._seeds = console.add_user(name, "editor"), itertools.count()
        profile = self.api.create("profiles/", json={"name": name, "documents": [{"name": "c.yaml", "text": SPREAD}]})
        snapshot = self.api.upload(("dump.json", TWO_NODES))
        self.inputs = {"snapshot": snapshot["id"], "revision": profile["latest"]["id"]}
        self.endless = self.api.create("scenarios/", json={"name": name, "text": ENDLESS})["id"]

    def run(self, **more):
        return self.api.create("runs/", json={**self.inputs, "seed": next(self._seeds), **more})

    def read(self, run):
        return self.api.get(f"runs/{run['id']}/").json()

    def running(self, run):
        wait_until(lambda: self.read(run)["state"] != "queued", "the run to start")
        assert self.read(run)["state"] == "running", self.read(run)
        return run

    def end(self, run):
        return self.api.ended("runs", run)["state"]


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """A console with a PostgreSQL and a Redis of its own. Each test leaves all three well."""
    with running_postgres() as postgres, Redis() as broker:
        env = {
            "DATABASE_URL": postgres.new_database(),
            "REDIS_URL": broker.url,
            "WEIGHBRIDGE_LEASE_SECONDS": "20",
        }
        with Console(tmp_path_factory.mktemp("team"), env=env) as console:
            console.postgres, console.redis, console.ada = postgres, broker, Editor(console, "ada")
            with psycopg.connect(env["DATABASE_URL"]) as database:
                database.execute(GATE)
            yield console


@contextmanager
def held_run(team):
    """A run that its worker is in the middle of, reporting no progress, until the block ends."""
    waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    with psycopg.connect(team.env["DATABASE_URL"], autocommit=True) as database:
        database.execute("SELECT pg_advisory_lock(1)")
        run = team.ada.run()
        wait_until(lambda: database.execute(waiting).fetchone(), "the run to reach the gate")
        yield run


def probe(console, path):
    answer = requests.get(console.url + path, timeout=60)
    return answer.status_code, answer.json()


def missing(console):
    status, parts = probe(console, "/healthz")
    down = {part for part, is_up in parts.items() if not is_up}
    assert status == (503 if down else 200)
    return down


def test_a_worker_takes_work_again_after_redis_stopped_during_its_task(team):
    worker = team.workers()["long"]
    with held_run(team) as run:
        team.redis.kill()
    assert team.ada.end(run) == "done"
    assert "broker" in missing(team)
    assert probe(team, "/readyz")[0] == probe(team, "/livez")[0] == 200
    meanwhile = team.ada.run()
    wait_until(lambda: "long_worker" in missing(team), "the worker to find that it takes no work")

    team.redis.start()

    assert [team.ada.end(meanwhile), team.ada.end(team.ada.run())] == ["done", "done"]
    team.wait_until_healthy()
    assert team.workers()["long"] == worker


def test_a_paused_redis_hangs_neither_requests_nor_the_supervisor(team):
    with team.redis.paused():
        runs = [team.ada.run() for _ in range(5)]
        assert "broker" in missing(team)
        assert probe(team, "/readyz")[0] == 200
        dead = team.workers()["previews"]
        os.kill(dead, signal.SIGKILL)
        wait_until(lambda: team.workers().get("previews", dead) != dead, "another worker")

    assert {team.ada.end(run) for run in runs} == {"done"}
    team.wait_until_healthy()


def test_a_redis_that_refuses_writes_is_unhealthy(team):
    with redis.Redis.from_url(team.redis.url) as client:
        client.config_set("maxmemory", 1)
        try:
            run = team.ada.run()
            assert "broker" in missing(team)
        finally:
            client.config_set("maxmemory", 0)

    assert team.ada.end(run) == "done"


def test_a_run_outlives_a_restart_of_postgresql(team):
    with held_run(team) as run:
        team.postgres.stop()
    try:
        assert "database" in missing(team)
        assert (probe(team, "/readyz")[0], probe(team, "/livez")[0]) == (503, 200)
    finally:
        team.postgres.start()

    team.wait_until_healthy()
    assert team.ada.end(run) == "done"


def test_a_paused_postgresql_hangs_no_request(team):
    with team.postgres.paused():
        assert "database" in missing(team)
        assert team.ada.api.get("runs/", timeout=60).status_code == 503
        assert probe(team, "/livez")[0] == 200

    team.wait_until_healthy()
    assert team.ada.end(team.ada.run()) == "done"


def test_a_run_that_postgresql_has_no_room_for_says_so(team):
    full = """
    CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
    CREATE TRIGGER no_room BEFORE INSERT ON runs_outcome FOR EACH ROW EXECUTE FUNCTION no_room()
    """
    with psycopg.connect(team.env["DATABASE_URL"], autocommit=True) as database:
        database.execute(full)
        run = team.ada.api.ended("runs", team.ada.run())
        database.execute("DROP FUNCTION no_room CASCADE")

    assert (run["state"], run["attempt"], "disk is full" in run["error"]["cause"]) == ("failed", 1, True)


def test_a_statement_that_gets_no_answer_is_given_up(team):
    script = (
        "from django.db import connection; from console.postgresql.base import enable_statement_timeout;"
        "enable_statement_timeout(); connection.cursor().execute('SELECT pg_sleep(600)')"
    )
    impatient = Console(team.data.parent, env={**team.env, "WEIGHBRIDGE_DATABASE_SECONDS": "1"})

    with pytest.raises(AssertionError, match=r"OperationalError: .*timeout"):
        impatient.manage("shell", "-v0", "-c", script)


def test_a_worker_that_is_alive_but_takes_nothing_is_reported_and_replaced(team):
    stopped = team.workers()["previews"]
    with paused(stopped):
        wait_until(lambda: "previews_worker" in missing(team), "/healthz to fail")
        team.wait_until_healthy()
        assert team.workers()["previews"] != stopped


def test_cancelling_frees_a_worker_that_reports_no_progress(team):
    worker = team.workers()["long"]
    with held_run(team) as run:
        team.ada.api.create(f"runs/{run['id']}/cancel/")
        wait_until(lambda: team.workers().get("long", worker) != worker, "another worker")

    assert (team.ada.end(run), team.ada.end(team.ada.run())) == ("cancelled", "done")


def test_orderly_restarts_cost_no_attempt_and_three_deaths_fail_a_run(team):
    ada = team.ada
    team.wait_until_healthy()
    run = ada.running(ada.run(scenario=ada.endless))
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGTERM):
        assert team.stop(number) == 0
        team.launch()
        team.wait_until_healthy()
        ada.running(run)

    with psycopg.connect(team.env["DATABASE_URL"], autocommit=True) as database:
        holder = "SELECT split_part(worker, ':', 2)::int FROM runs_run WHERE state = 'running' AND attempt = %s"
        for attempt in (4, 5, 6):
            [pid] = wait_until(lambda: database.execute(holder, [attempt]).fetchone(), "an attempt")  # noqa: B023
            assert pid in team.workers().values()
            os.kill(pid, signal.SIGKILL)

    run = ada.api.ended("runs", run)
    assert (run["state"], "each of 3 attempts" in run["error"]["cause"]) == ("failed", True)


def small_work_passes_long_work(console, ada):
    first = ada.running(ada.run(scenario=ada.endless))
    second = ada.running(ada.run(scenario=ada.endless))
    others = [ada.run(scenario=ada.endless) for _ in range(3)]

    assert ada.api.upload(("dump.json", dump(node("c"))))["state"] == "done"
    assert ada.end(ada.run()) == "done"
    assert ada.api.ended("drills", ada.api.create("drills/", json=ada.inputs))["state"] == "done"

    assert [ada.read(run)["state"] for run in (first, second, *others)] == ["running"] + ["queued"] * 4
    assert (ada.read(first)["attempt"], console.health()) == (1, 200)
    for run in (*others, second, first):
        ada.api.create(f"runs/{run['id']}/cancel/")


def test_small_work_ends_beside_long_runs_on_postgresql(team):
    wait_until(lambda: "long" in team.workers() and not missing(team), "a long worker")
    small_work_passes_long_work(team, team.ada)


def test_small_work_ends_beside_long_runs_on_sqlite(tmp_path):
    with Console(tmp_path) as console:
        small_work_passes_long_work(console, Editor(console, "ada"))


def test_a_run_fails_at_the_time_limit(start_console):
    ada = Editor(start_console(env={"WEIGHBRIDGE_WORK_SECONDS": "10"}), "ada")

    run = ada.api.ended("runs", ada.run(scenario=ada.endless))

    assert (run["state"], "time limit of 10 seconds" in run["error"]["cause"]) == ("failed", True)
    assert ada.end(ada.run()) == "done"
