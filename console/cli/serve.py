"""`weighbridge serve`: the console and its workers."""

import argparse
import os
import socket
from contextlib import nullcontext

from console.data_folder import create_private_folder, data_folder
from scheduler.errors import InputError

ANY_ADDRESS = ("0.0.0.0", "::")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, metavar="N", help="0 takes a free one (default: 8000)")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--data", metavar="DIR", help="where data is kept (default: ~/.local/share/weighbridge)")
    parser.add_argument(
        "--role", choices=["all", "web", "worker"], default="all", help="run only the web server, or only workers"
    )
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="processes for long work (default: 1)")
    parser.add_argument(
        "--preview-workers", type=int, default=1, metavar="N", help="processes for previews (default: 1)"
    )


def run(args: argparse.Namespace) -> int:
    _configure(args)
    workers = (0, 0) if args.role == "web" else (args.workers, args.preview_workers)
    with nullcontext() if args.role == "worker" else _listen(args.host, args.port) as listener:
        _serve(listener, *workers)
    return 0


def _configure(args: argparse.Namespace) -> None:
    """Pass the options on as environment, which the settings read and the workers inherit."""
    environ = os.environ
    environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    if args.data:
        environ["WEIGHBRIDGE_DATA"] = args.data
    if args.host not in ANY_ADDRESS:
        environ.setdefault("WEIGHBRIDGE_HOSTS", f"[{args.host}]" if ":" in args.host else args.host)
    elif not environ.get("WEIGHBRIDGE_URL"):
        environ.setdefault("WEIGHBRIDGE_HOSTS", "*")
    behind_tls = environ.get("WEIGHBRIDGE_URL", "").startswith("https://") and args.role != "worker"
    if behind_tls and not environ.get("WEIGHBRIDGE_PROXY"):
        raise InputError("With an https:// WEIGHBRIDGE_URL, set WEIGHBRIDGE_PROXY to the proxy that ends TLS.")
    if environ.get("DATABASE_URL") and environ.get("SECRET_KEY"):
        return
    if environ.get("DATABASE_URL") and args.role != "all":
        raise InputError("Set SECRET_KEY, to the same value for the web server and every worker.")
    try:
        create_private_folder(data_folder())
    except OSError as error:
        cause = f"The data folder cannot be written to ({error.strerror}). Choose another with --data."
        raise InputError(cause, str(data_folder())) from error


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        number = getattr(error, "errno", 0)
        reason = os.strerror(number) if number > 0 else error
        raise InputError(
            f"Cannot listen on {host}, port {port} ({reason}). Choose another --port or --host."
        ) from error


def _serve(listener: socket.socket | None, workers: int, preview_workers: int) -> None:
    # Imported here, so that the other commands start without Django, and since models load only after its set-up.
    import django

    django.setup()
    from console.server.supervisor import serve

    serve(listener, workers, preview_workers)
