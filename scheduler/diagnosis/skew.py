"""Pods that nothing spreads, and that land unevenly."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from scheduler.diagnosis import room
from scheduler.diagnosis.cures import Rewrite, by_rewriting, shared_labels
from scheduler.diagnosis.packing import packs
from scheduler.diagnosis.survey import Survey, finding, stem
from scheduler.filters.spread import default_selector
from scheduler.model.columns import Columns
from scheduler.model.nodes import HOSTNAME
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Cure, Finding
from scheduler.model.selectors import Selector, Spread
from scheduler.model.words import counted

_FEWEST = 3
_SHOWN = 6
_LABEL = "spread-group"


def uneven_pods(survey: Survey) -> Iterator[Finding]:
    kin: dict[Hashable, list[Pod]] = defaultdict(list)
    for template, pods in survey.served.items():
        if (_is_unsized(template) or survey.is_new(pods)) and _could_be_even(template):
            kin[_kind(template)] += pods
    families = (each for pods in kin.values() if len(pods) >= _FEWEST for each in _by_labels(pods))
    free = room.free_now(survey.state)
    large = (pods for pods in families if len(pods) >= _FEWEST)
    for pods in sorted(large, key=lambda pods: (not survey.is_new(pods), -len(pods))):
        suspect = _is_unsized(pods[0].template) or _lacks_spreading(survey, pods[0].template)
        if not suspect or not (counts := _uneven(survey, pods, free)):
            continue
        if _is_unsized(pods[0].template):
            yield _unsized(survey, pods, counts)
        elif counts[0][1] >= _FEWEST and counts[0][1] > len(pods) / 2:
            yield _unspread(pods, counts)


def _is_unsized(pod: Template) -> bool:
    return pod.requests.keys() <= {"ephemeral-storage"}


def _lacks_spreading(survey: Survey, template: Template) -> bool:
    """Pods that kube-scheduler would spread by default, if they had a Service or another kind of owner."""
    return (
        survey.config.id.name == "kube-scheduler"
        and (not template.owner or template.owner.kind == "Job")
        and not template.spread
        and not packs(survey.config, "cpu", template)
        and not default_selector(template, survey.state.cluster).requirements
    )


def _could_be_even(pod: Template) -> bool:
    """No rule of its own draws it anywhere, or keeps it even already."""
    drawn = pod.affinity or pod.claims or pod.node_affinity.preferred or any(each.weight > 0 for each in pod.preferred)
    bounded = any(each.hard and each.topology_key == HOSTNAME for each in pod.spread)
    return not room.is_tied_to_node(pod) and not drawn and not bounded


def _by_labels(pods: list[Pod]) -> Iterable[list[Pod]]:
    """Bare pods have no owner to tie them. Their labels do, but for any that only one pod has."""
    if pods[0].template.owner:
        return [pods]
    uses, families = Counter(label for pod in pods for label in pod.template.labels.items()), defaultdict(list)
    for pod in pods:
        families[frozenset(label for label in pod.template.labels.items() if uses[label] > 1)].append(pod)
    return families.values()


def _kind(pod: Template) -> Hashable:
    images = tuple(each.image for each in pod.containers)
    rules = (pod.node_selector, pod.node_affinity, pod.tolerations, pod.anti_affinity, pod.spread)
    return pod.namespace, pod.owner, pod.scheduler, images, rules, _is_unsized(pod) or frozenset(pod.requests.items())


def _uneven(survey: Survey, pods: list[Pod], free: Columns) -> list[tuple[str, int]]:
    """The pods on each node that could take them, most first, if they are far from even."""
    state, template = survey.state, pods[0].template
    homes = Counter(state.where[pod.key] for pod in pods if pod.key in state.where)
    if homes.total() < _FEWEST or max(homes.values()) < 2:
        return []
    counts = np.zeros(len(state.nodes), int)
    counts[list(homes)] = list(homes.values())
    takers = room.allowed_now(template, state.nodes) & (room.copies(template, free, state.nodes) > 0)
    if not takers.any():
        return []
    rows = (takers | (counts > 0)).nonzero()[0]
    if counts.max() - counts[takers].min() < max(2, counts[rows].mean() / 3):
        return []
    return [(state.nodes.names[row], int(counts[row])) for row in rows[np.argsort(-counts[rows], kind="stable")]]


def _described(pods: list[Pod]) -> str:
    name = pods[0].workload if pods[0].template.owner else stem(pod.key for pod in pods) + "*"
    return f"{counted(len(pods), 'pod')} of {name}"


def _landing(counts: list[tuple[str, int]]) -> str:
    shown = counts if len(counts) <= _SHOWN else counts[: _SHOWN - 1]
    spread = ", ".join(f"{count} on {node}" for node, count in shown)
    rest = [count for _, count in counts[len(shown) :]]
    return f"{spread}, and {sum(rest) or 'none'} on the other {counted(len(rest), 'node')}" if rest else spread


def _unsized(survey: Survey, pods: list[Pod], counts: list[tuple[str, int]]) -> Finding:
    template = pods[0].template
    message = (
        f"{_described(pods)} ask for no CPU or memory, and land unevenly: {_landing(counts)}. "
        "The scheduler cannot see what they use, so a node looks nearly as empty with them as without."
    )
    if template.preferred:
        message += " Their preferred anti-affinity does not even them out: it is at most one score among others."
    piled = survey.is_new(pods) and counts[0][1] >= _FEWEST and not packs(survey.config, "cpu", template)
    objects = [counts[0][0], *(pod.key for pod in pods)]
    return finding("no-requests-skew", "warning" if piled else "note", message, objects, _cure(pods))


def _unspread(pods: list[Pod], counts: list[tuple[str, int]]) -> Finding:
    message = (
        f"{_described(pods)} land unevenly: {_landing(counts)}. kube-scheduler spreads by default only the pods of a "
        "Service, ReplicaSet or StatefulSet."
    )
    return finding("not-spread", "note", message, [counts[0][0], *(pod.key for pod in pods)], _cure(pods))


def _cure(pods: list[Pod]) -> Cure:
    template, shared = pods[0].template, shared_labels(pods)
    shared.pop("pod-template-hash", None)
    added = {} if shared else {_LABEL: stem(pod.name for pod in pods)[:63].strip("-.") or "pods"}
    # A tainted node would otherwise count as an empty domain, and stop every other at one pod.
    even = Spread(HOSTNAME, 1, True, Selector.of(shared or added), honour_taints=True)
    kept = tuple(each for each in template.spread if each.topology_key != HOSTNAME)
    cured = replace(template, labels={**template.labels, **added}, spread=(*kept, even))
    summary = "Add a topology spread constraint over nodes. It needs no requests, and no score can outweigh it."
    return by_rewriting(summary, [Rewrite(pods, cured)], pods)
