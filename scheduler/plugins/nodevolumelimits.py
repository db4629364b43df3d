"""Kubernetes' NodeVolumeLimits plugin (`nodevolumelimits/csi.go`)."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

import numpy as np
from msgspec import Struct

from scheduler.framework.interface import Check, Reads, Scope
from scheduler.model.attached_volumes import AttachedVolumes, attachment_of, inline_attachments
from scheduler.model.claims import Binding, PodClaim, StandIn, claims_of
from scheduler.model.columns import At, Mask, Nodes, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.model.storage import PORTWORX, VolumeId
from scheduler.model.volume_bindings import VolumeBindings

TOO_MANY = "node(s) exceed max volume count"


class NodeVolumeLimits(Struct, frozen=True):
    """Reject nodes on which the pod's volumes would exceed a CSI driver's attach limit."""

    reads: ClassVar[Reads] = Reads.UNLOCATED_CLAIMS
    counts_attachments: bool = True
    """Whether a VolumeAttachment counts though no pod on its node uses the volume."""
    requires_driver: bool = False
    """Whether a CSIDriver may keep pods off the nodes on which it is not installed."""
    migrates_portworx: bool = False
    """Whether in-tree Portworx volumes count whatever the feature gates and the CSINode's annotations say."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not pod.claims and not pod.storage:
            return
        cluster, nodes = state.cluster, state.nodes
        claims = claims_of(pod, state)
        volumes = _by_driver(pod, claims, state)
        if self.requires_driver and "CSINode" in cluster.kinds:
            for name in sorted(volumes):
                if (driver := cluster.storage.drivers.get(name)) and driver.required_on_node:
                    reason = f"{name} CSI driver is not installed on the node"
                    yield Check(reason, _installed(nodes, name).__getitem__, Scope.FIXED, resolvable=True)
        if not (limits := _limits(nodes)):
            return
        if _may_bind_statically(claims, state):
            # Another pod's placement can bind a claim to a volume of another driver than its class's.
            admits = self._admits(pod, state, lambda: _by_driver(pod, claims, state))
            yield Check(TOO_MANY, admits, Scope.CLUSTER, True)
        elif isinstance(pod, StandIn) and pod.is_nameless and len(limited := volumes.keys() & limits) == 1:
            (name,) = limited
            yield Check(TOO_MANY, self._has_room(state, name, len(volumes[name])), Scope.NODE, resolvable=True)
        elif not volumes.keys().isdisjoint(limits):
            yield Check(TOO_MANY, self._admits(pod, state, lambda: volumes), Scope.NODE, resolvable=True)

    def _has_room(self, state: State, driver: str, volumes: int) -> Callable[[At], Mask]:
        """`_admits` for volumes of one driver, which no placed pod uses."""
        counts, most = state.ledger(AttachedVolumes).counts, _limits(state.nodes)[driver] - volumes
        return lambda at: counts(with_attachments=self.counts_attachments)[driver][at] <= most[at]

    def _admits(
        self, pod: Template, state: State, wanted: Callable[[], dict[str, set[VolumeId]]]
    ) -> Callable[[At], Mask]:
        attached, limits, everywhere = state.ledger(AttachedVolumes), _limits(state.nodes), state.nodes.everywhere

        def admits(at: At) -> Mask:
            counts, admitted = attached.counts(with_attachments=self.counts_attachments), everywhere[at]
            for driver, volumes in wanted().items():
                if driver not in limits:
                    continue
                if rows := [row for volume in volumes for row in attached.rows_using(volume)]:
                    new = (len(volumes) - np.bincount(rows, minlength=len(everywhere)))[at]
                    fits = (new == 0) | (counts[driver][at] + new <= limits[driver][at])
                else:
                    fits = counts[driver][at] + float(len(volumes)) <= limits[driver][at]
                if driver == PORTWORX and not self.migrates_portworx and not np.all(fits):
                    attached.refused_for_portworx.add(pod)
                admitted = admitted & fits
            return admitted

        return admits


def _may_bind_statically(claims: Sequence[PodClaim], state: State) -> bool:
    named = [claim for claim in claims if claim.key and claim.binding is Binding.DELAYED]
    classes = {claim.storage_class.name for claim in named if claim.storage_class}
    return bool(classes) and not classes.isdisjoint(state.ledger(VolumeBindings).current().static.classes)


def _by_driver(pod: Template, claims: Sequence[PodClaim], state: State) -> dict[str, set[VolumeId]]:
    found: list[VolumeId | None] = [*inline_attachments(pod)]
    for index, claim in enumerate(claims):
        bound = claim.binding is Binding.DELAYED and state.ledger(VolumeBindings).current().bound.get(claim.key)
        found.append(bound.volume.attachment if bound else attachment_of(claim, f"new/{index}"))
    volumes = defaultdict(set)
    for volume in filter(None, found):
        volumes[volume[0]].add(volume)
    return volumes


def _limits(nodes: Nodes) -> dict[str, Vector]:
    """Each node's limit, for the drivers that have one on some node."""

    def limits() -> dict[str, Vector]:
        found: dict[str, Vector] = defaultdict(lambda: np.full(len(nodes), np.inf))
        for row, node in enumerate(nodes.list):
            for driver, limit in (node.attachments or {}).items():
                if limit is not None:
                    found[driver][row] = limit
        return dict(found)

    return nodes.lasting("attach limits", limits)


def _installed(nodes: Nodes, driver: str) -> Mask:
    return nodes.lasting(("CSI driver", driver), lambda: nodes.mask(lambda node: driver in (node.attachments or ())))
