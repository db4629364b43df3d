"""Kubernetes' InterPodAffinity plugin (`interpodaffinity/filtering.go` and `scoring.go`)."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial, reduce
from operator import and_
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Struct

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Check, Reads, Scope, Score
from scheduler.model.columns import At, Mask, Rows
from scheduler.model.index import HeldTerm
from scheduler.model.pods import Template
from scheduler.model.selectors import PodAffinityTerm
from scheduler.model.state import State
from scheduler.model.tally import Tally


class InterPodAffinityFilter(Struct, frozen=True):
    """Enforce the pod's required affinity and anti-affinity, and the required anti-affinity of existing pods."""

    reads: ClassVar[Reads] = Reads.TERMS
    unlabelled_too: bool = False
    """Kubernetes bug 141526: an incoming pod's namespace selector that needs no label matches every namespace."""
    listed_only: bool = False
    """Volcano looks for other pods' anti-affinity only on nodes that held some when the cycle began."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if pod.affinity:
            yield self._affinity(pod, state)
        for term in pod.anti_affinity:
            tally = _tally_of_picked(term, state, unlabelled_too=self.unlabelled_too)
            yield _anti_affinity_check("node(s) didn't match pod anti-affinity rules", tally)
        within = state.listed_anti_affinity if self.listed_only else None
        if within is not None and not np.count_nonzero(within):
            return
        for key, terms in _existing_anti_affinity_terms(pod, state).items():
            tally = Tally.shared(state, tuple(terms), partial(_holders, terms), state.nodes.domains(key), within)
            yield _anti_affinity_check("node(s) didn't satisfy existing pods anti-affinity rules", tally)

    def _affinity(self, pod: Template, state: State) -> Check:
        def wanted(other: Template) -> bool:
            return all(state.templates.covers(term, other, unlabelled_too=self.unlabelled_too) for term in pod.affinity)

        def matching() -> dict[Template, int]:
            picked = state.templates.picked_by(pod.affinity[0], unlabelled_too=self.unlabelled_too)
            return dict.fromkeys(filter(wanted, picked), 1)

        counted, wants_itself = (pod.affinity, self.unlabelled_too), wanted(pod)
        tallies = [
            Tally.shared(state, counted, matching, state.nodes.domains(own.topology_key)) for own in pod.affinity
        ]

        def admits(at: At) -> Mask:
            # A pod that matches its own affinity terms, when no other pod does, needs only the topology labels.
            first = wants_itself and all(tally.is_empty() for tally in tallies)
            return reduce(and_, [tally.domains.present[at] if first else tally.by_node(at) > 0 for tally in tallies])

        return Check("node(s) didn't match pod affinity rules", admits, Scope.CLUSTER)


def existing_anti_affinity(pod: Template, state: State) -> dict[str, Mapping[Template, int]]:
    """Return the templates whose required anti-affinity matches the pod, by topology key."""
    return {
        key: state.memo(("holders", *terms), partial(_holders, terms))
        for key, terms in _existing_anti_affinity_terms(pod, state).items()
    }


def _existing_anti_affinity_terms(pod: Template, state: State) -> dict[str, list[HeldTerm]]:
    terms: dict[str, list[HeldTerm]] = {}
    for held in state.templates.terms_picking(pod):
        if held.role == "anti_affinity":
            terms.setdefault(held.term.topology_key, []).append(held)
    return terms


def _holders(terms: Iterable[HeldTerm]) -> dict[Template, int]:
    return {holder: 1 for held in terms for holder in held.holders}


def _tally_of_picked(term: PodAffinityTerm, state: State, *, unlabelled_too: bool) -> Tally:
    def picked() -> dict[Template, int]:
        return dict.fromkeys(state.templates.picked_by(term, unlabelled_too=unlabelled_too), 1)

    return Tally.shared(state, (term, unlabelled_too), picked, state.nodes.domains(term.topology_key))


def _anti_affinity_check(reason: str, tally: Tally) -> Check:
    return Check(reason, lambda at: tally.by_node(at) <= 0.0, Scope.CLUSTER, resolvable=True)


class InterPodAffinityScorer(Struct, frozen=True):
    """Score topology domains by the preferred affinity and anti-affinity between the pod and the pods in them."""

    reads: ClassVar[Reads] = Reads.TERMS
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
        existing = [held for held in state.templates.terms_picking(pod) if self._weight(held)]
        if not pod.preferred and not existing:
            return 0.0
        within = state.listed_affinity if self.listed_only and not pod.preferred else None
        keys = dict.fromkeys(term.topology_key for term in (*pod.preferred, *(held.term for held in existing)))
        tallies = [self._tally(key, pod, existing, state, within) for key in keys]

        def of(rows: Rows) -> Any:
            raw = tallies[0].by_node(rows)
            for tally in tallies[1:]:
                raw = raw + tally.by_node(rows)
            least, most = raw[raw.argmin()], raw[raw.argmax()]
            if least == most:
                return np.zeros(len(rows))
            # Upstream divides before it multiplies, so 29 out of 100 scores 28.
            return np.floor(MAX_NODE_SCORE * ((raw - least) / (most - least)))

        return Score(of, Scope.CLUSTER)

    def _weight(self, held: HeldTerm) -> int:
        return held.term.weight if held.role == "preferred" else self.hard_weight if held.role == "affinity" else 0

    def _tally(self, key: str, pod: Template, existing: list[HeldTerm], state: State, within: Mask | None) -> Tally:
        own = tuple(term for term in pod.preferred if term.topology_key == key)
        others = tuple(held for held in existing if held.term.topology_key == key)

        def weights() -> Counter[Template]:
            found: Counter[Template] = Counter()
            for term in own:
                for other in state.templates.picked_by(term, unlabelled_too=self.unlabelled_too):
                    found[other] += term.weight
            for held in others:
                for holder, times in held.holders.items():
                    found[holder] += self._weight(held) * times
            return found

        counted = own, others, self.hard_weight, self.unlabelled_too
        return Tally.shared(state, counted, weights, state.nodes.domains(key), within)
