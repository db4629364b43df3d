"""Kubernetes' InterPodAffinity plugin (`interpodaffinity/filtering.go` and `scoring.go`)."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Check, Scope, Score
from scheduler.model.columns import At, Mask, Rows
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.model.tally import Tally


@dataclass(frozen=True)
class InterPodAffinityFilter:
    """Enforce the pod's required affinity and anti-affinity, and the required anti-affinity of existing pods."""

    unlabelled_too: bool = False
    """Kubernetes bug 141526: an incoming pod's namespace selector that needs no label matches every namespace."""
    listed_only: bool = False
    """Volcano looks for other pods' anti-affinity only on nodes that held some when the cycle began."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if pod.affinity:
            yield self._affinity(pod, state)
        for term in pod.anti_affinity:
            matching = dict.fromkeys(state.templates.picked_by(term, unlabelled_too=self.unlabelled_too), 1)
            tally = Tally(state, matching, state.nodes.domains(term.topology_key))
            yield _anti_affinity_check("node(s) didn't match pod anti-affinity rules", tally)
        within = state.listed_anti_affinity if self.listed_only else None
        for key, holders in existing_anti_affinity(pod, state).items():
            tally = Tally(state, holders, state.nodes.domains(key), within)
            yield _anti_affinity_check("node(s) didn't satisfy existing pods anti-affinity rules", tally)

    def _affinity(self, pod: Template, state: State) -> Check:
        def wanted(other: Template) -> bool:
            return all(state.templates.covers(term, other, unlabelled_too=self.unlabelled_too) for term in pod.affinity)

        matching = dict.fromkeys(filter(wanted, state.templates.selected(pod.affinity[0].selector)), 1)
        domains = [state.nodes.domains(term.topology_key) for term in pod.affinity]
        tallies = [Tally(state, matching, domain) for domain in domains]

        def admits(at: At) -> Mask:
            # A pod that matches its own affinity terms, when no other pod does, needs only the topology labels.
            first = pod in matching and not any(tally.counts().any() for tally in tallies)
            mask: Mask = state.nodes.everywhere[at]
            for topology, tally in zip(domains, tallies, strict=True):
                mask = mask & (topology.present[at] if first else (tally.counts() > 0).take(topology.codes[at]))
            return mask

        return Check("node(s) didn't match pod affinity rules", admits, Scope.CLUSTER)


def existing_anti_affinity(pod: Template, state: State) -> dict[str, dict[Template, int]]:
    """Return the templates whose required anti-affinity matches the pod, by topology key."""
    holders: dict[str, dict[Template, int]] = defaultdict(dict)
    for holder, role, term in state.templates.terms_picking(pod):
        if role == "anti_affinity":
            holders[term.topology_key][holder] = 1
    return holders


def _anti_affinity_check(reason: str, tally: Tally) -> Check:
    return Check(reason, lambda at: (tally.counts() <= 0).take(tally.codes[at]), Scope.CLUSTER, resolvable=True)


@dataclass(frozen=True)
class InterPodAffinityScorer:
    """Score topology domains by the preferred affinity and anti-affinity between the pod and the pods in them."""

    weight: Annotated[int, Slider("Pod affinity", 0, 100)]
    hard_weight: Annotated[int, Slider("Pull of placed pods' required affinity", 0, 100)] = 1
    ignores_existing_terms: bool = False
    """`ignorePreferredTermsOfExistingPods`."""
    unlabelled_too: bool = False
    """See `InterPodAffinityFilter`."""
    listed_only: bool = False
    """Volcano scores a pod with no preferred terms only against nodes that began the cycle with affinity terms."""

    def score(self, pod: Template, state: State) -> Score | float:
        if self.ignores_existing_terms and not pod.preferred:
            return 0.0
        by_key: dict[str, Counter[Template]] = defaultdict(Counter)
        for term in pod.preferred:
            for other in state.templates.picked_by(term, unlabelled_too=self.unlabelled_too):
                by_key[term.topology_key][other] += term.weight
        for holder, role, term in state.templates.terms_picking(pod):
            if weight := {"preferred": term.weight, "affinity": self.hard_weight}.get(role):
                by_key[term.topology_key][holder] += weight
        if not by_key:
            return 0.0
        within = state.listed_affinity if self.listed_only and not pod.preferred else None
        tallies = [Tally(state, weights, state.nodes.domains(key), within) for key, weights in by_key.items()]

        def of(rows: Rows) -> Any:
            raw: Any = sum(tally.counts().take(tally.codes.take(rows)) for tally in tallies)
            above = raw - raw.min()
            # Upstream divides before it multiplies, so 29 out of 100 scores 28.
            return np.floor(MAX_NODE_SCORE * (above / (above.max() or 1.0)))

        return Score(of, Scope.CLUSTER)
