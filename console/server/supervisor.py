"""The process behind `weighbridge serve`: it migrates, serves pages, keeps workers alive and sweeps."""

import logging
import signal
import socket
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db import Error, connection
from django.urls import reverse

from console.accounts.services import setup_token
from console.postgresql.base import enable_statement_timeout
from console.repeats import receipts
from console.server import web
from console.server.database_upgrade import migrate
from console.server.pools import Pools
from console.work import sweep

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.25
DISPATCH_SECONDS = 0.5
TIDY_SECONDS = 60


def serve(listener: socket.socket | None, workers: int, preview_workers: int) -> None:
    """Run until SIGINT, SIGTERM or SIGHUP."""
    migrate()
    enable_statement_timeout()
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    pools = Pools(workers, preview_workers)
    try:
        pools.maintain()
        if listener:
            # Print first, so that the link is there once the server is healthy. Early clients wait in the backlog.
            _print_address(listener)
            web.start(listener)
        connection.close()
        # Each job has its own thread, so that one waiting for the database or the broker stalls no other.
        periodic: dict[Callable[[], None], float] = {sweep.Sweeper().sweep: sweep.SWEEP_SECONDS, _tidy: TIDY_SECONDS}
        if workers or preview_workers:
            periodic[pools.dispatch] = DISPATCH_SECONDS
        for job, seconds in periodic.items():
            threading.Thread(target=_repeat, args=(job, seconds), daemon=True).start()
        while not stopping.is_set():
            pools.maintain()
            time.sleep(TICK_SECONDS)
    finally:
        pools.stop()
        _try(pools.release)


def _tidy() -> None:
    sweep.tidy()
    receipts.tidy()
    SessionStore.clear_expired()
    connection.close()


def _repeat(job: Callable[[], None], seconds: float) -> NoReturn:
    while True:
        time.sleep(seconds if _try(job) else max(seconds, sweep.SWEEP_SECONDS))


def _try(job: Callable[[], None]) -> bool:
    try:
        job()
    except Error as error:
        logger.warning("The database did not answer: %s", error)
        connection.close()
    except Exception:
        logger.exception("The supervisor's %s failed", job.__name__)
    else:
        return True
    return False


def _print_address(listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    url = settings.PUBLIC_URL or (f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    print(f"Weighbridge is at {url}/ (Ctrl-C stops it)", flush=True)
    if token := setup_token():
        link = url + reverse("setup", args=[token])
        print(f"Make the first admin at this link, which works once:\n{link}", flush=True)
