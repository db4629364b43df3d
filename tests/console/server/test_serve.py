"""The real `weighbridge serve`, with its real workers."""

import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import requests

from tests.support.programs import wait_until
from tests.support.samples import SPREAD, TWO_NODES, dump, node, pod
from tests.support.served import PROGRAMS, Console
from tests.support.waiters import web_only

pytestmark = [pytest.mark.served, pytest.mark.slow]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def prepare_run(api, content=TWO_NODES):
    snapshot = api.upload(("dump.json", content))
    profile = api.create("profiles/", json={"name": "Ours", "documents": [{"name": "config.yaml", "text": SPREAD}]})
    return {"snapshot": snapshot["id"], "revision": profile["latest"]["id"]}


def slow_cluster():
    """30,000 pods, so that a run lasts long enough to be caught in the act."""
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod("", 1)["spec"]}
    spec = {"replicas": 30_000, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}
    return dump(*(node(f"node-{number}", 110) for number in range(300)), deployment)


def running(api, asked):
    run = api.create("runs/", json=asked)
    wait_until(lambda: api.get(f"runs/{run['id']}/").json()["state"] != "queued", "the run to start")
    return run


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_stopping_leaves_no_process(start_console, number):
    console = start_console()
    workers = console.workers()
    assert set(workers) == {"long", "previews", "rollouts"}

    status = console.stop(number)

    if number == signal.SIGKILL:
        wait_until(lambda: not any(map(alive, workers.values())), "the workers to end")
    else:
        assert status == 0
    assert not any(map(alive, workers.values()))
    assert not re.search("Traceback|warning|error", console.log, re.IGNORECASE)


def test_a_run_outlives_its_worker_and_its_server(start_console):
    console = start_console()
    api = console.add_user("editor", "editor")
    asked = prepare_run(api, slow_cluster())

    run = running(api, asked)
    os.kill(console.workers()["long"], signal.SIGKILL)
    run = api.ended("runs", run)
    assert (run["state"], run["attempt"], run["summary"]["placed"]) == ("done", 2, 30_000)

    run = running(api, asked | {"seed": 1})
    console.stop(signal.SIGINT)
    with console:
        run = api.ended("runs", run)
    assert (run["state"], run["attempt"]) == ("done", 2)


def test_a_running_run_is_cancelled_and_its_worker_goes_on(console):
    api = console.api
    run = running(api, prepare_run(api, slow_cluster()))
    workers = console.workers()

    assert api.create(f"runs/{run['id']}/cancel/")["state"] == "cancelled"

    assert api.upload(("dump.json", TWO_NODES))["state"] == "done"
    assert (api.ended("runs", run)["state"], console.workers()["long"]) == ("cancelled", workers["long"])


def test_secrets_never_reach_the_disk(tmp_path):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": "hunter2"}}
    leaky = [
        pod(f"leaky-{n}", 1, env=[{"name": "KEY", "value": "hunter2" * 500}], args=["hunter2"]) for n in range(900)
    ]
    raw = dump(node("a"), secret, *leaky)
    with Console(tmp_path) as console:
        api = console.add_user("editor", "editor")
        token = api.headers["Authorization"].split()[1]

        # Half of a request, which is more than waitress would keep in memory.
        with socket.create_connection(("127.0.0.1", console.port)) as client:
            head = f"POST /api/v1/snapshots/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2 * len(raw)}\r\n\r\n"
            client.sendall(head.encode() + raw)
            held = Path(f"/proc/{console.process.pid}/fd")

            def spools():
                files = [path for path in held.iterdir() if path.is_file() and "(deleted)" in os.readlink(path)]
                return [path.read_bytes() for path in files if path.stat().st_size > len(raw) / 2]

            assert b"hunter2" not in wait_until(spools, "the request to be spooled")[0]

        assert api.upload(("dump.json", raw))["pod_count"] == 900
        written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    assert b"dump.json" in written
    assert [text for text in ("hunter2", token, console.password) if text.encode() in written] == []
    assert console.data.stat().st_mode & 0o077 == 0


def test_the_setup_link_is_printed_until_there_is_an_admin(start_console):
    console = start_console()
    link = re.search(r"works once:\n(\S+)", console.log)[1]
    assert requests.get(link).url == link
    assert requests.get(link).status_code == 200

    console.add_user("admin", "admin")
    console.stop()
    with console:
        assert console.log.count("works once") == 1


def test_web_and_workers_run_apart_and_outlive_redis(tmp_path_factory, postgres, redis_server):
    env = {
        "DATABASE_URL": postgres.new_database(),
        "REDIS_URL": redis_server.url,
        "SECRET_KEY": "shared by both",
        "WEIGHBRIDGE_LEASE_SECONDS": "5",
    }
    web, worker = (Console(tmp_path_factory.mktemp(role), "--role", role, env=env) for role in ("web", "worker"))
    web.launch()
    try:
        assert wait_until(web.health, "the web server") == 503
        worker.launch()
        web.wait_until_healthy()
        api = web.add_user("editor", "editor")
        asked = prepare_run(api)

        redis_server.kill()
        run = api.create("runs/", json=asked)
        redis_server.start()

        assert api.ended("runs", run)["summary"]["pending"] == 1
        worker.stop()
        assert web.health() == 503
        assert not web.data.exists()
    finally:
        for console in (web, worker):
            if console.process:
                console.stop()


def test_behind_a_proxy_only_https_is_served(tmp_path):
    env = {"WEIGHBRIDGE_URL": "https://weighbridge.example.com", "WEIGHBRIDGE_PROXY": "127.0.0.1"}

    def get(scheme, host="weighbridge.example.com"):
        headers = {"Host": host, "X-Forwarded-Proto": scheme}
        return requests.get(f"{console.url}/api/v1/runs/", headers=headers, allow_redirects=False)

    with web_only(tmp_path, env) as console:
        assert get("http").headers["Location"] == "https://weighbridge.example.com/api/v1/runs/"
        assert (get("https").status_code, get("https", "other.example.com").status_code) == (401, 400)


def refusal(*arguments, **variables):
    command, env = [PROGRAMS / "weighbridge", "serve", *arguments], {"PATH": os.environ["PATH"], **variables}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    return done.stderr


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"port {port} (Address already in use)" in refusal("--port", str(port), "--data", tmp_path)


def test_an_unwritable_data_folder_is_named(tmp_path):
    (tmp_path / "file").touch()

    assert f"{tmp_path}/file/data: The data folder cannot" in refusal("--port", "0", "--data", tmp_path / "file/data")


def test_a_damaged_database_is_named(tmp_path):
    (tmp_path / "weighbridge.sqlite3").write_text("This is no database. " * 20)

    assert "Cannot open the database" in refusal("--port", "0", "--data", tmp_path)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"DATABASE_URL": "me:hunter2@db/weighbridge"}, "DATABASE_URL: It must start with postgresql://"),
        ({"WEIGHBRIDGE_CAPTURE_DAYS": "7d"}, "WEIGHBRIDGE_CAPTURE_DAYS: It must be a number"),
        ({"WEIGHBRIDGE_SELF_APPROVAL": "maybe"}, "WEIGHBRIDGE_SELF_APPROVAL: It must be true or false"),
        ({"OIDC_ISSUER": "https://sso.example.com"}, "OIDC_CLIENT_ID: It must be set"),
    ],
)
def test_a_bad_setting_is_named_but_not_quoted(tmp_path, variables, expected):
    message = refusal("--port", "0", "--data", tmp_path, **variables)

    assert expected in message
    assert "hunter2" not in message


def test_a_backup_of_a_running_console_opens_elsewhere(tmp_path_factory):
    first, second = (Console(tmp_path_factory.mktemp("console")) for _ in range(2))
    second.data.mkdir()
    with first:
        api = first.add_user("editor", "editor")
        asked = prepare_run(api)
        with closing(sqlite3.connect(first.data / "weighbridge.sqlite3")) as database:
            database.execute("VACUUM INTO ?", [str(second.data / "weighbridge.sqlite3")])
        shutil.copy(first.data / "secret-key", second.data)

    with second:
        api.base = api.base.replace(first.url, second.url)
        assert api.ended("runs", api.create("runs/", json=asked))["summary"]["pending"] == 1
