"""Real programs that tests run."""

import os
import random
import shutil
import socket
import time
from contextlib import suppress

import pytest

# Below 32768, where the kernel starts to pick ports for outgoing connections: one of those could take a port before
# its server listens, or while it restarts. Shuffled without a seed, so that two runs on one machine seldom meet.
# Each of pytest-xdist's workers has its own share.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_SHARE = range(20000 + _WORKER, 32768, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_PORTS = iter(random.SystemRandom().sample(_SHARE, len(_SHARE)))


def require(program, path=None):
    """The program's full path. Without it a test skips, but under CI=true it fails."""
    if found := shutil.which(program, path=path):
        return found
    if os.environ.get("CI") == "true":
        pytest.fail(f"{program} is not installed")
    pytest.skip(f"{program} is not installed")


def free_port():
    """A port that nothing listens on, and that this run has not handed out before."""
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    pytest.fail("No free port is left")


def wait_until(condition, what, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}"
        time.sleep(0.05)
    return value
