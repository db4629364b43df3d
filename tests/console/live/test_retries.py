"""A real API server, behind a relay that refuses requests as API Priority and Fairness does."""

import gzip
import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import HTTPServer
from itertools import repeat
from types import SimpleNamespace

import pytest

import scheduler
from console.clusters.models import Snapshot
from console.clusters.registration import add_cluster
from console.clusters.services import capture_snapshot
from console.live import connection as connections
from console.live import errors, retries
from console.live.capture import capture
from console.live.connection import Connection, path_of
from console.live.prometheus import Prometheus
from console.work import dispatch
from tests.console.live.objects import named
from tests.support.inprocess import work_off
from tests.support.relay import Handler, running_relay

CONFIG_MAPS = path_of("v1", "configmaps", "lab")


class Refusing(Handler):
    """The server's `refusals` give each request's status and headers, or None to let it through."""

    def relay(self):
        if not (refusal := next(self.server.refusals, None)):
            return self.let_through()
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, content = (*refusal, b"")[:3]
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        return self.wfile.write(content)

    let_through = Handler.relay
    do_GET = do_POST = relay


class NoSeries(Refusing):
    protocol_version = "HTTP/1.0"

    def let_through(self):
        self.answer(200, json.dumps({"data": {"result": []}}).encode())


def busy(seconds, status=429):
    return status, {"Retry-After": seconds}


@pytest.fixture
def clock(monkeypatch):
    """Time passes only in pauses, and those take none."""
    clock = SimpleNamespace(now=0.0, on_sleep=lambda: None)

    def sleep(seconds):
        clock.now += seconds
        clock.on_sleep()

    monkeypatch.setattr(retries, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    return clock


@pytest.fixture
def relay(plane):
    with running_relay(plane) as relay:
        relay.RequestHandlerClass, relay.refusals = Refusing, iter(())
        yield relay


@pytest.fixture
def connection(plane, relay):
    with Connection.from_token(relay.url, plane.ca, plane.admin_token) as connection:
        yield connection


@contextmanager
def prometheus_refusing(refusals):
    with HTTPServer(("127.0.0.1", 0), NoSeries) as server:
        server.refusals = iter(refusals)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Prometheus(f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("refusals", "seconds"),
    [
        pytest.param([busy(4), busy(32)], 4 + 32, id="as-long-as-asked"),
        pytest.param([busy(1)] * 20, 20, id="as-often-as-asked"),
        pytest.param([busy(7, 503)], 7, id="server-error"),
        pytest.param([busy(0), busy("Thu, 01 Jan 2015 00:00:00 GMT")], 0.5 + 0.5, id="never-at-once"),
        pytest.param([(429, {}), busy("soon"), (429, {})], 1 + 2 + 4, id="doubling-if-not-told"),
        pytest.param([(502, {})] * 5, 0.5 + 1 + 2 + 4 + 8, id="restart"),
    ],
)
def test_a_capture_waits_and_is_whole(relay, connection, clock, refusals, seconds):
    connection.page_size = 1
    # After the version and the first page of pods.
    relay.refusals = iter([None, None, *refusals])

    captured = scheduler.load(capture(connection).manifests())

    assert clock.now == seconds
    assert (len(captured.pods), len(captured.nodes)) == (4, 2)


@pytest.mark.parametrize(
    ("refusals", "seconds", "limit"),
    [
        pytest.param(repeat(busy(32)), 3 * 32, "120 s for one request", id="one-request"),
        pytest.param([busy(3600)], 0, "3600 s more", id="too-long-to-begin"),
        pytest.param([busy(100), None] * 7, 6 * 100, "600 s in all", id="whole-capture"),
    ],
)
def test_waiting_is_limited(relay, connection, clock, refusals, seconds, limit):
    relay.refusals = iter(refusals)

    with pytest.raises(errors.UnreachableError, match=f"status 429.*{limit}"):
        capture(connection)

    assert clock.now == seconds


@pytest.mark.parametrize("let_through", [0, 3])
def test_a_capture_is_cancelled_in_a_pause(plane, relay, clock, admin, monkeypatch, let_through):
    monkeypatch.setattr("console.work.claims.PROGRESS_SECONDS", 0)
    cluster = add_cluster(actor=admin, name="Lab", address=relay.url, ca=plane.ca, token=plane.reader)
    capture_snapshot(actor=admin, cluster=cluster)
    relay.refusals = iter([*[None] * let_through, busy(30)])
    clock.on_sleep = lambda: dispatch.cancel(Snapshot.objects.all())

    work_off()

    assert (Snapshot.objects.get().state, clock.now) == ("cancelled", retries.TICK_SECONDS)


def test_a_write_is_sent_again_only_if_it_was_turned_away(relay, connection, clock):
    relay.refusals = iter([busy(2), None, busy(1, 504)])

    connection.create(CONFIG_MAPS, named("ConfigMap", "turned-away"))
    with pytest.raises(errors.UnreachableError, match="status 504"):
        connection.create(CONFIG_MAPS, named("ConfigMap", "in-doubt"))

    assert (relay.stored, clock.now) == ([CONFIG_MAPS], 2)


def test_whoever_wants_a_quick_answer_gets_one(relay, connection, clock):
    connection.pauses, relay.refusals = (), iter([busy(1)])

    with pytest.raises(errors.UnreachableError, match="status 429"):
        connection.version()


def test_an_unknown_certificate_is_not_tried_again(plane, clock):
    with pytest.raises(errors.UnreachableError, match="Check the CA"):
        Connection.from_token(plane.url, "", plane.reader).version()

    assert clock.now == 0


def test_a_gzipped_answer_is_limited(relay, connection, monkeypatch):
    monkeypatch.setattr(connections, "MAX_RESPONSE_BYTES", 2**22)
    relay.refusals = iter([(200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 2**20) * 2**14)])

    with pytest.raises(errors.ClusterError, match="larger than 4 MiB"):
        connection.version()


def test_prometheus_is_waited_for_too(clock):
    with (
        prometheus_refusing([busy(9), None, busy(5, 503)]) as prometheus,
        pytest.raises(errors.ClusterError, match="no node-exporter series"),
    ):
        prometheus.node_metrics([], datetime.now(UTC))

    assert clock.now == 9 + 5
