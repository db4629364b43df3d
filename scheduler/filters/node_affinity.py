from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.filters.base import Check, fixed, outright
from scheduler.model.columns import Mask, Nodes
from scheduler.model.pods import Template
from scheduler.model.selectors import NodeTerm
from scheduler.model.state import State


@dataclass(frozen=True)
class RequiredNodeAffinity:
    """Keep pods to the nodes that their selector and required node affinity pick."""

    added: tuple[NodeTerm, ...] | None = None
    """The profile's `addedAffinity`."""
    narrows: bool = True
    """Whether a pod pinned to node names is tried on those alone. Volcano ignores that hint."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        nodes = state.nodes
        names = _pinned_names(pod.node_affinity.required)
        if names is not None and not names:
            yield outright("pod affinity terms conflict", state)
        elif names and self.narrows:
            pinned = ~nodes.everywhere
            pinned[[nodes.row[name] for name in names if name in nodes.row]] = True
            yield fixed("node(s) didn't satisfy plugin(s) [NodeAffinity]", pinned, early=True)
        if self.added is not None:
            yield fixed("node(s) didn't match scheduler-enforced node affinity", nodes.matching_any(self.added))
        if pod.node_selector.requirements or pod.node_affinity.required is not None:
            yield fixed("node(s) didn't match Pod's node affinity/selector", selected_nodes(pod, nodes))


def selected_nodes(pod: Template, nodes: Nodes) -> Mask:
    return nodes.selected(pod.node_selector) & nodes.matching_any(pod.node_affinity.required)


def _pinned_names(terms: tuple[NodeTerm, ...] | None) -> set[str] | None:
    """The nodes that the terms name, if every term names some, as a DaemonSet's do."""
    if not terms:
        return None
    names: set[str] = set()
    for term in terms:
        lists = [set(each.values) for each in term.fields if each.operator == "In"]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names
