"""Small clusters, and what one rule says of them."""

import numpy as np

from scheduler.model.cluster import Cluster
from scheduler.model.columns import ALL
from scheduler.model.devices import VGPU_MEMORY, VGPU_NUMBER, VGPU_REGISTER
from scheduler.model.nodes import HOSTNAME, Node
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import VGPU_CORES
from scheduler.model.requests import Container
from scheduler.model.state import State
from scheduler.placement.refusals import refusals
from scheduler.placement.view import Fit, Scores

GPU = "nvidia.com/gpu"
MI, GI = 2**20, 2**30


def node(name, allocatable=None, labels=None, **fields):
    """`allocatable` has cpu in cores."""
    amounts = {"cpu": 8, "memory": 16 * GI, "pods": 110, **(allocatable or {})}
    amounts["cpu"] *= 1000
    return Node(name=name, allocatable=amounts, capacity=amounts, labels={HOSTNAME: name, **(labels or {})}, **fields)


def container(requests=None, name="main", **fields):
    """Its limits are its requests."""
    amounts = {resource: round(amount * 1000) for resource, amount in (requests or {}).items()}
    return Container(name=name, requests=amounts, limits=amounts, **fields)


def template(*requests, **fields):
    """With a container for each of `requests`, named c0, c1 and so on."""
    fields.setdefault("containers", tuple(container(each, f"c{i}") for i, each in enumerate(requests or [{}])))
    return Template(**fields)


def pod(name, of, on="", **fields):
    return Pod(key=f"{of.namespace}/{name}", name=name, template=of, node=on, **fields)


def placed(of, **counts):
    """Pods of one template, so many on each named node."""
    return [pod(f"{id(of)}-{name}-{i}", of, name) for name, count in counts.items() for i in range(count)]


def state_of(nodes, pods=(), **fields):
    return State(Cluster(nodes=nodes, pods=pods, **fields), nodes)


def scores(scorer, incoming, state):
    """Each node's weighted score."""
    state.expect([pod("incoming", incoming)])
    rows = np.arange(len(state.nodes))
    found = Scores(incoming, state, {"rule": scorer})
    totals = found.totals(rows).tolist()
    formula = found.formulas["rule"]
    if hasattr(formula, "of") and formula.reach.name != "CLUSTER":
        assert [formula.of(row) for row in rows.tolist()] == formula.of(ALL).tolist()
    return totals


def reasons(rule, incoming, state):
    """Each node's reasons for refusing, joined; empty if it is feasible."""
    state.expect([pod("incoming", incoming)])
    fit = Fit(incoming, state, {"plugin": {"rule": rule}})
    found = refusals(fit.checks, state.nodes.everywhere)
    said = [", ".join(each.check.reason for each in found if each.nodes[row]) for row in range(len(state.nodes))]
    assert [fit.admits(row) for row in range(len(said))] == fit.mask().tolist() == [not each for each in said]
    return said


def numatopology(name, policy, free, manager="static", **spec):
    """A cell of 16 CPUs for each entry of `free`, which says how many of them are free."""
    ids = [str(16 * cell + i) for cell, count in enumerate(free) for i in range(count)]
    cpus = {str(i): {"numa": i // 16, "socket": i // 16, "core": i // 2} for i in range(16 * len(free))}
    return {
        "apiVersion": "nodeinfo.volcano.sh/v1alpha1",
        "kind": "Numatopology",
        "metadata": {"name": name},
        "spec": {
            "policies": {"CPUManagerPolicy": manager, "TopologyManagerPolicy": policy},
            "numares": {"cpu": {"allocatable": ",".join(ids), "capacity": len(cpus)}},
            "cpuDetail": cpus,
            **spec,
        },
    }


def vgpu_node(name, cards=2, slots=10, model="NVIDIA-T4", mode="hami-core", annotations=None):
    """Each card has 16 of memory."""
    register = "".join(f"GPU-{i},{slots},16,{model},true,{mode}:" for i in range(cards))
    totals = {VGPU_NUMBER: cards * slots, VGPU_MEMORY: cards * 16, VGPU_CORES: cards * 100}
    return node(name, totals, annotations={VGPU_REGISTER: register, **(annotations or {})})


def vgpu(number=1, memory=None, cores=None):
    asked = {VGPU_NUMBER: number, VGPU_MEMORY: memory, VGPU_CORES: cores}
    return {name: amount for name, amount in asked.items() if amount is not None}
