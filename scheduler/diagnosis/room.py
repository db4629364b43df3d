"""Where a pod may go, and how many like it the free room holds, by arithmetic on all nodes at once."""

from collections.abc import Iterable

import numpy as np

from scheduler.filters.node_affinity import selected_nodes
from scheduler.filters.taints import tolerated_nodes
from scheduler.filters.unschedulable import CORDON
from scheduler.model.columns import Columns, Mask, Nodes, Vector
from scheduler.model.nodes import Taint
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State


def is_passing(taint: Taint) -> bool:
    """Whether it tells of a node's health or cordon, and not of whom the node is for."""
    return taint.key.startswith("node.kubernetes.io/")


def is_tied_to_node(pod: Template) -> bool:
    return pod.owner is not None and pod.owner.kind in ("DaemonSet", "Node")


def allowed_now(pod: Template, nodes: Nodes) -> Mask:
    mask = selected_nodes(pod, nodes) & tolerated_nodes(pod, nodes)
    return mask if pod.tolerates(CORDON) else mask & ~nodes.unschedulable


def allowed_when_healthy(pod: Template, nodes: Nodes) -> Mask:
    def allowed() -> Mask:
        mask = selected_nodes(pod, nodes).copy()
        for taints, rows in nodes.taint_sets.items():
            if any(not is_passing(each) for each in barring(taints, pod)):
                mask[rows] = False
        return mask

    return nodes.memo(("when healthy", pod.node_selector, pod.node_affinity.required, pod.tolerations), allowed)


def barring(taints: Iterable[Taint], pod: Template) -> list[Taint]:
    return [each for each in taints if each.effect != "PreferNoSchedule" and not pod.tolerates(each)]


def free_now(state: State, without: Iterable[Pod] = ()) -> Columns:
    """As if those pods were not placed."""
    placed = [(state.where[pod.key], pod.template.demand) for pod in without if pod.key in state.where]

    def column(name: str) -> Vector:
        free = state.nodes.allocatable[name] - state.lasting[name]
        for row, demand in placed:
            free[row] += demand.get(name, 0)
        return free

    return Columns(column)


def free_when_empty(state: State) -> Columns:
    """With only the pods that belong to a node: DaemonSets' and static ones."""
    tied = {each: rows for each, rows in state.homes.items() if is_tied_to_node(each)}

    def column(name: str) -> Vector:
        free = state.nodes.allocatable[name].copy()
        for template, rows in tied.items():
            for row, count in rows.items():
                free[row] -= template.demand.get(name, 0) * count
        return free

    return Columns(column)


def copies(pod: Template, free: Columns, nodes: Nodes) -> Vector:
    """How many such pods each node's room holds."""
    held: Vector = np.min([free[name] // amount for name, amount in pod.demand.items()], axis=0)
    return np.clip(held, 0, 1 if keep_apart(pod, pod, nodes) else None)


def after(free: Columns, pod: Template, counts: Vector) -> Columns:
    """The room that is left with so many more of the pod on each node."""
    return Columns(lambda name: free[name] - pod.demand.get(name, 0) * counts)


def take(counts: Vector, wanted: float, order: Vector) -> Vector:
    """`wanted` of the counts, or all there are, from the nodes that are lowest in `order`."""
    rows = np.argsort(order, kind="stable")
    taken = np.zeros(len(counts))
    taken[rows] = np.diff(np.minimum(np.cumsum(counts[rows]), wanted), prepend=0)
    return taken


def keep_apart(one: Template, other: Template, nodes: Nodes) -> bool:
    """Whether required anti-affinity or a host port forbids the two to share a node."""
    ports = [{port for each in pod.containers for port in each.host_ports} for pod in (one, other)]
    return bool(ports[0] & ports[1]) or any(
        term.selector is not None
        and term.selector.matches(shunned.labels)
        and (shunned.namespace in term.namespaces or term.namespace_selector is not None)
        and nodes.domains(term.topology_key).present.any()
        for shunning, shunned in ((one, other), (other, one))
        for term in shunning.anti_affinity
    )
