"""Small clusters and configs for the console's tests."""

import io
import json

from console.clusters.services import upload_snapshot
from console.profiles.services import create_profile
from scheduler.config.setup import Document, Setup
from tests.support.inprocess import work_off

SPREAD = """\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- plugins:
    score:
      disabled: [{name: NodeResourcesBalancedAllocation}]
  pluginConfig:
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: LeastAllocated  # the emptiest node wins
"""
PACK = SPREAD.replace("LeastAllocated", "MostAllocated")


def node(name, cpu=8):
    room = {"cpu": str(cpu), "memory": f"{cpu}Gi", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def pod(name, cpu, node=None, second=0, **container):
    requests = {"cpu": str(cpu), "memory": f"{cpu}Gi"}
    spec = {"containers": [{"name": "main", "image": "main:1", "resources": {"requests": requests}, **container}]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "lab", "creationTimestamp": f"2026-01-01T00:00:{second:02}Z"},
        "spec": {**spec, "nodeName": node} if node else spec,
        "status": {"phase": "Running" if node else "Pending"},
    }


def dump(*items):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}).encode()


TWO_NODES = dump(node("a"), node("b"), pod("old", 2, "a"), pod("small", 2, second=1), pod("large", 8, second=2))
"""Node a holds 2 of its 8 cores. SPREAD sends `small` to b, so that `large` fits nowhere. PACK keeps b free for it."""


def file(content, name="dump.json"):
    stream = io.BytesIO(content)
    stream.name = name
    return stream


def setup(text=SPREAD):
    return Setup(documents=(Document("config.yaml", text),))


def read_snapshot(actor, content=TWO_NODES):
    snapshot = upload_snapshot(actor=actor, files=[file(content)])
    work_off()
    snapshot.refresh_from_db()
    return snapshot


def first_revision(actor, text=SPREAD):
    return create_profile(actor=actor, name="Ours", setup=setup(text)).latest
