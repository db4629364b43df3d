"""One Celery worker process, for the queue that its argument names. The supervisor starts it."""

import logging
import os
import signal
import sys
import threading
import warnings
from contextlib import suppress

import django
from celery.exceptions import SecurityWarning
from celery.signals import setup_logging, worker_ready
from celery.worker.consumer import Consumer
from kombu import Connection

from console.celery import app

logger = logging.getLogger(__name__)


class ReconnectingConsumer(Consumer):
    def ensure_connected(self, conn: Connection) -> Connection:
        """Retry every two seconds. Celery's own backs off to 30 seconds, and has no setting for that."""

        def warn(error: Exception, interval: float) -> None:
            logger.warning("The broker did not answer: %s", error)

        return conn.ensure_connection(warn, interval_start=2, interval_step=0, interval_max=2)


def main(queue: str) -> None:
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    # Celery would run Django's checks, and so load every page and the API, for a process that serves none.
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    # Celery's warning about root concerns pickles, which no worker accepts, and advises an option that `serve` lacks.
    warnings.simplefilter("ignore", SecurityWarning)
    django.setup()
    # Models load only after Django's set-up.
    from console.postgresql.base import enable_statement_timeout
    from console.server.watchdog import Watchdog
    from console.work.models import TaskQueue

    @worker_ready.connect(weak=False)
    def on_ready(**_: object) -> None:
        # Celery's handlers would wait for the task, which runs for as long as there are queued jobs.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        Watchdog(TaskQueue(queue)).start()

    enable_statement_timeout()
    app.conf.worker_consumer = ReconnectingConsumer
    # With a receiver here, Celery leaves Django's logging as it is.
    setup_logging.connect(lambda **_: None, weak=False)
    # The solo pool runs tasks in this process, so parsed snapshots stay cached and no child outlives it.
    options = ["--pool=solo", "--concurrency=1", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", f"--queues={queue}", f"--hostname={queue}.{os.getpid()}@%h", *options])


def _end_with_supervisor() -> None:
    """The supervisor holds the other end of standard input, which closes however it dies."""
    with suppress(ConnectionError):
        os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
