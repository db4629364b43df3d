"""Kubernetes' VolumeZone plugin (`volumezone/volume_zone.go`)."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import ClassVar

from msgspec import Struct

from scheduler.framework.interface import Check, Reads, Scope, fixed_check
from scheduler.model.claims import Binding, claims_of
from scheduler.model.columns import At, Mask, Nodes
from scheduler.model.pods import Template
from scheduler.model.selectors import Requirement, Selector
from scheduler.model.state import State
from scheduler.model.storage import PersistentVolume
from scheduler.model.volume_bindings import VolumeBindings
from scheduler.model.volume_topology import TOPOLOGY_LABELS

_CONFLICT = "node(s) had no available volume zone"


class VolumeZone(Struct, frozen=True):
    """Reject nodes outside the zones and regions that the labels of the pod's volumes name."""

    reads: ClassVar[Reads] = Reads.UNLOCATED_CLAIMS

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not pod.claims:
            return
        nodes, claims = state.nodes, claims_of(pod, state)
        allowed = _allowed_nodes(nodes, [claim.volume for claim in claims if claim.volume])
        if allowed is not nodes.everywhere:
            yield fixed_check(_CONFLICT, allowed)
        if keys := [claim.key for claim in claims if claim.binding is Binding.DELAYED and claim.key]:
            bindings = state.ledger(VolumeBindings)

            def admits(at: At) -> Mask:
                bound = bindings.current().bound
                return _allowed_nodes(nodes, [bound[key].volume for key in keys if key in bound])[at]

            yield Check(_CONFLICT, admits, Scope.CLUSTER)


def _allowed_nodes(nodes: Nodes, volumes: Iterable[PersistentVolume]) -> Mask:
    allowed = nodes.everywhere
    for volume in volumes:
        for key, value in volume.labels.items():
            if key in TOPOLOGY_LABELS:
                allowed = allowed & nodes.memo(("volume zone", key, value), partial(_matching_nodes, nodes, key, value))
    return allowed


def _matching_nodes(nodes: Nodes, key: str, listed: str) -> Mask:
    values = tuple(value.strip() for value in listed.split("__"))

    def within(label: str) -> Mask:
        return nodes.selected(Selector((Requirement(label, "In", values),)))

    unlabelled = nodes.selected(Selector(tuple(Requirement(label, "DoesNotExist") for label in TOPOLOGY_LABELS)))
    return unlabelled | within(key) | (~nodes.domains(key).present & within(TOPOLOGY_LABELS[key]))
