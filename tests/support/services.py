"""Throwaway PostgreSQL and Redis servers on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from glob import glob

import psycopg
import redis

from tests.support.programs import free_port, require, wait_until

TEAM = os.environ.get("WEIGHBRIDGE_TEST_STACK") == "team"
"""Whether the whole suite runs on PostgreSQL and Redis, in place of SQLite."""


class Postgres:
    def __init__(self, port):
        self.port = port

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def running_postgres():
    # Debian keeps the server's programs off PATH, and the server refuses to run as root.
    path = os.pathsep.join([os.environ["PATH"], *sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)])
    initdb, program = require("initdb", path), require("postgres", path)
    user = "nobody" if os.geteuid() == 0 else None
    server = Postgres(free_port())
    with tempfile.TemporaryDirectory(prefix="weighbridge-postgres-") as folder:
        if user:
            shutil.chown(folder, user)
        quiet = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run(
            [initdb, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", folder], check=True, **quiet
        )
        command = [program, "-D", folder, "-h", "127.0.0.1", "-p", str(server.port), "-k", "", "-F", "-N", "300"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **quiet) as process:
            try:
                wait_until(server.answers, "PostgreSQL")
                yield server
            finally:
                process.send_signal(signal.SIGINT)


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

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False
