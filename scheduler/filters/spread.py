"""Topology spread: the hard constraints, and the counting that the soft ones share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from scheduler.filters.base import Check, Reach, fixed
from scheduler.filters.node_affinity import selected_nodes
from scheduler.filters.taints import tolerated_nodes
from scheduler.model.cluster import Cluster
from scheduler.model.columns import At, Mask, Nodes
from scheduler.model.pods import Template
from scheduler.model.selectors import Selector, Spread
from scheduler.model.state import State
from scheduler.model.tally import Tally

_REASON = "node(s) didn't match pod topology spread constraints"


@dataclass(frozen=True)
class HardSpread:
    """Keep pods out of domains that they would put too far ahead of the emptiest."""

    defaults: tuple[Spread, ...] = ()
    """The profile's `defaultConstraints`."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        hard = [each for each in constraints_of(pod, self.defaults, state.cluster) if each.hard]
        for constraint in hard:
            yield fixed(f"{_REASON} (missing required label)", state.nodes.domains(constraint.topology_key).present)
            within = with_all_keys(hard, state.nodes) & included_nodes(constraint, pod, state.nodes)
            yield _skew(constraint, pod, state, within)


def _skew(constraint: Spread, pod: Template, state: State, within: Mask) -> Check:
    domains = state.nodes.domains(constraint.topology_key)
    tally = Tally(state, peers(constraint.selector, pod, state), domains, within)
    counted = np.bincount(domains.codes[within]).nonzero()[0]
    slack = constraint.max_skew - bool(constraint.selector and constraint.selector.matches(pod.labels))

    def admits(at: At) -> Mask:
        counts = tally.counts()
        fewest = counts[counted].min() if len(counted) >= max(constraint.min_domains, 1) else 0
        admitted: Mask = (counts <= fewest + slack).take(domains.codes[at])
        return admitted

    return Check(_REASON, admits, Reach.CLUSTER, resolvable=True)


def constraints_of(pod: Template, defaults: Sequence[Spread], cluster: Cluster) -> Sequence[Spread]:
    """The pod's own constraints or, if it has none, the defaults over the pods of its Services and owner."""
    if pod.spread or not defaults:
        return pod.spread
    selector = default_selector(pod, cluster)
    return [replace(each, selector=selector) for each in defaults] if selector.requirements else []


def default_selector(pod: Template, cluster: Cluster) -> Selector:
    selector = Selector()
    for key, value in pod.labels.items() if cluster.services else ():
        for service in cluster.services.get((pod.namespace, key, value), ()):
            if service.matches(pod.labels):
                selector &= service
    if pod.owner:
        selector &= cluster.controllers.get((pod.owner.kind, pod.namespace, pod.owner.name), Selector())
    return selector


def peers(selector: Selector | None, pod: Template, state: State) -> dict[Template, int]:
    """The templates that count toward the pod's spread. An empty selector counts none."""
    if selector is None or not selector.requirements:
        return {}
    matching = state.templates.selected(selector)
    return {each: 1 for each in matching if each.namespace == pod.namespace and not each.terminating}


def with_all_keys(constraints: Sequence[Spread], nodes: Nodes) -> Mask:
    mask: Mask = np.logical_and.reduce([nodes.domains(each.topology_key).present for each in constraints])
    return mask


def included_nodes(constraint: Spread, pod: Template, nodes: Nodes) -> Mask:
    mask = selected_nodes(pod, nodes) if constraint.honour_affinity else nodes.everywhere
    return mask & tolerated_nodes(pod, nodes) if constraint.honour_taints else mask
