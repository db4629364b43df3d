"""Waitress, with request bodies kept encrypted."""

import io
import socket
import threading

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.urls import get_resolver
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server

from console.server.spool import Spool

THREADS = 24
"""A page that waits for a preview holds one, asleep."""
FORM_BYTES = 2**20
"""Room for what a form holds besides its files."""


class _Body:
    """What waitress asks of a request's buffer."""

    def __init__(self) -> None:
        self._spool, self._length = Spool(), 0

    def __len__(self) -> int:
        return self._length

    def append(self, data: bytes) -> None:
        self._length += self._spool.write(data)

    def getfile(self) -> io.BufferedReader:
        self._spool.seek(0)
        return io.BufferedReader(self._spool, 2**16)

    def close(self) -> None:
        self._spool.close()


class _Parser(HTTPRequestParser):  # type: ignore[misc]
    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = _Body()


class _Channel(HTTPChannel):  # type: ignore[misc]
    parser_class = _Parser


def start(listener: socket.socket) -> None:
    """Serve on threads that end with the process."""
    get_resolver().url_patterns  # noqa: B018 - loads every view now, not in the first request
    proxy = {"trusted_proxy": settings.TRUSTED_PROXY, "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto"}
    server = create_server(
        WSGIHandler(),
        sockets=[listener],
        threads=THREADS,
        connection_limit=500,
        asyncore_use_poll=True,
        recv_bytes=2**18,
        max_request_body_size=settings.MAX_UPLOAD_BYTES + FORM_BYTES,
        ident="Weighbridge",
        **(proxy if settings.TRUSTED_PROXY else {}),
    )
    server.channel_class = _Channel
    threading.Thread(target=server.run, name="web", daemon=True).start()
