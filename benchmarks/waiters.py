"""How pages and probes answer while many clients wait with `?wait=30`, on SQLite and on PostgreSQL."""

import time
from statistics import median
from tempfile import TemporaryDirectory

from tests.support.services import Redis, running_postgres
from tests.support.waiters import signed_in, waiting, web_only

COUNTS = (60, 500)
PATHS = ("/livez", "/readyz", "/", "/snapshots/")
WATCHED_SECONDS = 5


def measure() -> dict[str, float]:
    with running_postgres() as postgres, Redis() as redis:
        stacks = {"SQLite": {}, "PostgreSQL": {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}}
        return {f"{name}, {label}": value for name, env in stacks.items() for label, value in _stack(env).items()}


def _stack(env: dict[str, str]) -> dict[str, float]:
    figures = {}
    with TemporaryDirectory() as folder, web_only(folder, env) as console:
        api = console.add_user("admin", "admin")
        browser = signed_in(console, "admin")
        for path in PATHS:
            browser.get(console.url + path)
        for count in COUNTS:
            snapshot = api.create("snapshots/", files={"files": ("dump.json", b"No worker reads this.")})
            with waiting(console, api, f"snapshots/{snapshot['id']}/?wait=30", count) as waiters:
                began, seconds = time.monotonic(), []
                while time.monotonic() - began < WATCHED_SECONDS:
                    seconds += [browser.get(console.url + path).elapsed.total_seconds() for path in PATHS]
                if waiters.answered():
                    raise RuntimeError("Some did not wait.")
                api.delete(f"snapshots/{snapshot['id']}/").raise_for_status()
                waiters.answers()
            figures[f"{count} waiting: slowest answer, as they arrive, s"] = max(seconds)
            figures[f"{count} waiting: median answer, s"] = median(seconds)
    return figures
