"""Kubernetes' DynamicResources plugin (`dynamicresources/dynamicresources.go`). Every refusal is unresolvable."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Struct

from scheduler.config.arguments import Arguments, DocRow, Field
from scheduler.config.controls import Slider
from scheduler.config.feature_gates import read_gates
from scheduler.config.resolved import Version
from scheduler.dra.claims import spec_refusal
from scheduler.dra.features import DRA, PRIORITIZED_LIST, Features
from scheduler.dra.ledger import DeviceLedger, HeldClaim
from scheduler.dra.offers import Refusal, preference
from scheduler.dra.pools import reached
from scheduler.framework.interface import Check, Reads, Scope, Score, normalize_score, prefilter_rejection
from scheduler.model.columns import At, Mask, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State

_MOST_CONSUMERS = 256


def features_of(kubernetes: Version, feature_gates: str) -> Features:
    """`feature_gates` is the value of the scheduler's flag."""
    return Features.of(kubernetes, read_gates(feature_gates))


@dataclass(frozen=True, eq=False)
class DraFeatures(Field):
    """The DRA features of the scheduler's release and flags."""

    of: Callable[[Version, str], Features] = features_of

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Features:
        return self.of(arguments.release.version, arguments.reader.flags.get("feature-gates", ""))

    def documented(self) -> Iterator[DocRow]:
        return iter(())


class DynamicResources(Struct, frozen=True):
    """Reject nodes on which the pod's claims cannot be allocated, or that cannot reach those already allocated."""

    reads: ClassVar[Reads] = Reads.BASE
    features: Features
    by_cycle: bool = False
    """Volcano's way: an allocation is written only after the cycle, and an error refuses only its own node."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not (pod.resource_claims or state.cluster.dra.classes) or not (ledger := _ledger(self.features, state)):
            return
        ledger.schedulers.add(pod.scheduler)
        if not (pod.resource_claims or ledger.extended(pod, self.features)) or ledger.is_unknown(pod, self.features):
            return
        needed = ledger.claims_of(pod)
        refusals = (spec_refusal(claim.spec, state.cluster, self.features) for claim in ledger.unallocated(pod))
        if reason := needed.refusal or next(filter(None, refusals), ""):
            yield prefilter_rejection(reason, state)
            return
        named = [claim.key for claim in needed.claims if claim.key]
        for key in named:
            if self.by_cycle:
                reason = f"resource claim {key} is in the process of being allocated"
                yield _claim_check(reason, [key], state, lambda held: held.cycle != ledger.cycle)
        if named:
            yield _claim_check("resourceclaim in use", named, state, _has_room)
        yield from self._allocation_checks(pod, ledger, state)
        if named:
            yield _claim_check("resourceclaim not available on the node", named, state, lambda held: _at(held, state))

    def _allocation_checks(self, pod: Template, ledger: DeviceLedger, state: State) -> Iterator[Check]:
        def without(refusal: Refusal) -> Callable[[At], Mask]:
            def admits(at: At) -> Any:
                offers = ledger.offers(pod, self.features)
                return offers.refusal[at] != refusal.value if offers else ~state.nodes.everywhere[at]

            return admits

        offers = ledger.offers(pod, self.features)
        yield Check("cannot allocate all claims", without(Refusal.NO_DEVICES), Scope.CLUSTER)
        yield Check("invalid resource pools were encountered", without(Refusal.INVALID_POOLS), Scope.CLUSTER)
        error = (offers and offers.error) or "allocating its claims fails with an error"
        reason = error if self.by_cycle else f'running "DynamicResources" filter plugin: {error}'
        yield Check(reason, without(Refusal.ERROR), Scope.CLUSTER, aborts=not self.by_cycle)


class DynamicResourcesScorer(Struct, frozen=True):
    """Prefer the nodes that have the devices which come earlier in the claims' `firstAvailable`."""

    reads: ClassVar[Reads] = Reads.BASE
    weight: Annotated[int, Slider("Preferred devices", 0, 100)]
    features: Features

    def score(self, pod: Template, state: State) -> Score | float:
        if not pod.resource_claims or PRIORITIZED_LIST not in self.features:
            return 0.0
        ledger = _ledger(self.features, state)
        if not ledger or ledger.is_unknown(pod, self.features):
            return 0.0
        claims = ledger.claims_of(pod).claims
        if not any(request.is_subrequest for claim in claims for request in claim.spec.alternatives):
            return 0.0

        def of(at: At) -> Vector:
            offers = ledger.offers(pod, self.features)
            allocated = [claim for claim in claims if claim.key in ledger.named]
            if not offers or len(allocated) == len(claims):
                return np.zeros(len(at))
            allocations = [ledger.named[claim.key].allocation for claim in allocated]
            return normalize_score(offers.score[at] + preference([claim.spec for claim in allocated], allocations))

        return Score(of, Scope.CLUSTER)


def _ledger(features: Features, state: State) -> DeviceLedger | None:
    if DRA not in features:
        return None
    ledger = state.ledger(DeviceLedger)
    ledger.features = features
    return ledger.catch_up()


def _claim_check(reason: str, keys: list[str], state: State, allows: Callable[[HeldClaim], Mask | bool]) -> Check:
    """A check of those among these claims that are allocated at the time."""

    def admits(at: At) -> Any:
        named, mask = state.ledger(DeviceLedger).catch_up().named, state.nodes.everywhere
        for key in keys:
            if key in named:
                mask = mask & allows(named[key])
        return mask[at]

    return Check(reason, admits, Scope.CLUSTER)


def _has_room(held: HeldClaim) -> bool:
    """The API server refuses to reserve a claim for more consumers, so the pod is never bound."""
    return len(held.pods) + held.other_consumers < _MOST_CONSUMERS


def _at(held: HeldClaim, state: State) -> Mask:
    mask = state.nodes.everywhere
    for reach in held.allocation.reaches:
        mask = mask & reached(reach, state.nodes)
    return mask
