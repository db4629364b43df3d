"""Kubernetes' PodTopologySpread plugin (`podtopologyspread/filtering.go`, `scoring.go` and `common.go`)."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Check, Reads, Scope, Score, fixed_check
from scheduler.model.cluster import Cluster
from scheduler.model.columns import ALL, At, Domains, Mask, Nodes, Rows, Vector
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
# With so few domains, the same ones are allowed again and again.
_FEW_DOMAINS = 8


class PodTopologySpreadFilter(Struct, frozen=True):
    """Enforce DoNotSchedule constraints: reject domains in which the pod would exceed `maxSkew`."""

    reads: ClassVar[Reads] = Reads.TERMS

    defaults: tuple[SpreadConstraint, ...] = ()
    """The profile's `defaultConstraints`."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not pod.spread and not self.defaults:
            return
        nodes = state.nodes
        hard = [constraint for constraint in constraints_of(pod, self.defaults, state.cluster) if constraint.hard]
        for constraint in hard:
            if not (domains := nodes.domains(constraint.topology_key)).complete:
                yield fixed_check(f"{_REASON} (missing required label)", domains.present)
            within = nodes.both(with_all_keys(hard, nodes), included_nodes(constraint, pod, nodes))
            yield _skew_check(constraint, pod, state, within)


def _skew_check(constraint: SpreadConstraint, pod: Template, state: State, within: Mask) -> Check:
    nodes, domains = state.nodes, state.nodes.domains(constraint.topology_key)
    tally = spread_tally(constraint.selector, pod, state, domains, within)
    counted: At = slice(-1) if within is nodes.everywhere else np.bincount(domains.codes[within]).nonzero()[0]
    has_enough = len(tally.counts()[counted]) >= max(constraint.min_domains, 1)
    slack = constraint.max_skew - bool(constraint.selector and constraint.selector.matches(pod.labels))

    def admits(at: At) -> Mask:
        counts = tally.counts()
        eligible = counts[counted]
        allowed: Mask = counts <= (eligible[eligible.argmin()] if has_enough else 0) + slack
        if domains.are_nodes:
            return allowed[:-1][at]
        if at is ALL and len(allowed) <= _FEW_DOMAINS:
            return nodes.memo((domains, allowed.tobytes()), lambda: allowed.take(domains.codes))
        return allowed.take(domains.codes[at])

    return Check(_REASON, admits, Scope.CLUSTER, resolvable=True)


def constraints_of(pod: Template, defaults: Sequence[SpreadConstraint], cluster: Cluster) -> Sequence[SpreadConstraint]:
    """The pod's own constraints or, if it has none, the defaults over the pods of its Services and owner."""
    if pod.spread or not defaults:
        return pod.spread
    selector = cluster.default_selector(pod)
    return [replace(default, selector=selector) for default in defaults] if selector.requirements else []


def spread_tally(
    selector: Selector | None, pod: Template, state: State, domains: Domains, within: Mask | None = None
) -> Tally:
    """Counts the pods that count toward the pod's spread. An empty selector counts none."""

    def counted() -> dict[Template, int]:
        matching = state.templates.selected(selector, [pod.namespace]) if selector and selector.requirements else ()
        return {template: 1 for template in matching if not template.terminating}

    # The constraints on hosts and on zones usually have the same selector.
    key = "spread", selector, pod.namespace
    return Tally.shared(state, key, partial(state.memo, key, counted), domains, within)


def with_all_keys(constraints: Sequence[SpreadConstraint], nodes: Nodes) -> Mask:
    mask = nodes.everywhere
    for constraint in constraints:
        if not (domains := nodes.domains(constraint.topology_key)).complete:
            mask = nodes.both(mask, domains.present)
    return mask


def included_nodes(constraint: SpreadConstraint, pod: Template, nodes: Nodes) -> Mask:
    mask = selected_nodes(pod, nodes) if constraint.honour_affinity else nodes.everywhere
    return nodes.both(mask, tolerated_nodes(pod, nodes)) if constraint.honour_taints else mask


class PodTopologySpreadScorer(Struct, frozen=True):
    """Score ScheduleAnyway constraints: prefer the domains with the fewest matching pods."""

    reads: ClassVar[Reads] = Reads.TERMS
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
        terms = [(constraint, self._tally(constraint, pod, state, scored)) for constraint in soft]
        labelled = [state.nodes.domains(constraint.topology_key) for constraint in soft]
        all_labelled = all(domains.complete for domains in labelled)

        def of_scored(rows: Rows) -> Vector:
            if all_labelled and all(tally.is_empty() for _, tally in terms):
                return np.full(len(rows), MAX_NODE_SCORE)
            raw: Any = None
            for (constraint, tally), domains in zip(terms, labelled, strict=True):
                term = _term(constraint, tally, rows)
                if not domains.complete:
                    term *= domains.present.take(rows)
                raw = term if raw is None else raw + term
            raw = np.floor(raw + 0.5)
            if not (most := raw[raw.argmax()]):
                return np.full(len(rows), MAX_NODE_SCORE)
            scores: Vector = np.floor(MAX_NODE_SCORE * (most + raw[raw.argmin()] - raw) / most)
            return scores

        def of(candidates: Rows) -> Vector:
            scores, kept = np.zeros(len(candidates)), scored.take(candidates)
            if len(rows := candidates[kept]):
                scores[kept] = of_scored(rows)
            return scores

        return Score(of_scored if scored is state.nodes.everywhere else of, Scope.CLUSTER)

    def _tally(self, constraint: SpreadConstraint, pod: Template, state: State, scored: Mask) -> Tally:
        nodes = state.nodes
        if constraint.topology_key == HOSTNAME:
            return spread_tally(constraint.selector if self.counts_hosts else None, pod, state, nodes.node_domains)
        within = nodes.both(scored, included_nodes(constraint, pod, nodes))
        return spread_tally(constraint.selector, pod, state, nodes.domains(constraint.topology_key), within)


def _term(constraint: SpreadConstraint, tally: Tally, rows: Rows) -> Vector:
    """Upstream's `scoreForCount`, whose weight grows with the number of the candidates' domains."""
    offset = float(constraint.max_skew - 1)
    if tally.domains.are_nodes:
        return tally.counts().take(rows) * math.log(len(rows) + 2) + offset
    codes = tally.codes.take(rows)
    weight = math.log(np.count_nonzero(np.bincount(codes)) + 2)
    return (tally.counts() * weight + offset).take(codes)
