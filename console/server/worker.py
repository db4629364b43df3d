"""One Celery worker process, for the lane that its argument names. The supervisor starts it."""

import os
import sys
import threading
import warnings

import django
from celery.exceptions import SecurityWarning
from celery.signals import setup_logging, worker_ready

from console.celery import app


def main(lane: str) -> None:
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    # Celery would run Django's checks, and so load every page and the API, for a process that serves none.
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    # Its warning about root advises an option that `serve` lacks, against pickles, which no worker accepts.
    warnings.simplefilter("ignore", SecurityWarning)
    django.setup()
    from console.work.presence import keep_announcing  # Models load only after Django's set-up.

    announcer = threading.Thread(target=keep_announcing, args=(lane,), daemon=True)
    worker_ready.connect(lambda **_: announcer.start(), weak=False)
    # With a receiver here, Celery leaves Django's logging as it is.
    setup_logging.connect(lambda **_: None, weak=False)
    # The solo pool runs tasks in this very process, so that its parsed snapshots last and nothing outlives it.
    options = ["--pool=solo", "--concurrency=1", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", f"--queues={lane}", f"--hostname={lane}.{os.getpid()}@%h", *options])


def _end_with_supervisor() -> None:
    """The supervisor holds the other end of standard input, which closes however it dies."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
