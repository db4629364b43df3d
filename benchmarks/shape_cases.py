"""The shapes that real clusters take, each as a function of the number of nodes.

Each has as much work for each node at any size, so its cost should grow no faster than the nodes do.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from benchmarks.apps import NAMESPACE, App
from benchmarks.cases import Case
from benchmarks.fleets import REPLICAS, node_name, peers, spread_over_zones, zone_name
from benchmarks.volumes import NO_PROVISIONER, Disks, storage_for, with_claims
from scheduler.formats.objects.selectors import PREFERRED, REQUIRED
from scheduler.model.cluster import Manifest
from scheduler.model.nodes import HOSTNAME, ZONE

_HOUR = 3_600
_TEAMS = ("team-0", "team-1")
_POD_NAME = {"statefulset.kubernetes.io/pod-name": "{name}"}
_FAILS_AT = 60


def alike(nodes: int) -> Case:
    """Ten pods a node, in Deployments of 25. The other shapes' time a pod is measured against this."""
    return Case(nodes, _ten_a_node(nodes, "app"))


def stateful_sets(nodes: int) -> Case:
    """Ten pods a node, in StatefulSets of 25 whose pods share no host. Two labels differ for every pod."""
    labels = _POD_NAME | {"apps.kubernetes.io/pod-index": "{replica}"}
    sets = _ten_a_node(nodes, "store", "StatefulSet")
    return Case(nodes, [replace(app, own_labels=labels, rules=_one_a_host(app.name)) for app in sets])


def large_stateful_set(nodes: int) -> Case:
    """A single StatefulSet that needs every node, as its pods share no host."""
    return Case(nodes, [App("store", nodes, owner="StatefulSet", own_labels=_POD_NAME, rules=_one_a_host("store"))])


def indexed_jobs(nodes: int) -> Case:
    """Ten pods a node, in ten Jobs whose pods carry their completion index."""
    labels = {"batch.kubernetes.io/job-completion-index": "{replica}"}
    return Case(nodes, [App(f"batch-{index}", nodes, owner="Job", own_labels=labels) for index in range(10)])


def zonal_volumes(nodes: int) -> Case:
    """Ten pods a node, each held to a zone by its disk."""
    return _on_disks(nodes, "zonal")


def local_volumes(nodes: int) -> Case:
    """Ten pods a node, each held to a node by its disk."""
    return _on_disks(nodes, "local")


def unbound_volumes(nodes: int) -> Case:
    """Ten pods a node, for whose claims the scheduler must choose among as many free local disks."""
    # Without the flag, Volcano looks for a CSI driver of the provisioner's name, and places nothing.
    return replace(_on_disks(nodes, "unbound"), volcano_flags=[f"ignored-provisioners={NO_PROVISIONER}"])


def daemon_sets(nodes: int) -> Case:
    """The pods of ten new DaemonSets, whose node affinity names their node."""
    return Case(nodes, _agents(nodes, 10))


def running_daemon_sets(nodes: int) -> Case:
    """Eight DaemonSets run already, and the pods of `alike` wait."""
    running = [replace(app, runs_on=range(nodes)) for app in _agents(nodes, 8)]
    return Case(nodes, [*running, *alike(nodes).apps])


def tenants(nodes: int) -> Case:
    """Nine pods a node, three to a namespace. Every namespace has its own Service and budget."""
    return Case(nodes, [App("web", 3, namespace=f"tenant-{index}", is_served=True) for index in range(3 * nodes)])


def services(nodes: int) -> Case:
    """Nine pods a node in one namespace, three to a Service and budget."""
    return Case(nodes, [App(f"web-{index}", 3, is_served=True) for index in range(3 * nodes)])


def selectors(nodes: int) -> Case:
    """Nine pods a node, in threes that must differ in host and in zone."""
    names = (f"web-{index}" for index in range(3 * nodes))
    rules = {name: _one_a_host(name) | {"topologySpreadConstraints": [spread_over_zones(name)]} for name in names}
    return Case(nodes, [App(name, 3, rules=own) for name, own in rules.items()])


def full(nodes: int) -> Case:
    """No core is free, and two pods a node wait whose priority and queues entitle them to none.

    Volcano's drf still preempts one pod for each waiting job, whose share is the smaller.
    """
    waiting = [App(f"late-{index}", 5, milli_cpu=4000, queue=_TEAMS[index % 2]) for index in range(2 * nodes // 5)]
    return _contended(nodes, [*_residents(nodes, 4000, _TEAMS), *waiting])


def preemption(nodes: int) -> Case:
    """One queue has every core, under budgets. Two pods a node of the other queue outrank its pods.

    Volcano reclaims only until a job has its minimum, which is one pod in five.
    """
    return _contended(nodes, [*_residents(nodes, 4000, _TEAMS[:1], is_served=True), *_urgent(nodes, 4000)])


def hopeless(nodes: int) -> Case:
    """Two urgent pods a node need 20 cores each, and pods of a still higher priority hold 16 of every node's 32.

    Only Volcano places any, since its reclaim takes no account of priority.
    """
    system = App("system", nodes, milli_cpu=16_000, queue=_TEAMS[0], priority_class="system", runs_on=range(nodes))
    return _contended(nodes, [*_residents(nodes, 2000, _TEAMS[:1]), system, *_urgent(nodes, 20_000)])


def queues(nodes: int) -> Case:
    """Half as many queues as nodes, whose Jobs want 40 cores for every 32."""
    names = [f"team-{index}" for index in range(nodes // 2)]
    jobs = (App(f"batch-{index}", 5, owner="Job", milli_cpu=4000) for index in range(2 * nodes))
    queued = [replace(job, queue=names[index % len(names)]) for index, job in enumerate(jobs)]
    return Case(nodes, queued, queues=names, has_room=False)


def gang(nodes: int) -> Case:
    """A single training job on all the GPUs, four to a pod. Each pod carries its rank."""
    return Case(nodes, [_training(nodes)])


def gang_together(nodes: int) -> Case:
    """The job of `gang`, with a preference for staying in one zone."""
    job = _training(nodes)
    term = {"weight": 100, "podAffinityTerm": peers(job.name, ZONE)}
    return Case(nodes, [replace(job, rules={"affinity": {"podAffinity": {PREFERRED: [term]}}})])


def backlog(nodes: int) -> Case:
    """Two jobs a node arrive within an hour. Each takes one to four whole nodes' GPUs for up to two hours."""
    rng, lines = random.Random(1), ["pods,gpu,cpu,arrival,duration"]
    for _ in range(2 * nodes):
        pods = rng.choices((1, 2, 4), weights=(2, 1, 1))[0]
        lines.append(f"{pods},8,2,{rng.randrange(_HOUR)},{rng.randint(_HOUR // 2, 2 * _HOUR)}")
    return Case(nodes, scenario={"trace": "\n".join(lines)})


def zone_fails(nodes: int) -> Case:
    """A third of a half-used cluster goes down. The run lasts until the node controller has evicted from every node."""
    return _failure(nodes, f"{ZONE}={zone_name(0)}", _HOUR + 100 * (nodes // 3))


def node_fails(nodes: int) -> Case:
    """One node of a half-used cluster goes down."""
    return _failure(nodes, node_name(0), _HOUR)


def copies(nodes: int) -> Case:
    """The capacity of a half-used cluster, in copies of one of its Deployments."""
    case = _half_used(nodes)
    return replace(case, capacity=("--workload", f"{NAMESPACE}/{case.apps[0].name}"))


def spare_nodes(nodes: int) -> Case:
    """The nodes that a half-used cluster could do without."""
    return replace(_half_used(nodes), capacity=("--spare-nodes",))


SHAPES: dict[str, Callable[[int], Case]] = {
    shape.__name__: shape
    for shapes in (
        (alike, stateful_sets, large_stateful_set, indexed_jobs, zonal_volumes, local_volumes, unbound_volumes),
        (daemon_sets, running_daemon_sets, tenants, services, selectors, gang, gang_together),
        (full, preemption, hopeless, queues, backlog, zone_fails, node_fails, copies, spare_nodes),
    )
    for shape in shapes
}


def _ten_a_node(nodes: int, prefix: str, owner: str = "ReplicaSet") -> list[App]:
    return [App(f"{prefix}-{index}", REPLICAS, owner=owner) for index in range(10 * nodes // REPLICAS)]


def _one_a_host(app: str) -> Manifest:
    return {"affinity": {"podAntiAffinity": {REQUIRED: [peers(app, HOSTNAME)]}}}


def _on_disks(nodes: int, disks: Disks) -> Case:
    apps = list(map(with_claims, _ten_a_node(nodes, "store", "StatefulSet")))
    return Case(nodes, apps, storage=lambda: storage_for(apps, nodes, disks))


def _agents(nodes: int, count: int) -> list[App]:
    def pinned(replica: int) -> Manifest:
        by_name = {"key": "metadata.name", "operator": "In", "values": [node_name(replica)]}
        return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [by_name]}]}}}}

    agent = App("", nodes, owner="DaemonSet", milli_cpu=100, rules={"tolerations": [{"operator": "Exists"}]})
    return [replace(agent, name=f"agent-{index}", own_rules=pinned) for index in range(count)]


def _residents(nodes: int, milli_cpu: int, teams: Sequence[str], *, is_served: bool = False) -> list[App]:
    """A Deployment for each node, which runs on that node and the next seven."""
    return [
        App(
            f"resident-{first}",
            8,
            milli_cpu=milli_cpu,
            queue=teams[first % len(teams)],
            is_served=is_served,
            runs_on=[node % nodes for node in range(first, first + 8)],
        )
        for first in range(nodes)
    ]


def _urgent(nodes: int, milli_cpu: int) -> list[App]:
    names = (f"urgent-{index}" for index in range(2 * nodes // 5))
    return [App(name, 5, milli_cpu=milli_cpu, queue=_TEAMS[1], priority_class="urgent") for name in names]


def _contended(nodes: int, apps: Sequence[App]) -> Case:
    return Case(nodes, apps, queues=_TEAMS, evicts=True, has_room=False)


def _training(nodes: int) -> App:
    rank = {"training.kubeflow.org/replica-index": "{replica}"}
    return App("training", 2 * nodes, owner="Job", milli_cpu=8000, gpus=4, is_gang=True, own_labels=rank)


def _half_used(nodes: int) -> Case:
    return Case(nodes, _residents(nodes, 2000, ["default"], is_served=True))


def _failure(nodes: int, target: str, seconds: int) -> Case:
    scenario = {"events": [{"at": f"{_FAILS_AT}s", "fail": target}], "until": f"{_FAILS_AT + seconds}s"}
    return replace(_half_used(nodes), scenario=scenario)
