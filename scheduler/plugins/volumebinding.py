"""Kubernetes' VolumeBinding plugin (`volumebinding/volume_binding.go`). What a snapshot lacks is assumed to be fine."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from scheduler.config.controls import Slider
from scheduler.framework.interface import Check, Reads, Scope, Score, prefilter_rejection
from scheduler.model.claims import Binding, PodClaim, bound_volumes, pod_claims, unusable_claim
from scheduler.model.cluster import Unmodelled
from scheduler.model.columns import ALL, At, Mask, Rows, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.model.static_volumes import NONE
from scheduler.model.storage import StorageClass
from scheduler.model.volume_bindings import VolumeBindings, in_binding_order, uses_claims
from scheduler.model.volume_topology import nodes_reaching
from scheduler.plugins.noderesources import Shape, score_curve

UNBOUND_IMMEDIATE = "pod has unbound immediate PersistentVolumeClaims"
NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
NO_SPACE = "node(s) did not have enough free storage"
AFTER_CHOICE = (
    "Before 1.12, Volcano checks a pod's volumes only on the node that it has chosen, and leaves the pod pending if "
    "they do not fit there. This run filters nodes by volumes first."
)
MOST_ROOM_FIRST: Shape = ((0, 10), (100, 0))


@dataclass(frozen=True)
class VolumeBinding:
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
        claims = pod_claims(pod, cluster)
        if reason := unusable_claim(pod, cluster):
            yield prefilter_rejection(reason, state)
        elif any(claim.binding is Binding.STUCK for claim in claims):
            yield prefilter_rejection(UNBOUND_IMMEDIATE, state)
        terms = [volume.node_terms for volume in bound_volumes(pod, cluster)]
        immediate = (claim.storage_class for claim in claims if claim.binding is Binding.IMMEDIATE)
        terms += [storage_class.topologies for storage_class in immediate if storage_class]
        reached = nodes.everywhere
        for of_volume in filter(lambda found: found is not None, terms):
            reached = reached & nodes_reaching(nodes, of_volume)
        if not any(claim.binding is Binding.DELAYED for claim in claims):
            if reached is not nodes.everywhere:
                yield Check(self.reason, reached.__getitem__, Scope.FIXED)
            return
        delayed = _DelayedClaims(claims, state, checks_capacity=self.checks_capacity)
        yield Check(self.reason, lambda at: reached[at] & delayed.find().reached[at], Scope.CLUSTER, adds_up=True)
        yield Check(NO_VOLUME, lambda at: delayed.find().bindable[at], Scope.CLUSTER, adds_up=True)
        yield Check(NO_SPACE, lambda at: delayed.find().has_space[at], Scope.CLUSTER, adds_up=True)


@dataclass(frozen=True)
class StorageCapacityScorer:
    """Score by how much of its static volumes, or else of the reported capacity, the pod's claims would use."""

    reads: ClassVar[Reads] = Reads.CLAIMS
    weight: Annotated[int, Slider("Storage capacity", 0, 100)]
    shape: Shape = MOST_ROOM_FIRST

    def score(self, pod: Template, state: State) -> Score | float:
        if not pod.claims and not pod.storage:
            return 0.0
        claims = pod_claims(pod, state.cluster)
        if not any(claim.binding is Binding.DELAYED for claim in claims):
            return 0.0
        delayed = _DelayedClaims(claims, state, checks_capacity=True)
        curve = state.nodes.memo(("curve", self.shape), lambda: score_curve(self.shape))

        def of(rows: At) -> Vector:
            total, classes = np.zeros(len(rows)), np.zeros(len(rows))
            for counts, requested, capacity in delayed.usage_by_class(rows):
                percent = np.where(capacity > 0, np.minimum(requested * 100 // np.maximum(capacity, 1), 100), 100)
                total += curve[percent.astype(np.intp)] * counts
                classes += counts
            rounded: Vector = np.floor(total / np.maximum(classes, 1) + 0.5)
            return rounded

        return Score(of, Scope.CLUSTER)


class _Found(NamedTuple):
    reached: Mask
    """The nodes that reach the volumes which the run has already bound to the pod's claims."""
    bindable: Mask
    has_space: Mask
    unbound: list[tuple[PodClaim, StorageClass, Rows]]
    """Each claim that is still unbound, with the number of the static volume that it would get on each node."""


class _DelayedClaims:
    """A pod's claims that wait for their first consumer. Any placement may change what they find."""

    def __init__(self, claims: list[PodClaim], state: State, *, checks_capacity: bool) -> None:
        self._claims = [claim for claim in claims if claim.binding is Binding.DELAYED]
        self._state, self._bindings = state, state.ledger(VolumeBindings)
        self._checks_capacity = checks_capacity and "CSIStorageCapacity" in state.cluster.kinds
        self._found: tuple[int, _Found] | None = None

    def find(self) -> _Found:
        version = self._bindings.current().version
        if self._found is None or self._found[0] != version:
            self._found = version, self._find()
        return self._found[1]

    def usage_by_class(self, rows: Rows) -> list[tuple[Mask, Vector, Vector]]:
        """For each class: the nodes on which it is scored, the bytes requested, and the bytes that they come from."""
        unbound, bindings = self.find().unbound, self._bindings
        any_static = np.any([np.full(len(rows), False), *(numbers[rows] != NONE for *_, numbers in unbound)], axis=0)
        usage: dict[str, Any] = defaultdict(lambda: (np.full(len(rows), False), 0.0, 0.0))
        for wanted, storage_class, numbers in unbound:
            scored, requested, capacity = usage[storage_class.name]
            counts = numbers[rows] != NONE
            capacity = capacity + bindings.static.sizes[numbers[rows]]
            if self._reports_capacity(storage_class):
                counts = counts | ~any_static
                capacity = np.where(any_static, capacity, bindings.capacity(storage_class).capacity[rows])
            usage[storage_class.name] = (
                scored | counts,
                requested + counts * float(wanted.claim.spec.size or 0),
                capacity,
            )
        return list(usage.values())

    def _reports_capacity(self, storage_class: StorageClass) -> bool:
        return self._checks_capacity and self._state.cluster.storage.reports_capacity(storage_class)

    def _find(self) -> _Found:
        """`FindPodVolumes`, for all nodes at once."""
        nodes, bindings = self._state.nodes, self._bindings
        reached = bindable = has_space = nodes.everywhere
        selected, matching = in_binding_order([claim for claim in self._claims if claim.key not in bindings.bound])
        only = [nodes.row.get(claim.claim.selected_node, -1) for claim in selected]
        for claim in self._claims:
            if claim.key in bindings.provisioning:
                only.append(bindings.bound[claim.key].row)
            elif claim.key in bindings.bound:
                reached = reached & nodes_reaching(nodes, bindings.bound[claim.key].volume.node_terms)
        for row in only:
            bindable = bindable & (np.arange(len(nodes)) == row)
        matches = [*(np.full(len(nodes), NONE, np.intp) for _ in selected), *bindings.static.matches(matching)]
        unbound = [
            (claim, claim.storage_class, numbers)
            for claim, numbers in zip((*selected, *matching), matches, strict=True)
            if claim.storage_class
        ]
        for wanted, storage_class, numbers in unbound:
            # A node reports only the first claim that cannot be provisioned.
            to_provision = (numbers == NONE) & bindable & has_space
            allowed = nodes_reaching(nodes, storage_class.topologies) & storage_class.provisions
            bindable = bindable & (allowed | ~to_provision)
            if self._reports_capacity(storage_class):
                enough = bindings.capacity(storage_class).largest_volume >= (wanted.claim.spec.size or 0)
                has_space = has_space & (enough | ~(to_provision & allowed))
        return _Found(reached, bindable, has_space, unbound)
