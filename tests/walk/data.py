"""What the walk uploads and types. Names are as long as they may be, to try the layout."""

from pathlib import Path

from console.base_models import NAME_LENGTH
from tests.support import samples

SCATTER = Path(__file__).parents[1] / "conformance/cases/volcano-gpu-scatter"
"""Four nodes of 8 GPUs. The stock config spreads small pods over them, and packing lets a gang of 3 in."""


def long_name(start):
    return f"{start} {'w' * 70}{' and more words' * 20}"[:NAME_LENGTH].strip()


NODE_A, NODE_B = (f"ip-10-0-0-{number}.eu-central-1.compute.internal.nodepool0123456789" for number in (1, 2))
RUNNING, PLACED, PENDING = (f"{name}-{'inferenceserver' * 10}" for name in ("old", "small", "large"))


def _gpu_node(name):
    node = samples.node(name)
    node["status"]["allocatable"]["nvidia.com/gpu"] = "2"
    return node


def _replica(name, node):
    pod = samples.pod(name, 2, node)
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "old", "uid": "1", "controller": True}
    pod["metadata"]["ownerReferences"] = [owner]
    return pod


_AT_REST = (_gpu_node(NODE_A), _gpu_node(NODE_B), _replica(RUNNING, NODE_A))
IDLE_DUMP = samples.dump(*_AT_REST)
DUMP = samples.dump(*_AT_REST, samples.pod(PLACED, 2, second=1), samples.pod(PENDING, 8, second=2))
"""As samples.TWO_NODES: under samples.SPREAD the small pod goes to node B, and the large one then fits nowhere."""

POD = """\
apiVersion: v1
kind: Pod
metadata: {name: pasted, namespace: lab}
spec: {schedulerName: volcano, containers: [{name: main, image: main, resources: {requests: {cpu: 8}}}]}
"""
TRACE = "name,arrival,duration,cpu\nreplayed,0,60,1\n"
