"""Where a pod may run and how many copies fit, computed for all nodes at once without a scheduler."""

from collections.abc import Iterable

import numpy as np

from scheduler.model.columns import Columns, Mask, Nodes, Vector
from scheduler.model.nodes import Taint
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State
from scheduler.plugins.nodeaffinity import selected_nodes
from scheduler.plugins.nodeunschedulable import CORDON
from scheduler.plugins.tainttoleration import tolerated_nodes


def allowed_now(pod: Template, nodes: Nodes) -> Mask:
    mask = selected_nodes(pod, nodes) & tolerated_nodes(pod, nodes)
    return mask if pod.tolerates(CORDON) else mask & ~nodes.unschedulable


def allowed_when_healthy(pod: Template, nodes: Nodes) -> Mask:
    """As `allowed_now`, but ignoring cordons and the taints of node conditions."""

    def allowed() -> Mask:
        mask = selected_nodes(pod, nodes).copy()
        for taints, rows in nodes.taint_sets.items():
            if any(not is_condition_taint(taint) for taint in untolerated(taints, pod)):
                mask[rows] = False
        return mask

    return nodes.memo(("when healthy", pod.node_selector, pod.node_affinity.required, pod.tolerations), allowed)


def free_now(state: State, without: Iterable[Pod] = ()) -> Columns:
    """Each node's free resources, as if the pods in `without` were not placed."""
    placed = [(state.where[pod.key], pod.template.demand) for pod in without if pod.key in state.where]

    def column(name: str) -> Vector:
        free = state.nodes.allocatable[name] - state.future_used[name]
        for row, demand in placed:
            free[row] += demand.get(name, 0)
        return free

    return Columns(column)


def free_when_empty(state: State) -> Columns:
    """Each node's free resources with only its DaemonSet and static pods."""
    tied = {template: rows for template, rows in state.template_counts.items() if template.is_tied_to_node}

    def column(name: str) -> Vector:
        free = state.nodes.allocatable[name].copy()
        for template, rows in tied.items():
            for row, count in rows.items():
                free[row] -= template.demand.get(name, 0) * count
        return free

    return Columns(column)


def copies(pod: Template, free: Columns, nodes: Nodes) -> Vector:
    """How many copies of the pod fit on each node."""
    held: Vector = np.min([free[name] // amount for name, amount in pod.demand.items()], axis=0)
    return np.clip(held, 0, 1 if keep_apart(pod, pod, nodes) else None)


def after(free: Columns, pod: Template, counts: Vector) -> Columns:
    """The free resources after `counts` more copies of the pod on each node."""
    return Columns(lambda name: free[name] - pod.demand.get(name, 0) * counts)


def take(counts: Vector, wanted: float, order: Vector) -> Vector:
    """Take up to `wanted` in all from `counts`, beginning with the nodes that are lowest in `order`."""
    rows = np.argsort(order, kind="stable")
    taken = np.zeros(len(counts))
    taken[rows] = np.diff(np.minimum(np.cumsum(counts[rows]), wanted), prepend=0)
    return taken


def keep_apart(first: Template, other: Template, nodes: Nodes) -> bool:
    """Whether required anti-affinity or a host port forbids the two to share a node."""
    ports = [{port for container in pod.containers for port in container.host_ports} for pod in (first, other)]
    return bool(ports[0] & ports[1]) or any(
        term.selector is not None
        and term.selector.matches(target.labels)
        and (target.namespace in term.namespaces or term.namespace_selector is not None)
        and nodes.domains(term.topology_key).present.any()
        for source, target in ((first, other), (other, first))
        for term in source.anti_affinity
    )


def is_condition_taint(taint: Taint) -> bool:
    """Whether the taint reports a node's health or cordon, and not a lasting dedication."""
    return taint.key.startswith("node.kubernetes.io/")


def untolerated(taints: Iterable[Taint], pod: Template) -> list[Taint]:
    return [taint for taint in taints if taint.effect != "PreferNoSchedule" and not pod.tolerates(taint)]
