"""Kubernetes' NodeAffinity plugin (`nodeaffinity/node_affinity.go`)."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Struct

from scheduler.config.controls import Slider
from scheduler.framework.interface import Check, Reads, Scope, Score, fixed_check, normalize_score, prefilter_rejection
from scheduler.model.columns import Mask, Nodes
from scheduler.model.pods import Template
from scheduler.model.selectors import NodeSelectorTerm
from scheduler.model.state import State


class NodeAffinityFilter(Struct, frozen=True):
    """Reject nodes that do not match the pod's node selector and required node affinity."""

    reads: ClassVar[Reads] = Reads.TERMS
    added: tuple[NodeSelectorTerm, ...] | None = None
    """The profile's `addedAffinity`."""
    narrows: bool = True
    """Whether PreFilter limits a pod that names its nodes to those nodes. Volcano ignores that result."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        nodes = state.nodes
        names = _pinned_names(pod.node_affinity.required)
        if names is not None and not names:
            yield prefilter_rejection("pod affinity terms conflict", state)
        elif names and self.narrows:
            pinned = nodes.node_domains.having(names)
            yield fixed_check("node(s) didn't satisfy plugin(s) [NodeAffinity]", pinned, early=True)
        if self.added is not None:
            yield fixed_check("node(s) didn't match scheduler-enforced node affinity", nodes.matching_any(self.added))
        if pod.node_selector.requirements or pod.node_affinity.required is not None:
            yield fixed_check("node(s) didn't match Pod's node affinity/selector", selected_nodes(pod, nodes))


def selected_nodes(pod: Template, nodes: Nodes) -> Mask:
    return nodes.both(nodes.selected(pod.node_selector), nodes.matching_any(pod.node_affinity.required))


def _pinned_names(terms: tuple[NodeSelectorTerm, ...] | None) -> set[str] | None:
    """The nodes that the terms name, if every term names some, as a DaemonSet's do."""
    if not terms:
        return None
    names: set[str] = set()
    for term in terms:
        lists = [set(field.values) for field in term.fields if field.operator == "In"]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names


class NodeAffinityScorer(Struct, frozen=True):
    """Prefer the nodes that match most, by weight, of the pod's preferred node affinity."""

    reads: ClassVar[Reads] = Reads.TERMS
    weight: Annotated[int, Slider("Node affinity", 0, 100)]
    added: tuple[tuple[int, NodeSelectorTerm], ...] = ()
    """The profile's `addedAffinity`."""
    normalised: bool = True
    """Volcano before 1.15.1 uses the raw sum."""

    def score(self, pod: Template, state: State) -> Score | float:
        nodes, terms = state.nodes, self.added + pod.node_affinity.preferred
        if not terms:
            return 0.0
        raw = nodes.memo(
            terms, lambda: np.sum([nodes.matching(term) * float(weight) for weight, term in terms], axis=0)
        )
        if not self.normalised:
            return Score(raw.__getitem__, Scope.FIXED)
        return Score(lambda rows: normalize_score(raw[rows]), Scope.CLUSTER)
