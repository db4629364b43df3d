"""A real `weighbridge serve`, with real workers, in a folder of its own."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import requests

from tests.support.programs import free_port, wait_until

PASSWORD = "a password for tests"
PROGRAMS = Path(os.environ.get("WEIGHBRIDGE_TEST_PROGRAMS") or Path(sys.executable).parent)
"""Where `weighbridge` is installed: beside the tests, unless CI names a wheel's installation."""


class Api(requests.Session):
    """Paths are relative to /api/v1/."""

    def __init__(self, url, token):
        super().__init__()
        self.base, self.trust_env = f"{url}/api/v1/", False
        self.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, url, **options):
        return super().request(method, self.base + url, **options)

    def create(self, path, **options):
        response = self.post(path, **options)
        assert response.ok, response.text
        return response.json()

    def ended(self, noun, row):
        """The snapshot or run, once it is no longer queued or running."""

        def poll():
            answer = self.get(f"{noun}/{row['id']}/", params={"wait": 5}).json()
            return answer if answer["state"] not in ("queued", "running") else None

        return wait_until(poll, f"{noun}/{row['id']} to end")

    def upload(self, *files):
        """A snapshot of these (name, bytes) pairs, once it has been read."""
        return self.ended("snapshots", self.create("snapshots/", files=[("files", file) for file in files]))


class Console:
    """`with Console(folder) as console:` gives one that is healthy and has no users."""

    password = PASSWORD

    def __init__(self, folder, *arguments, env=None):
        self.data, self.port = Path(folder) / "data", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self._arguments = arguments
        self._folder, self._log = folder, Path(folder) / f"serve-{self.port}.log"
        ours = ("DJANGO_", "DATABASE_URL", "REDIS_URL", "SECRET_KEY", "OIDC_", "WEIGHBRIDGE_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env = {**inherited, "WEIGHBRIDGE_DATA": str(self.data), **(env or {})}

    def __enter__(self):
        self.launch()
        try:
            self.wait_until_healthy()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *error):
        self.stop()

    @property
    def log(self):
        return self._log.read_text()

    def launch(self):
        command = [PROGRAMS / "weighbridge", "serve", "--port", str(self.port), "--data", self.data]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [*command, *self._arguments], env=self.env, cwd=self._folder, stdout=log, stderr=log
            )

    def health(self):
        """The status of /healthz; None if nothing answers."""
        assert self.process.poll() is None, self.log
        try:
            return requests.get(f"{self.url}/healthz", timeout=30).status_code
        except requests.RequestException:
            return None

    def wait_until_healthy(self):
        wait_until(lambda: self.health() == 200, "/healthz")

    def stop(self, number=signal.SIGTERM):
        """Its exit status."""
        self.process.send_signal(number)
        return self.process.wait(60)

    def workers(self):
        """The id of each lane's first process."""
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
        lanes = {}
        for pid in reversed(children):
            with suppress(FileNotFoundError, ProcessLookupError):
                lanes[Path(f"/proc/{pid}/cmdline").read_text().strip("\0").split("\0")[-1]] = int(pid)
        return lanes

    def manage(self, *arguments, input=""):
        command = [PROGRAMS / "python", "-m", "console.manage", *arguments]
        done = subprocess.run(command, env=self.env, cwd=self._folder, input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def add_user(self, username, role):
        """Make a user, whose password is `self.password`, and give back their API client."""
        return Api(self.url, self.manage("create_user", username, "--role", role, "--token", "tests", input=PASSWORD))
