"""Kubernetes' VolumeBinding plugin (`volumebinding/volume_binding.go`). What a snapshot lacks is assumed to be fine."""

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from operator import or_
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Struct

from scheduler.config.controls import Slider
from scheduler.framework.interface import Check, Reads, Scope, Score, prefilter_rejection
from scheduler.model.claims import Binding, PodClaim, StandIn, claims_of, unusable_claim
from scheduler.model.cluster import Unmodelled
from scheduler.model.columns import ALL, At, Mask, Nodes, Rows, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.model.static_volumes import NONE
from scheduler.model.storage import StorageClass
from scheduler.model.volume_bindings import VolumeBindings, in_binding_order, uses_claims
from scheduler.model.volume_topology import local_rows, nodes_reaching
from scheduler.plugins.noderesources import Shape, score_curve

UNBOUND_IMMEDIATE = "pod has unbound immediate PersistentVolumeClaims"
NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
NO_SPACE = "node(s) did not have enough free storage"
AFTER_CHOICE = (
    "Before 1.12, Volcano checks a pod's volumes only on the node that it has chosen, and leaves the pod pending if "
    "they do not fit there. This run filters nodes by volumes first."
)
MOST_ROOM_FIRST: Shape = ((0, 10), (100, 0))


class VolumeBinding(Struct, frozen=True):
    """Reject nodes that do not reach the pod's bound volumes, or on which an unbound claim could get no volume."""

    reads: ClassVar[Reads] = Reads.CLAIMS
    reason: str = "node(s) didn't match PersistentVolume's node affinity"
    checks_capacity: bool = True
    """Whether it reads CSIStorageCapacity objects."""
    after_choice: bool = False
    """Whether the real scheduler has no such filter, and looks at volumes only on the node that it has chosen."""

    def unmodelled(self, state: State) -> Iterator[Unmodelled]:
        if not self.after_choice:
            return
        pods = (pod for pod in (*state.cluster.pods, *state.created.values()) if not pod.node and not pod.finished)
        refuses = cache(lambda pod: not all(check.admits(ALL).all() for check in self.checks(pod, state)))
        if keys := tuple(pod.key for pod in pods if uses_claims(pod.template) and refuses(pod.template)):
            yield Unmodelled(AFTER_CHOICE, keys, decisive=True)

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not pod.claims and not pod.storage:
            return
        cluster, nodes = state.cluster, state.nodes
        claims = claims_of(pod, state)
        # NodeVolumeLimits may note what any node says of a pod that has no stand-in, so no node is skipped for it.
        if isinstance(pod, StandIn) and (rows := _rows_of_local_volumes(claims, nodes)) is not None:
            yield Check(self.reason, lambda at: nodes.at_rows(rows)[at], Scope.FIXED, only=rows)
            return
        bindings = [claim.binding for claim in claims]
        if reason := unusable_claim(pod, cluster):
            yield prefilter_rejection(reason, state)
        elif Binding.STUCK in bindings:
            yield prefilter_rejection(UNBOUND_IMMEDIATE, state)
        reached = nodes.everywhere
        for claim in claims:
            if claim.volume:
                reached = nodes.both(reached, nodes_reaching(nodes, claim.volume.node_terms))
            elif claim.binding is Binding.IMMEDIATE and claim.storage_class:
                reached = nodes.both(reached, nodes_reaching(nodes, claim.storage_class.topologies))
        if Binding.DELAYED not in bindings:
            if reached is not nodes.everywhere:
                yield Check(self.reason, reached.__getitem__, Scope.FIXED)
            return
        delayed = _DelayedClaims.of(pod, state, checks_capacity=self.checks_capacity)
        if reached is not nodes.everywhere or any(claim.key for claim in delayed.claims):
            yield Check(
                self.reason, lambda at: nodes.both(reached, delayed.find().reached)[at], Scope.CLUSTER, adds_up=True
            )
        yield Check(NO_VOLUME, lambda at: delayed.find().bindable[at], Scope.CLUSTER, adds_up=True)
        if delayed.reporting:
            yield Check(NO_SPACE, lambda at: delayed.find().has_space[at], Scope.CLUSTER, adds_up=True)


class StorageCapacityScorer(Struct, frozen=True):
    """Score by how much of its static volumes, or else of the reported capacity, the pod's claims would use."""

    reads: ClassVar[Reads] = Reads.UNLOCATED_CLAIMS
    weight: Annotated[int, Slider("Storage capacity", 0, 100)]
    shape: Shape = MOST_ROOM_FIRST

    def score(self, pod: Template, state: State) -> Score | float:
        if not pod.claims and not pod.storage:
            return 0.0
        claims = claims_of(pod, state)
        if not any(claim.binding is Binding.DELAYED for claim in claims):
            return 0.0
        delayed = _DelayedClaims.of(pod, state, checks_capacity=True)
        static = state.ledger(VolumeBindings).current().static
        if not delayed.reporting and static.classes.isdisjoint(delayed.classes):
            return 0.0
        curve = state.nodes.memo(("curve", self.shape), lambda: score_curve(self.shape))
        if not delayed.reporting and len(delayed.claims) == 1 and not delayed.claims[0].key:
            # The score then depends only on the size of the node's volume.
            requested = float(delayed.claims[0].claim.spec.size or 0)
            by_size = np.append(_on_curve(curve, requested, static.distinct_sizes), 0.0)
            return Score(
                lambda rows: by_size.take(static.size_codes.take(delayed.find().unbound[0][2].take(rows))),
                Scope.CLUSTER,
            )

        def of(rows: At) -> Vector:
            scores, scored = [], []
            for counts, requested, capacity in delayed.usage_by_class(rows):
                scores.append(_on_curve(curve, requested, capacity) * counts)
                scored.append(counts)
            if len(scores) < 2:
                return scores[0] if scores else np.zeros(len(rows))
            rounded: Vector = np.floor(sum(scores) / np.maximum(sum(scored), 1) + 0.5)
            return rounded

        return Score(of, Scope.CLUSTER)


def _rows_of_local_volumes(claims: Sequence[PodClaim], nodes: Nodes) -> list[int] | None:
    """The node that has all the pod's volumes, if any has. None unless each is local, or any node reaches it."""
    found = None
    for claim in claims:
        if claim.binding is not Binding.BOUND:
            return None
        if claim.volume and claim.volume.node_terms is not None:
            if (rows := local_rows(nodes, claim.volume.node_terms)) is None:
                return None
            found = rows if found in (None, rows) else []
    return found


def _on_curve(curve: Vector, requested: Vector | float, capacity: Vector) -> Vector:
    percent = np.minimum(requested * 100.0 / np.maximum(capacity, 1.0), 100.0)
    percent[capacity == 0] = 100.0
    scores: Vector = curve.take(percent.astype(np.intp))
    return scores


class _Found(NamedTuple):
    reached: Mask
    """The nodes that reach the volumes which the run has already bound to the pod's claims."""
    bindable: Mask
    has_space: Mask
    unbound: list[tuple[PodClaim, StorageClass, Rows]]
    """Each claim that is still unbound, with the number of the static volume that it would get on each node."""


class _DelayedClaims:
    """A pod's claims that wait for their first consumer. Any placement may change what they find."""

    def __init__(self, claims: Sequence[PodClaim], state: State, *, checks_capacity: bool) -> None:
        self.claims = [claim for claim in claims if claim.binding is Binding.DELAYED]
        self._state, self._bindings = state, state.ledger(VolumeBindings)
        self.classes = {claim.storage_class.name: claim.storage_class for claim in self.claims if claim.storage_class}
        reports = state.cluster.storage.reports_capacity
        self.reporting = {name for name, own in self.classes.items() if checks_capacity and reports(own)}
        """The classes whose reported capacity counts."""
        self._selected, self._matching = in_binding_order(self.claims)
        self._named = [claim.key for claim in self.claims if claim.key]
        self._found: tuple[int, _Found] | None = None

    @classmethod
    def of(cls, pod: Template, state: State, *, checks_capacity: bool) -> "_DelayedClaims":
        """The one that the filter and the scorer share."""
        checks = checks_capacity and "CSIStorageCapacity" in state.cluster.kinds
        return state.memo((cls, pod, checks), lambda: cls(claims_of(pod, state), state, checks_capacity=checks))

    def find(self) -> _Found:
        version = self._bindings.current().version
        if self._found is None or self._found[0] != version:
            self._found = version, self._find()
        return self._found[1]

    def usage_by_class(self, rows: Rows) -> list[tuple[Mask, Vector, Vector]]:
        """For each class: the nodes on which it is scored, the bytes requested, and the bytes that they come from."""
        unbound, bindings = self.find().unbound, self._bindings
        chosen = [numbers.take(rows) for *_, numbers in unbound]
        is_static = [numbers != NONE for numbers in chosen]
        usage: dict[str, tuple[Mask, Vector, Vector]] = {}
        for (wanted, storage_class, _), numbers, counts in zip(unbound, chosen, is_static, strict=True):
            earlier, capacity = usage.get(storage_class.name), bindings.static.sizes.take(numbers)
            if earlier:
                capacity = earlier[2] + capacity
            if storage_class.name in self.reporting:
                any_static = reduce(or_, is_static)
                counts = counts | ~any_static
                capacity = np.where(any_static, capacity, bindings.capacity(storage_class).capacity[rows])
            requested = counts * float(wanted.claim.spec.size or 0)
            if earlier:
                counts, requested = earlier[0] | counts, earlier[1] + requested
            usage[storage_class.name] = counts, requested, capacity
        return list(usage.values())

    def _find(self) -> _Found:
        """`FindPodVolumes`, for all nodes at once."""
        nodes, bindings = self._state.nodes, self._bindings
        reached = bindable = has_space = nodes.everywhere
        selected, matching, only = self._selected, self._matching, []
        if not bindings.bound.keys().isdisjoint(self._named):
            selected, matching = in_binding_order([claim for claim in self.claims if claim.key not in bindings.bound])
            for key in self._named:
                if key in bindings.provisioning:
                    only.append(bindings.bound[key].row)
                elif key in bindings.bound:
                    reached = reached & nodes_reaching(nodes, bindings.bound[key].volume.node_terms)
        matches = bindings.static.matches(matching)
        if selected:
            only += [nodes.row.get(claim.claim.selected_node, -1) for claim in selected]
            matches = [bindings.static.nowhere] * len(selected) + matches
        for row in only:
            bindable = bindable & (np.arange(len(nodes)) == row)
        unbound = []
        for wanted, numbers in zip(selected + matching, matches, strict=True):
            if not (storage_class := wanted.storage_class):
                continue
            unbound.append((wanted, storage_class, numbers))
            # A node reports only the first claim that cannot be provisioned.
            if not storage_class.provisions:
                has_volume = numbers != NONE
                bindable = nodes.both(
                    bindable, has_volume if has_space is nodes.everywhere else has_volume | ~has_space
                )
                continue
            if storage_class.topologies is None and storage_class.name not in self.reporting:
                continue
            to_provision = (numbers == NONE) & bindable & has_space
            allowed = nodes_reaching(nodes, storage_class.topologies)
            bindable = bindable & (allowed | ~to_provision)
            if storage_class.name in self.reporting:
                enough = bindings.capacity(storage_class).largest_volume >= (wanted.claim.spec.size or 0)
                has_space = has_space & (enough | ~(to_provision & allowed))
        return _Found(reached, bindable, has_space, unbound)
