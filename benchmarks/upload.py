"""A fat dump, plain and gzipped, through a real console: its time, its memory, and how the console answers meanwhile.

It reads peak memory from /proc, so it runs on Linux only.
"""

import gzip
import json
import random
import re
import secrets
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.fleets import fleet
from scheduler.model.cluster import Manifest
from tests.support.served import Console

NODES, PODS = 1_000, 30_000
MB = 10**6


def measure(nodes: int = NODES, pods: int = PODS) -> dict[str, float]:
    """Memory is the whole process's peak. Its ratio is to the plain file's size, for the gzipped one too."""
    with tempfile.TemporaryDirectory(prefix="weighbridge-upload-") as name:
        files = {"plain": Path(name, "plain", "dump.json"), "gzipped": Path(name, "gzipped", "dump.json.gz")}
        for path in files.values():
            path.parent.mkdir()
        with files["plain"].open("wb") as first, gzip.open(files["gzipped"], "wb", 1) as second:
            for piece in fat_dump(nodes, pods):
                first.write(piece)
                second.write(piece)
        size = files["plain"].stat().st_size / MB
        return {
            f"{form}: {figure}": amount
            for form, path in files.items()
            for figure, amount in _upload(path, size, pods).items()
        }


def _upload(path: Path, plain_mb: float, pods: int) -> dict[str, float]:
    with Console(path.parent) as console, ThreadPoolExecutor(1) as background:
        uploader, reader = (console.add_user(role, role) for role in ("editor", "viewer"))
        began, waits = time.monotonic(), []
        sending = background.submit(_send, uploader, path)
        while True:
            asked = time.monotonic()
            rows = reader.get("snapshots/").json()["results"]
            waits.append(time.monotonic() - asked)
            if sending.done() and (sent := sending.result()) and rows and rows[0]["finished"]:
                break
            time.sleep(0.2)
        if rows[0]["pod_count"] != pods:
            raise RuntimeError(f"The dump was not read: {rows[0]}")
        worker_mb = peak_mb(console.workers()["long"])
        return {
            "file, MB": path.stat().st_size / MB,
            "upload, s": sent - began,
            "load, s": time.monotonic() - sent,
            "worker's peak, MB": worker_mb,
            "worker's peak, times the plain file": worker_mb / plain_mb,
            "web server's peak, MB": peak_mb(console.process.pid),
            "median answer meanwhile, s": median(waits),
            "slowest answer meanwhile, s": max(waits),
        }


def _send(api: Any, path: Path) -> float:
    """When the upload was accepted. The form is streamed, where requests would build it in memory."""
    boundary = secrets.token_hex(16)
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="files"; filename="{path.name}"\r\n\r\n'
    with path.open("rb") as file:
        body = chain([head.encode()], iter(partial(file.read, 2**20), b""), [f"\r\n--{boundary}--\r\n".encode()])
        api.create("snapshots/", data=body, headers={"Content-Type": f"multipart/form-data; boundary={boundary}"})
    return time.monotonic()


def peak_mb(process: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) * 1024 / MB


def fat_dump(nodes: int, pods: int) -> Iterator[bytes]:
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
        "containers": [container | extras for container in pod["spec"]["containers"]],
        "volumes": [{"name": volume, "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}],
        "nodeName": node,
    }
    running = {"imageID": f"sha256:{digest()}", "containerID": f"containerd://{digest()}", "restartCount": 0}
    stages = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    status = {
        "phase": "Running" if node else "Pending",
        "conditions": [{"type": stage, "status": str(bool(node)), "lastTransitionTime": at} for stage in stages],
        "containerStatuses": [
            running | {"name": container["name"], "state": {"running": {"startedAt": at}}}
            for container in spec["containers"]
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
        return {f'k:{{"index":{index}}}': {".": {}} | _fields(item) for index, item in enumerate(value)}
    return {f"f:{key}": _fields(item) for key, item in value.items()} if isinstance(value, dict) else {}
