"""A release's database, and what the API answered from it. `python -m tests.upgrade.sample NAME` records one."""

import json
import lzma
import os
import sqlite3
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import django

from tests.support.plane import running_plane
from tests.support.programs import wait_until
from tests.support.relay import running_relay
from tests.support.served import Console

SAMPLES = Path(__file__).parent / "samples"
DATABASE = "weighbridge.sqlite3"
ENV = {"SECRET_KEY": "every sample is stored under this key, which guards nothing", "WEIGHBRIDGE_WATCH_SECONDS": "0"}


def restore(sample, data):
    """Make the data folder, and give back the answers by path."""
    stored = json.loads(lzma.decompress(sample.read_bytes()))
    data.mkdir()
    with closing(sqlite3.connect(data / DATABASE)) as database:
        database.executescript("\n".join(stored["sql"]))
    return stored["answers"]


def record(name):
    """Previews and trials are left out, since they are kept for an hour."""
    with TemporaryDirectory() as folder:
        with Console(folder, env=ENV) as console:
            api = console.add_user("author", "admin")
            paths = [*_a_moment(api), *_a_timeline(api), *_a_rollout(api, console.add_user("checker", "approver"))]
            answers = {path: _answer(api, path) for path in paths}
        with closing(sqlite3.connect(console.data / DATABASE)) as database:
            _forget_hosts(database)
            sql = list(database.iterdump())
    (SAMPLES / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps({"sql": sql, "answers": answers}).encode()))


def _a_moment(api):
    ground = api.create("examples/gpu-cluster/install/")
    run = _finished(api, "runs", "runs/", ground)
    pod = next(key for key, node in _answer(api, f"{run}result/")["placements"].items() if node)
    yield from (run, f"{run}result/", f"{run}placements/", f"{run}explanation/?pod={pod}&wait=30")
    yield from (f"{noun}s/{ground[noun]}/" for noun in ("snapshot", "revision", "scenario"))
    yield _finished(api, "studies", "studies/compare/", {**ground, "candidate": ground["revision"], "seeds": 2})
    search = {"objectives": ["pods_pending"], "trials": 2, "seeds": 1, "check_seeds": 2}
    yield _finished(api, "studies", "studies/search/", ground | search)
    yield _finished(api, "studies", "studies/capacity/", {**ground, "asked": "copies", "name": pod})
    yield _finished(api, "drills", "drills/", ground)


def _a_timeline(api):
    run = _finished(api, "runs", "examples/hot-node/run/", {})
    timeline = run.replace("runs", "timelines")
    yield from (run, f"{run}result/", timeline, f"{timeline}events/", f"{timeline}moment/?at=600")


def _a_rollout(api, approver):
    # It can be imported only once Django is set up.
    from tests.console.rollouts import objects

    with running_plane() as plane, running_relay(plane) as relay:
        token = plane.grant()
        plane.serve("Queue")
        plane.apply(*objects.workloads(), *objects.configs())
        cluster = api.create("clusters/", json={"name": "Lab", "address": relay.url, "ca": plane.ca, "token": token})
        documents = [{"name": objects.KEY, "text": objects.PACKING}]
        revision = api.create("profiles/", json={"name": "Ours", "documents": documents})["latest"]["id"]
        change = _finished(api, "changes", "changes/", {"revision": revision, "cluster": cluster["id"]})
        approver.create(f"{change}comments/", json={"text": "Why ten?"})
        concerns = [concern["id"] for concern in _answer(api, change)["review"]["concerns"]]
        approver.create(f"{change}approve/", json={"acknowledged": concerns})
        yield from (f"clusters/{cluster['id']}/", change)
        for action in ("roll-out", "roll-back"):
            yield (rollout := _finished(approver, "rollouts", f"{change}{action}/", {}))
            wait_until(partial(_is_checked, api, rollout), "the rollout's check")


def _is_checked(api, rollout):
    return _answer(api, rollout)["checks"]


def _finished(api, noun, path, body):
    row = api.ended(noun, api.create(path, json=body))
    assert row["state"] == "done", row
    return f"{noun}/{row['id']}/"


def _answer(api, path):
    response = api.get(path)
    assert response.status_code == 200, (path, response.text)
    return response.json()


def _forget_hosts(database):
    """A row of work names the machine that did it."""
    query = "SELECT m.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE c.name = 'worker'"
    for (table,) in database.execute(query).fetchall():
        database.execute(f"UPDATE {table} SET worker = ''")


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.settings"
    django.setup()
    record(sys.argv[1])
