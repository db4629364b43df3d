"""A fat dump, plain and gzipped, through a real console: its time, its memory, and how pages answer meanwhile.

It reads peak memory from /proc, so it runs on Linux only.
"""

import gzip
import json
import os
import random
import re
import secrets
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any

import urllib3

from benchmarks.fleets import fleet
from scheduler.model.cluster import Manifest

NODES, PODS = 1_000, 30_000
MB = 10**6


def measure(nodes: int = NODES, pods: int = PODS) -> dict[str, float]:
    """Memory is the whole process's peak. Its ratio is to the plain file's size, for the gzipped one too."""
    with tempfile.TemporaryDirectory(prefix="weighbridge-upload-") as name:
        plain, packed = Path(name, "dump.json"), Path(name, "dump.json.gz")
        with plain.open("wb") as first, gzip.open(packed, "wb", 1) as second:
            for piece in _dump(nodes, pods):
                first.write(piece)
                second.write(piece)
        figures = {"file_mb": plain.stat().st_size / MB, "gzip_file_mb": packed.stat().st_size / MB}
        for prefix, path in (("", plain), ("gzip_", packed)):
            found = _upload(path, Path(name, f"{prefix}data"), pods)
            found["worker_memory_ratio"] = found["worker_peak_mb"] / figures["file_mb"]
            figures |= {prefix + key: value for key, value in found.items()}
    return figures


def _upload(path: Path, data: Path, pods: int) -> dict[str, float]:
    with _console(data) as (server, url, token), ThreadPoolExecutor(1) as background:
        http = urllib3.PoolManager(headers={"Authorization": f"Bearer {token}"}, maxsize=2, timeout=600)
        http.request("GET", f"{url}api/v1/snapshots/")
        began = time.monotonic()
        sending = background.submit(_send, http, url, path)
        waits = []
        while True:
            asked = time.monotonic()
            rows = http.request("GET", f"{url}api/v1/snapshots/").json()["results"]
            waits.append(time.monotonic() - asked)
            if sending.done() and (sent := sending.result()) and rows and rows[0]["finished"]:
                break
            time.sleep(0.2)
        if rows[0]["pod_count"] != pods:
            raise RuntimeError(f"The dump was not read: {rows[0]}")
        workers = Path(f"/proc/{server}/task/{server}/children").read_text().split()
        return {
            "upload_seconds": sent - began,
            "load_seconds": time.monotonic() - sent,
            "worker_peak_mb": max(_peak_mb(int(each)) for each in workers),
            "web_peak_mb": _peak_mb(server),
            "median_answer_seconds": median(waits),
            "slowest_answer_seconds": max(waits),
        }


def _send(http: urllib3.PoolManager, url: str, path: Path) -> float:
    """When the upload was accepted."""
    boundary = secrets.token_hex(16)
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="files"; filename="{path.name}"\r\n\r\n'.encode()
    tail = f"\r\n--{boundary}--\r\n".encode()
    headers = {
        **http.headers,
        "Content-Type": f"multipart/form-data; boundary={boundary}",
        "Content-Length": str(len(head) + path.stat().st_size + len(tail)),
    }
    with path.open("rb") as file:
        body = chain([head], iter(partial(file.read, 2**20), b""), [tail])
        answer = http.request("POST", f"{url}api/v1/snapshots/", body=body, headers=headers)
    if answer.status != 201:
        raise RuntimeError(f"The upload was refused: {answer.data[:500]!r}")
    return time.monotonic()


@contextmanager
def _console(data: Path) -> Iterator[tuple[int, str, str]]:
    """Its process id, its address and an editor's token. None of this machine's own settings reach it."""
    env = {"PATH": os.environ["PATH"], "WEIGHBRIDGE_DATA": str(data)}
    command = [str(Path(sys.executable).with_name("weighbridge")), "serve", "--port", "0"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.findall(r"http\S+", next(iter(server.stdout or ())))[0]
            create = [sys.executable, "-m", "console.manage", "create_user", "editor", "--role=editor", "--token=t"]
            token = subprocess.check_output(create, env=env, input=secrets.token_hex(16), text=True).strip()
            while urllib3.request("GET", f"{url}healthz").status != 200:
                time.sleep(0.2)
            yield server.pid, url, token
        finally:
            server.terminate()


def _peak_mb(process: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) * 1024 / MB


def _dump(nodes: int, pods: int) -> Iterator[bytes]:
    """As `kubectl get -o json --show-managed-fields` prints it. One pod in twenty is pending."""
    rng, names = random.Random(1), []
    yield b'{"apiVersion": "v1", "kind": "List", "items": ['
    for number, manifest in enumerate(fleet("kube-scheduler", nodes, pods)):
        if manifest["kind"] == "Node":
            names.append(manifest["metadata"]["name"])
        elif manifest["kind"] == "Pod":
            manifest = _fattened(manifest, names[number % nodes] if number % 20 else "", rng)
        yield (b",\n" if number else b"\n") + json.dumps(manifest, indent=4).encode()
    yield b"]}\n"


def _fattened(pod: Manifest, node: str, rng: random.Random) -> Manifest:
    def digest() -> str:
        return rng.randbytes(32).hex()

    at, volume = "2026-01-01T00:00:00Z", f"kube-api-access-{digest()[:5]}"
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1}
    extras = {
        "env": [{"name": f"SETTING_{number}", "value": digest()[:24]} for number in range(17)],
        "livenessProbe": probe,
        "readinessProbe": probe,
        "volumeMounts": [{"name": volume, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}],
    }
    spec = pod["spec"] | {
        "containers": [each | extras for each in pod["spec"]["containers"]],
        "volumes": [{"name": volume, "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}],
        "nodeName": node,
    }
    running = {"imageID": f"sha256:{digest()}", "containerID": f"containerd://{digest()}", "restartCount": 0}
    stages = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    status = {
        "phase": "Running" if node else "Pending",
        "conditions": [{"type": each, "status": str(bool(node)), "lastTransitionTime": at} for each in stages],
        "containerStatuses": [
            running | {"name": each["name"], "state": {"running": {"startedAt": at}}} for each in spec["containers"]
        ],
    }
    managers = {"kube-controller-manager": {"spec": spec}, "kubelet": {"status": status}}
    metadata = pod["metadata"] | {
        "uid": str(uuid.UUID(int=rng.getrandbits(128))),
        "managedFields": [
            {"manager": name, "operation": "Update", "time": at, "fieldsV1": _fields(part)}
            for name, part in managers.items()
        ],
    }
    return pod | {"metadata": metadata, "spec": spec, "status": status}


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {f'k:{{"index":{index}}}': {".": {}} | _fields(each) for index, each in enumerate(value)}
    return {f"f:{key}": _fields(each) for key, each in value.items()} if isinstance(value, dict) else {}


if __name__ == "__main__":
    for figure, amount in measure().items():
        print(f"{figure:32}{amount:10.2f}")
