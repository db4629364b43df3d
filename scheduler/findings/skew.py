"""The check for pods that nothing spreads and that land unevenly."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from scheduler.findings import room
from scheduler.findings.base import finding
from scheduler.findings.cures import Rewrite, cure_by_rewriting, shared_labels
from scheduler.findings.packing import packs
from scheduler.framework.finished_run import FinishedRun
from scheduler.model.columns import Columns
from scheduler.model.nodes import HOSTNAME
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Cure, Finding
from scheduler.model.selectors import Selector, SpreadConstraint
from scheduler.model.words import common_prefix, counted
from scheduler.registry import SCHEDULERS

_FEWEST = 3
_SHOWN = 6
_UNSCORED = frozenset({"ephemeral-storage"})
_LABEL = "spread-group"
_ONLY_PREFERRED = " Their preferred anti-affinity does not even them out: it is at most one score among others."


def uneven_pods(run: FinishedRun) -> Iterator[Finding]:
    similar: dict[Hashable, list[Pod]] = defaultdict(list)
    is_default = SCHEDULERS[run.config.id.name].is_default
    for template, pods in run.served.items():
        suspect = _has_no_requests(template) or (is_default and _has_no_spreading(template) and run.any_to_place(pods))
        if suspect and _could_be_even(template):
            similar[_similarity_key(template)] += pods
    families = (family for pods in similar.values() if len(pods) >= _FEWEST for family in _by_labels(pods))
    free = room.free_now(run.state)
    large = (pods for pods in families if len(pods) >= _FEWEST)
    for pods in sorted(large, key=lambda pods: (not run.any_to_place(pods), -len(pods))):
        template = pods[0].template
        placed = Counter(row for pod in pods if (row := run.state.where.get(pod.key)) is not None)
        suspect = _has_no_requests(template) or (_is_piled(placed, pods) and _misses_default_spreading(run, template))
        if not suspect or not (counts := _uneven(run, template, placed, free)):
            continue
        busiest, most = counts[0]
        name = pods[0].workload if template.owner else common_prefix(pod.key for pod in pods) + "*"
        subject, objects = f"{counted(len(pods), 'pod')} of {name}", [busiest, *(pod.key for pod in pods)]
        if _has_no_requests(template):
            message = (
                f"{subject} ask for no CPU or memory, and land unevenly: {_per_node(counts)}. "
                "The scheduler cannot see what they use, so a node looks nearly as empty with them as without."
            )
            if template.preferred:
                message += _ONLY_PREFERRED
            piled = run.any_to_place(pods) and most >= _FEWEST and not packs(run, "cpu", template)
            yield finding("no-requests-skew", "warning" if piled else "note", message, objects, _cure(pods))
        else:
            message = (
                f"{subject} land unevenly: {_per_node(counts)}. kube-scheduler spreads by default only the pods of a "
                "Service, ReplicaSet or StatefulSet."
            )
            yield finding("not-spread", "note", message, objects, _cure(pods))


def _has_no_requests(pod: Template) -> bool:
    return _UNSCORED.issuperset(pod.requests)


def _similarity_key(pod: Template) -> Hashable:
    images = tuple(container.image for container in pod.containers)
    rules = pod.node_selector, pod.node_affinity, pod.tolerations, pod.anti_affinity, pod.spread
    requests = _has_no_requests(pod) or frozenset(pod.requests.items())
    return pod.namespace, pod.owner, pod.scheduler, images, rules, requests


def _could_be_even(pod: Template) -> bool:
    """Whether the pod has no rule that attracts it to some nodes or already spreads it."""
    prefers = pod.node_affinity.preferred or (pod.preferred and any(term.weight > 0 for term in pod.preferred))
    bounded = pod.spread and any(constraint.hard and constraint.topology_key == HOSTNAME for constraint in pod.spread)
    return not (pod.is_tied_to_node or pod.affinity or pod.claims or prefers or bounded)


def _has_no_spreading(pod: Template) -> bool:
    """Whether the pod has neither constraints of its own nor an owner that gives it kube-scheduler's default ones."""
    return not pod.spread and (not pod.owner or pod.owner.kind == "Job")


def _misses_default_spreading(run: FinishedRun, pod: Template) -> bool:
    """Whether no Service selects the pod either, under a config that does not mean to pack it."""
    return not packs(run, "cpu", pod) and not run.state.cluster.default_selector(pod).requirements


def _is_piled(placed: Counter[int], pods: list[Pod]) -> bool:
    """Whether one node has several of the pods, and more than half."""
    most = max(placed.values(), default=0)
    return most >= _FEWEST and most > len(pods) / 2


def _by_labels(pods: list[Pod]) -> Iterable[list[Pod]]:
    """Group bare pods by their labels, ignoring any label that only one pod has."""
    first = pods[0].template
    if first.owner or all(pod.template is first for pod in pods):
        return [pods]
    uses, families = Counter(label for pod in pods for label in pod.template.labels.items()), defaultdict(list)
    for pod in pods:
        families[frozenset(label for label in pod.template.labels.items() if uses[label] > 1)].append(pod)
    return families.values()


def _uneven(run: FinishedRun, template: Template, placed: Counter[int], free: Columns) -> list[tuple[str, int]]:
    """The number of pods on each node that could take them, most first. Empty if they are roughly even."""
    state = run.state
    if placed.total() < _FEWEST or max(placed.values()) < 2:
        return []
    counts = np.zeros(len(state.nodes), int)
    counts[list(placed)] = list(placed.values())
    takers = room.allowed_now(template, state.nodes) & (room.copies(template, free, state.nodes) > 0)
    if not takers.any():
        return []
    rows = (takers | (counts > 0)).nonzero()[0]
    if counts.max() - counts[takers].min() < max(2, counts[rows].mean() / 3):
        return []
    return [(state.nodes.names[row], int(counts[row])) for row in rows[np.argsort(-counts[rows], kind="stable")]]


def _per_node(counts: list[tuple[str, int]]) -> str:
    shown = counts if len(counts) <= _SHOWN else counts[: _SHOWN - 1]
    spread = ", ".join(f"{count} on {node}" for node, count in shown)
    rest = [count for _, count in counts[len(shown) :]]
    return f"{spread}, and {sum(rest) or 'none'} on the other {counted(len(rest), 'node')}" if rest else spread


def _cure(pods: list[Pod]) -> Cure:
    template, shared = pods[0].template, shared_labels(pods)
    shared.pop("pod-template-hash", None)
    added = {} if shared else {_LABEL: common_prefix(pod.name for pod in pods)[:63].strip("-.") or "pods"}
    # A tainted node would otherwise count as an empty domain, and stop every other at one pod.
    even = SpreadConstraint(HOSTNAME, 1, True, Selector.of(shared or added), honour_taints=True)
    kept = tuple(constraint for constraint in template.spread if constraint.topology_key != HOSTNAME)
    cured = replace(template, labels={**template.labels, **added}, spread=(*kept, even))
    summary = "Add a topology spread constraint over nodes. It needs no requests, and no score can outweigh it."
    return cure_by_rewriting(summary, [Rewrite(pods, cured)], pods)
