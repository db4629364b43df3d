"""Waitress, with a thread for each request, and request bodies kept encrypted."""

import io
import resource
import socket
import tempfile
import threading
from collections.abc import Iterable
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIEnvironment

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse
from django.urls import get_resolver
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.task import ErrorTask, WSGITask
from waitress.utilities import Error

from console import disk
from console.request_slots import NoFreeSlotError, RequestSlots
from console.server import error_responses
from console.server.spool import EncryptedSpool

SLOTS = 24
SPARE_SLOTS = 2
"""For probes, and as many again for single sign-on. With the sweep's two, a process has at most 30 connections."""
SLOT_SECONDS = 30
MAX_CONNECTIONS = 2000
KEPT_CONNECTIONS = 1000
"""Beyond this many, a connection is closed after its response, so that idle ones cannot keep a probe out."""
FORM_BYTES = 2**20
"""The allowance for a form's other fields, on top of its files."""
RESPONSE_MEMORY_BYTES = 2**24
"""Beyond this, the unread part of a response is buffered on the disk."""


class _DiskFull(Error):  # type: ignore[misc]
    code = HTTPStatus.INSUFFICIENT_STORAGE


class _Body:
    """A replacement for waitress's private buffer of a request body."""

    def __init__(self) -> None:
        self._spool, self._length = EncryptedSpool(), 0
        self.is_disk_full = False

    def __len__(self) -> int:
        return self._length

    def append(self, data: bytes) -> None:
        """On a full disk the rest is received and dropped, since a browser reads no response until it has sent all."""
        try:
            if not self.is_disk_full:
                self._length += self._spool.write(data)
        except OSError as error:
            if not disk.is_full(error):
                raise
            self.is_disk_full = True

    def getfile(self) -> io.BufferedReader:
        self._spool.seek(0)
        return io.BufferedReader(self._spool, 2**16)

    def close(self) -> None:
        self._spool.close()


class _Parser(HTTPRequestParser):  # type: ignore[misc]
    path = ""
    error: Error | None

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = _Body()

    def received(self, data: bytes) -> int:
        consumed: int = super().received(data)
        if self.completed and not self.error and self.body_rcv is not None and self.body_rcv.buf.is_disk_full:
            self.error = _DiskFull(disk.FULL_MESSAGE)
        return consumed


class _Task(WSGITask):  # type: ignore[misc]
    def execute(self) -> None:
        if len(self.channel.server.active_channels) > KEPT_CONNECTIONS:
            self.set_close_on_finish()
        super().execute()


class _ErrorTask(ErrorTask):  # type: ignore[misc]
    """Gives waitress's own errors the same form as Django's."""

    def execute(self) -> None:
        error = self.request.error
        detail = error.body
        if error.code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            detail = f"The upload is larger than the limit of {settings.MAX_UPLOAD_BYTES >> 20} MiB. Gzip it."
        response = error_responses.error_response(self.request.path, error.code, detail)
        self.status, self.content_length = _status(response), len(response.content)
        self.response_headers.extend(response.items())
        self.set_close_on_finish()
        self.write(response.content)


class _Channel(HTTPChannel):  # type: ignore[misc]
    parser_class, task_class, error_task_class = _Parser, _Task, _ErrorTask


class _Dispatcher:
    """Replaces waitress's thread pool, which waiting requests would exhaust. Slots limit the working ones."""

    def add_task(self, channel: HTTPChannel) -> None:
        threading.Thread(target=channel.service, name="request", daemon=True).start()


class _Application:
    def __init__(self) -> None:
        self._django, self._slots = WSGIHandler(), RequestSlots(SLOTS)
        probes = RequestSlots(SPARE_SLOTS)
        # Single sign-on has its own slots: anyone can request it, and its views wait for the provider.
        self._spare_slots = {"healthz": probes, "readyz": probes, "sso": RequestSlots(SPARE_SLOTS)}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """The slot is released before the response is sent, so a slow reader holds none."""
        path = environ["PATH_INFO"]
        if path == "/livez":
            return self._django(environ, start_response)
        try:
            with self._spare_slots.get(path.lstrip("/").partition("/")[0], self._slots).held(SLOT_SECONDS):
                return self._django(environ, start_response)
        except NoFreeSlotError:
            detail = "The server is too busy to begin this request. Try again in a moment."
            response = error_responses.error_response(path, HTTPStatus.SERVICE_UNAVAILABLE, detail)
            start_response(_status(response), list(response.items()))
            return [response.content]


def _status(response: HttpResponse) -> str:
    return f"{response.status_code} {response.reason_phrase}"


def start(listener: socket.socket) -> None:
    """Serve on threads that end with the process."""
    get_resolver().url_patterns  # noqa: B018 - loads every view now, not in the first request
    # Python chooses the folder once, by trying to write in it, which a full disk would not allow.
    tempfile.gettempdir()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # A connection takes a file descriptor, and its body two more. Many systems start a process with 1,024.
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(4 * MAX_CONNECTIONS, hard)), hard))
    proxy = {"trusted_proxy": settings.TRUSTED_PROXY, "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto"}
    server = create_server(
        _Application(),
        sockets=[listener],
        _dispatcher=_Dispatcher(),
        connection_limit=MAX_CONNECTIONS,
        asyncore_use_poll=True,
        recv_bytes=2**18,
        outbuf_overflow=RESPONSE_MEMORY_BYTES,
        max_request_body_size=settings.MAX_UPLOAD_BYTES + FORM_BYTES,
        ident="Weighbridge",
        **(proxy if settings.TRUSTED_PROXY else {}),
    )
    server.channel_class = _Channel
    threading.Thread(target=server.run, name="web", daemon=True).start()
