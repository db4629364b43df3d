"""Throwaway PostgreSQL and Redis servers on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path

import psycopg
import redis

from tests.support.programs import free_port, require, wait_until

TEAM = os.environ.get("WEIGHBRIDGE_TEST_STACK") == "team"
"""Whether the whole suite runs on PostgreSQL and Redis, in place of SQLite."""


class Postgres:
    def __init__(self, folder):
        self.port, self._folder = free_port(), folder
        # Debian keeps the server's programs off PATH, and the server refuses to run as root.
        path = os.pathsep.join([os.environ["PATH"], *sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)])
        initdb, self._program = require("initdb", path), require("postgres", path)
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        self._quiet = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        command = [initdb, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", folder]
        subprocess.run(command, check=True, **self._quiet)

    def start(self):
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        command = [self._program, "-D", self._folder, *address, "-F", "-N", "300"]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._quiet)
        try:
            wait_until(self.answers, "PostgreSQL")
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    @contextmanager
    def paused(self):
        pid = self._process.pid
        with paused(pid), paused(*map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())):
            yield

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self, template="template1"):
        """The URL of a new database, which is empty unless it is a copy of `template`."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory(prefix="weighbridge-postgres-") as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def paused(*pids):
    """As a machine that hangs: the kernel still takes connections, and nothing answers."""
    _signal(pids, signal.SIGSTOP)
    try:
        yield
    finally:
        _signal(pids, signal.SIGCONT)


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


class Redis:
    """It keeps nothing on disk, so a restart loses every message."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()

    def start(self):
        command = [require("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(self._answers, "Redis")

    def paused(self):
        return paused(self._process.pid)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False
