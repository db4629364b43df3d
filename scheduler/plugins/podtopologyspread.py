"""Kubernetes' PodTopologySpread plugin (`podtopologyspread/filtering.go`, `scoring.go` and `common.go`)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec.structs import replace

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Check, Scope, Score, fixed_check
from scheduler.model.cluster import Cluster
from scheduler.model.columns import At, Mask, Nodes, Rows, Vector
from scheduler.model.nodes import HOSTNAME, ZONE
from scheduler.model.pods import Template
from scheduler.model.selectors import Selector, SpreadConstraint
from scheduler.model.state import State
from scheduler.model.tally import Tally
from scheduler.plugins.nodeaffinity import selected_nodes
from scheduler.plugins.tainttoleration import tolerated_nodes

_SYSTEM_DEFAULTS = (
    SpreadConstraint(HOSTNAME, 3, hard=False, selector=None),
    SpreadConstraint(ZONE, 5, hard=False, selector=None),
)
_REASON = "node(s) didn't match pod topology spread constraints"


@dataclass(frozen=True)
class PodTopologySpreadFilter:
    """Enforce DoNotSchedule constraints: reject domains in which the pod would exceed `maxSkew`."""

    defaults: tuple[SpreadConstraint, ...] = ()
    """The profile's `defaultConstraints`."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        hard = [constraint for constraint in constraints_of(pod, self.defaults, state.cluster) if constraint.hard]
        for constraint in hard:
            labelled = state.nodes.domains(constraint.topology_key).present
            yield fixed_check(f"{_REASON} (missing required label)", labelled)
            within = with_all_keys(hard, state.nodes) & included_nodes(constraint, pod, state.nodes)
            yield _skew_check(constraint, pod, state, within)


def _skew_check(constraint: SpreadConstraint, pod: Template, state: State, within: Mask) -> Check:
    domains = state.nodes.domains(constraint.topology_key)
    tally = Tally(state, counted_templates(constraint.selector, pod, state), domains, within)
    counted = np.bincount(domains.codes[within]).nonzero()[0]
    slack = constraint.max_skew - bool(constraint.selector and constraint.selector.matches(pod.labels))

    def admits(at: At) -> Mask:
        counts = tally.counts()
        fewest = counts[counted].min() if len(counted) >= max(constraint.min_domains, 1) else 0
        admitted: Mask = (counts <= fewest + slack).take(domains.codes[at])
        return admitted

    return Check(_REASON, admits, Scope.CLUSTER, resolvable=True)


def constraints_of(pod: Template, defaults: Sequence[SpreadConstraint], cluster: Cluster) -> Sequence[SpreadConstraint]:
    """The pod's own constraints or, if it has none, the defaults over the pods of its Services and owner."""
    if pod.spread or not defaults:
        return pod.spread
    selector = default_selector(pod, cluster)
    return [replace(default, selector=selector) for default in defaults] if selector.requirements else []


def default_selector(pod: Template, cluster: Cluster) -> Selector:
    selector = Selector()
    for key, value in pod.labels.items() if cluster.services else ():
        for service in cluster.services.get((pod.namespace, key, value), ()):
            if service.matches(pod.labels):
                selector &= service
    if pod.owner:
        selector &= cluster.controllers.get((pod.owner.kind, pod.namespace, pod.owner.name), Selector())
    return selector


def counted_templates(selector: Selector | None, pod: Template, state: State) -> dict[Template, int]:
    """The templates that count toward the pod's spread. An empty selector counts none."""
    if selector is None or not selector.requirements:
        return {}
    matching = state.templates.selected(selector)
    return {template: 1 for template in matching if template.namespace == pod.namespace and not template.terminating}


def with_all_keys(constraints: Sequence[SpreadConstraint], nodes: Nodes) -> Mask:
    mask: Mask = np.logical_and.reduce([nodes.domains(constraint.topology_key).present for constraint in constraints])
    return mask


def included_nodes(constraint: SpreadConstraint, pod: Template, nodes: Nodes) -> Mask:
    mask = selected_nodes(pod, nodes) if constraint.honour_affinity else nodes.everywhere
    return mask & tolerated_nodes(pod, nodes) if constraint.honour_taints else mask


@dataclass(frozen=True)
class PodTopologySpreadScorer:
    """Score ScheduleAnyway constraints: prefer the domains with the fewest matching pods."""

    weight: Annotated[int, Slider("Topology spread", 0, 100)]
    defaults: tuple[SpreadConstraint, ...] | None = None
    """The profile's `defaultConstraints`, or None for the system's."""
    counts_hosts: bool = True
    """Some versions of Volcano find no pods when they count by hostname."""

    def score(self, pod: Template, state: State) -> Score | float:
        defaults = _SYSTEM_DEFAULTS if self.defaults is None else self.defaults
        soft = [constraint for constraint in constraints_of(pod, defaults, state.cluster) if not constraint.hard]
        if not soft:
            return 0.0
        # Under the system's defaults, a node that lacks one key is scored on the other. Otherwise it scores 0.
        lenient = self.defaults is None and not pod.spread
        scored = state.nodes.everywhere if lenient else with_all_keys(soft, state.nodes)
        tallies = [self._tally(constraint, pod, state, scored) for constraint in soft]
        labelled = [state.nodes.domains(constraint.topology_key).present for constraint in soft]
        terms = list(zip(soft, tallies, labelled, strict=True))

        def of(candidates: Rows) -> Vector:
            scores, kept = np.zeros(len(candidates)), scored.take(candidates)
            rows = candidates[kept]
            if len(rows):
                raw: Any = 0.0
                for constraint, tally, present in terms:
                    codes = tally.codes.take(rows)
                    domains = len(rows) if constraint.topology_key == HOSTNAME else np.count_nonzero(np.bincount(codes))
                    term = tally.counts().take(codes) * math.log(domains + 2) + (constraint.max_skew - 1)
                    raw = raw + term * present.take(rows)
                raw = np.floor(raw + 0.5)
                most = raw.max()
                scores[kept] = np.floor(MAX_NODE_SCORE * (most + raw.min() - raw) / most) if most else MAX_NODE_SCORE
            return scores

        return Score(of, Scope.CLUSTER)

    def _tally(self, constraint: SpreadConstraint, pod: Template, state: State, scored: Mask) -> Tally:
        counted = counted_templates(constraint.selector, pod, state)
        if constraint.topology_key == HOSTNAME:
            return Tally(state, counted if self.counts_hosts else {}, state.nodes.node_domains)
        within = scored & included_nodes(constraint, pod, state.nodes)
        return Tally(state, counted, state.nodes.domains(constraint.topology_key), within)
