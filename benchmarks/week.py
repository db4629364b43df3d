"""A week of jobs on a GPU cluster that several teams share. Figures are processor seconds, with the cluster parsed.

The *plain* trace has four queues, gangs of up to 4 pods and no priorities. Its jobs arrive evenly and ask for three
tenths more GPUs than there are, so the backlog grows all week. Volcano runs it in its usual two tiers, with reclaim
alone and with preempt too.

The *harsh* trace has six queues, three priorities and gangs of up to 32 pods, some elastic. Its jobs ask for about nine
tenths of the GPUs over the week, and for half as many again as there are at each day's peak. So a backlog builds up
every afternoon, and teams take their share back from one another.

A run that reaches the limit of processor time is stopped. Its figure is then how many days of arrivals it had played.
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

NODES, DAYS, LIMIT_SECONDS = 500, 7, 300

_HOUR, _DAY = 3_600, 86_400
_JOBS_A_NODE_A_WEEK = 20
_NODE = {"cpu": 96, "memory": 768, GPU: 8}
_QUEUE_WEIGHTS = {"language": 4, "vision": 3, "speech": 2, "ranking": 2, "robotics": 1, "interns": 1}
_PRIORITIES = {"low": 10, "normal": 100, "high": 1000}
# Each of these gives how many jobs in a hundred make each choice.
_PRIORITY_MIX = {"low": 25, "normal": 65, "high": 10}
_PODS_MIX = {1: 50, 2: 15, 4: 15, 8: 10, 16: 7, 32: 3}
_GPUS_MIX = {1: 25, 2: 20, 4: 25, 8: 30}


class _OutOfTimeError(Exception):
    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        """How many jobs had arrived."""


def measure(nodes: int = NODES, days: int = DAYS, limit: float = LIMIT_SECONDS) -> dict[str, float]:
    plain, harsh, figures = plain_trace(nodes, days), trace(nodes, days), {}
    for name in SCHEDULER_NAMES:
        runs = {"plain": (plain, setup(name, nodes)), "harsh": (harsh, setup(name, nodes))}
        if name == "volcano":
            runs = {"plain without preempt": (plain, _in_two_tiers("reclaim"))} | runs
            runs["plain"] = plain, _in_two_tiers("preempt, reclaim")
        for title, (text, chosen) in runs.items():
            unit, figure = _play(objects(name, nodes), chosen, text, limit)
            figures[f"{name}, {title}, {days} days on {nodes:,} nodes, {unit}"] = figure
    return figures


def plain_trace(nodes: int = NODES, days: int = DAYS, seed: int = 1) -> str:
    """The plain trace, as CSV. A job lasts from 2 to 14 hours."""
    chance = random.Random(seed)
    rows = ["arrival,duration,queue,pods,cpu,gpu"]
    for _ in range(nodes * _JOBS_A_NODE_A_WEEK * days // 7):
        arrival, duration = chance.randrange(days * _DAY), chance.randint(2 * _HOUR, 50_000)
        queue = chance.choice(("language", "vision", "speech", "interns"))
        rows.append(f"{arrival},{duration},{queue},{chance.choice((1, 1, 2, 4))},2,{chance.choice((2, 4, 8, 8))}")
    return "\n".join(rows)


def trace(nodes: int = NODES, days: int = DAYS, seed: int = 1) -> str:
    """The harsh trace, as CSV. The teams peak an hour apart, and a fifth of the gangs can run at half their size."""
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
    return _setup_of(name, text)


def _in_two_tiers(evicting: str) -> scheduler.Setup:
    """Volcano with these actions that evict."""
    tiers = ("priority", "gang", "conformance"), ("drf", "predicates", "proportion", "nodeorder", "binpack")
    plugins = [{"plugins": [{"name": name} for name in tier]} for tier in tiers]
    return _setup_of("volcano", {"actions": f"enqueue, allocate, {evicting}, backfill", "tiers": plugins})


def _setup_of(name: str, text: Manifest) -> scheduler.Setup:
    return scheduler.Setup(documents=(scheduler.Document("config.json", json.dumps(text)),), scheduler=name)


def _play(manifests: list[Manifest], chosen: scheduler.Setup, text: str, limit: float) -> tuple[str, float]:
    """The unit and the figure of one run."""
    cluster, scenario = scheduler.load(manifests), scheduler.Scenario(trace=text)
    started = process_time()

    def stop_at_limit(done: int, total: int) -> None:
        if process_time() - started > limit:
            raise _OutOfTimeError(done)

    try:
        scheduler.simulate(cluster, chosen, scenario=scenario, progress=stop_at_limit)
    except _OutOfTimeError as stop:
        arrivals = sorted(int(row.partition(",")[0]) for row in text.splitlines()[1:])
        return f"days played in {limit:g} s", max(arrivals[: stop.jobs], default=0) / _DAY
    return "s", process_time() - started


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
