"""A week's trace on a GPU cluster that several teams share. Figures are processor seconds, with the cluster parsed.

The jobs ask for about nine tenths of the GPUs over the week, and for half as many again as there are at each day's
peak. So a backlog builds up every afternoon, and teams take their share back from one another.
"""

import json
import math
import random
from time import process_time
from typing import TypeVar

import console  # noqa: F401  It sets the garbage collector as a worker has it.
import scheduler
from benchmarks.fleets import GPU, SCHEDULER_NAMES
from scheduler.model.cluster import Manifest
from scheduler.model.nodes import HOSTNAME, ZONE

T = TypeVar("T")

NODES, DAYS = 500, 7

_HOUR, _DAY = 3_600, 86_400
_JOBS_A_NODE_A_WEEK = 20
_NODE = {"cpu": 96, "memory": 768, GPU: 8}
_QUEUE_WEIGHTS = {"language": 4, "vision": 3, "speech": 2, "ranking": 2, "robotics": 1, "interns": 1}
_PRIORITIES = {"low": 10, "normal": 100, "high": 1000}
# Each of these gives how many jobs in a hundred make each choice.
_PRIORITY_MIX = {"low": 25, "normal": 65, "high": 10}
_PODS_MIX = {1: 50, 2: 15, 4: 15, 8: 10, 16: 7, 32: 3}
_GPUS_MIX = {1: 25, 2: 20, 4: 25, 8: 30}


def measure(nodes: int = NODES, days: int = DAYS) -> dict[str, float]:
    scenario, figures = scheduler.Scenario(trace=trace(nodes, days)), {}
    for name in SCHEDULER_NAMES:
        cluster = scheduler.load(objects(name, nodes))
        started = process_time()
        scheduler.simulate(cluster, setup(name, nodes), scenario=scenario)
        figures[f"{name}, {days} days of jobs on {nodes:,} nodes, s"] = process_time() - started
    return figures


def trace(nodes: int = NODES, days: int = DAYS, seed: int = 1) -> str:
    """A CSV of jobs. The teams peak an hour apart, and a fifth of the gangs can run at half their size."""
    chance = random.Random(seed)
    rows = ["arrival,duration,queue,priority_class,pods,min_available,cpu,memory,gpu"]
    for _ in range(nodes * _JOBS_A_NODE_A_WEEK * days // 7):
        queue, priority = _choose(chance, _QUEUE_WEIGHTS), _choose(chance, _PRIORITY_MIX)
        arrival = _arrival(chance, days, peak=(12 + list(_QUEUE_WEIGHTS).index(queue)) * _HOUR)
        duration = round(min(chance.lognormvariate(math.log(2.4 * _HOUR), 0.9), _DAY))
        pods, gpus = _choose(chance, _PODS_MIX), _choose(chance, _GPUS_MIX)
        minimum = pods // 2 if pods > 1 and chance.random() < 0.2 else pods
        cpu, memory = gpus * chance.choice((4, 8, 12)), gpus * chance.choice((32, 64, 96))
        rows.append(f"{arrival},{duration},{queue},{priority},{pods},{minimum},{cpu},{memory}Gi,{gpus}")
    return "\n".join(rows)


def objects(name: str, nodes: int = NODES) -> list[Manifest]:
    """The idle cluster, for the scheduler of this name."""
    found = [_object("v1", "Namespace", "default"), *map(_node, range(nodes))]
    for label, value in _PRIORITIES.items():
        found.append(_object("scheduling.k8s.io/v1", "PriorityClass", label) | {"value": value})
    if name == "volcano":
        for queue, weight in _QUEUE_WEIGHTS.items():
            fields = {"spec": {"weight": weight, "reclaimable": True}, "status": {"state": "Open"}}
            found.append(_object("scheduling.volcano.sh/v1beta1", "Queue", queue) | fields)
    return found


def config(name: str, nodes: int = NODES) -> Manifest | None:
    """None for kube-scheduler, which has no queues and preempts by priority as it ships."""
    if name == "volcano":
        # In a tier of its own, gang would give up the pods that gangs can spare whatever their queue deserves. They
        # would be evicted and placed again every few seconds, all week.
        packing = {"binpack.weight": 10, "binpack.resources": GPU, f"binpack.resources.{GPU}": 10}
        plugins = [
            {"name": "priority"},
            {"name": "gang", "enablePreemptable": False, "enableReclaimable": False},
            {"name": "conformance"},
            {"name": "drf", "enablePreemptable": False},
            *({"name": plugin} for plugin in ("predicates", "proportion", "nodeorder")),
            {"name": "binpack", "arguments": packing},
        ]
        return {"actions": "enqueue, allocate, preempt, reclaim, backfill", "tiers": [{"plugins": plugins}]}
    if name == "yunikorn":
        leaves = [
            {"name": queue, "resources": {"guaranteed": _share(nodes * weight // sum(_QUEUE_WEIGHTS.values()))}}
            for queue, weight in _QUEUE_WEIGHTS.items()
        ]
        root = {"name": "root", "submitacl": "*", "queues": leaves}
        return {"partitions": [{"name": "default", "placementrules": [{"name": "provided"}], "queues": [root]}]}
    return None


def setup(name: str, nodes: int = NODES) -> scheduler.Setup:
    if (text := config(name, nodes)) is None:
        return scheduler.default_setup(name)
    return scheduler.Setup(documents=(scheduler.Document("config.json", json.dumps(text)),), scheduler=name)


def _choose(chance: random.Random, weights: dict[T, int]) -> T:
    return chance.choices(list(weights), list(weights.values()))[0]


def _arrival(chance: random.Random, days: int, peak: int) -> int:
    """A time at which a job arrives. That is nine times as likely at `peak` as twelve hours later."""
    while True:
        time = chance.randrange(days * _DAY)
        if chance.uniform(0, 1.8) < 1 + 0.8 * math.cos(math.tau * (time - peak) / _DAY):
            return time


def _share(nodes: int) -> dict[str, str]:
    return {"vcore": str(nodes * _NODE["cpu"]), "memory": f"{nodes * _NODE['memory']}Gi", GPU: str(nodes * _NODE[GPU])}


def _node(index: int) -> Manifest:
    room = {"cpu": str(_NODE["cpu"]), "memory": f"{_NODE['memory']}Gi", GPU: str(_NODE[GPU]), "pods": "110"}
    node = _object("v1", "Node", f"gpu-{index:04}")
    node["metadata"]["labels"] = {HOSTNAME: f"gpu-{index:04}", ZONE: f"zone-{index % 3}"}
    return node | {
        "status": {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]}
    }


def _object(api_version: str, kind: str, name: str) -> Manifest:
    metadata = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}
