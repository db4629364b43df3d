"""The real kube-scheduler on a real API server, beside `weighbridge simulate`, on the same nodes and pods.

That is what kube-scheduler-simulator and KWOK make a user wait for. The peer's time runs from the first request that
creates a node until a watch has seen every pod bound. It leaves out the start of etcd, the API server and the
scheduler, and the clearing up between rounds. etcd does not sync to disk, the scheduler's client has no rate limit to
speak of, and the objects are encoded beforehand and sent over several open connections.

Weighbridge's time is that of its whole process, from starting Python to the printed result.
"""

import ssl
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPResponse, HTTPSConnection
from statistics import median
from time import perf_counter

import msgspec

from benchmarks.commands import fleet_file, simulate
from scheduler.model.cluster import Manifest
from tests.support.plane import Plane, running_plane
from tests.support.programs import wait_until

NODES, PODS = 50, 500

_ROUNDS, _CONNECTIONS = 5, 8
_SCHEDULER = "kube-scheduler"
_CONFIG = """\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {qps: 100000, burst: 100000}
"""
_PATHS = {"Node": "/api/v1/nodes", "Pod": "/api/v1/namespaces/lab/pods"}
_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


def measure() -> dict[str, float]:
    with fleet_file(_SCHEDULER, NODES, PODS) as path:
        peer = median(_peer_rounds(msgspec.json.decode(path.read_bytes())["items"]))
        ours = median(simulate(path, _SCHEDULER).whole for _ in range(_ROUNDS))
    case = f"{NODES} nodes and {PODS} pods"
    return {
        f"{case}: the real kube-scheduler, loading and scheduling, median s": peer,
        f"{case}: Weighbridge, whole process, median s": ours,
        "Times as fast as the real one": peer / ours,
    }


def _peer_rounds(objects: Sequence[Manifest]) -> list[float]:
    bodies = {kind: [_as_new(found) for found in objects if found["kind"] == kind] for kind in _PATHS}
    with running_plane() as plane, plane.kube_scheduler(_CONFIG):
        plane.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "lab"}})
        # The scheduler has started once it reports that a pod has no node to go to.
        probe = plane.path(plane.call("POST", _PATHS["Pod"], json=msgspec.json.decode(bodies["Pod"][0])))
        wait_until(lambda: plane.get(probe)["status"].get("conditions"), "the scheduler")
        return [_round(plane, bodies) for _ in range(_ROUNDS)]


def _as_new(manifest: Manifest) -> bytes:
    metadata = {key: value for key, value in manifest["metadata"].items() if key not in ("uid", "creationTimestamp")}
    return msgspec.json.encode(manifest | {"metadata": metadata})


def _round(plane: Plane, bodies: dict[str, list[bytes]]) -> float:
    for path in reversed(_PATHS.values()):
        plane.delete(path)
    # Version 0 asks the API server's cache, from which the watch is served too.
    cached = f"{_PATHS['Pod']}?resourceVersion=0"
    wait_until(lambda: not plane.get(cached)["items"], "the pods to go")
    with ExitStack() as stack, ThreadPoolExecutor(_CONNECTIONS) as pool:
        watcher, *senders = (stack.enter_context(closing(_Client(plane))) for _ in range(_CONNECTIONS + 1))
        watch = f"{cached}&watch=true&fieldSelector=spec.nodeName!%3D"
        events, bound = watcher.watch(watch), set[str]()
        began = perf_counter()
        for kind, path in _PATHS.items():
            shares = (bodies[kind][first::_CONNECTIONS] for first in range(_CONNECTIONS))
            list(pool.map(_Client.create, senders, [path] * _CONNECTIONS, shares))
        # A pod is added to the watch as it is bound, and nothing else changes it.
        while len(bound) < len(bodies["Pod"]):
            if not (line := events.readline()):
                # The API server ends a watch that falls behind. A new one begins with the pods that are bound by now.
                events = watcher.watch(watch)
            elif (event := msgspec.json.decode(line))["type"] == "ADDED":
                bound.add(event["object"]["metadata"]["name"])
            else:
                raise RuntimeError(f"expected a binding, got {event}")
        return perf_counter() - began


class _Client:
    """One open connection. `requests` would take a good part of the processor time that the servers need."""

    def __init__(self, plane: Plane) -> None:
        context = ssl.create_default_context(cafile=plane.ca_file)
        self._connection = HTTPSConnection("127.0.0.1", plane.port, timeout=60, context=context)
        self._connection.connect()
        self._headers = {"Authorization": f"Bearer {plane.admin_token}", "Accept": _METADATA_ONLY}

    def create(self, path: str, bodies: Sequence[bytes]) -> None:
        for body in bodies:
            self._connection.request("POST", path, body, self._headers | {"Content-Type": "application/json"})
            self._response().read()

    def watch(self, path: str) -> HTTPResponse:
        self._connection.request("GET", path, headers=self._headers)
        return self._response()

    def close(self) -> None:
        self._connection.close()

    def _response(self) -> HTTPResponse:
        response = self._connection.getresponse()
        if response.status >= 300:
            raise RuntimeError(f"the API server answered {response.status}: {response.read()!r}")
        return response
