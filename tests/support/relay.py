"""A relay on loopback in front of the test's API server, to see what the console sends and to step in."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import requests


class HangUpError(Exception):
    """Raised in a hook, it leaves the console without an answer."""


class Relay(ThreadingHTTPServer):
    """`before_write` and `after_write` are called with the path of each write that is not a dry run.

    There is no kubelet and no scheduler, so pods' logs and YuniKorn's REST API are answered from `log` and `rest`.
    """

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.ca_file, plane.key_file)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.plane, self.url = plane, f"https://127.0.0.1:{self.server_port}"
        self.upstream = requests.Session()
        self.upstream.trust_env, self.upstream.verify = False, str(plane.ca_file)
        self.reset()

    def reset(self):
        self.sent, self.stored = [], []
        """Every request but a GET, as (method, path, whether it is a dry run); and the path of each write made."""
        self.before_write = self.after_write = lambda path: None
        self.log = self.rest = ""

    def handle_error(self, request, address):
        """A killed worker leaves a broken connection."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        relay, path = self.server, urlsplit(self.path).path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path.endswith("/log") or "/proxy/" in path:
            return self.answer(200, (relay.log if path.endswith("/log") else relay.rest).encode())
        dry_run = "dryRun=All" in self.path or b'"dryRun":["All"]' in body
        writes = self.command != "GET" and not dry_run
        if self.command != "GET":
            relay.sent.append((self.command, path, dry_run))
        if writes:
            relay.before_write(path)
        headers = {name: self.headers[name] for name in ("Authorization", "Content-Type") if name in self.headers}
        response = relay.upstream.request(self.command, relay.plane.url + self.path, headers=headers, data=body)
        if writes and response.ok:
            relay.stored.append(path)
            relay.after_write(path)
        return self.answer(response.status_code, response.content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def answer(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def running_relay(plane):
    with Relay(plane) as relay, relay.upstream:
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()


def once(hook, at=""):
    """A hook that acts on the first write whose path ends with `at`."""
    waiting = [hook]
    return lambda path: waiting.pop()() if waiting and path.endswith(at) else None


def hang_up():
    raise HangUpError
