"""The filters that YuniKorn runs, in order (shim `plugin/predicates/predicate_manager.go`). It runs no scorer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from scheduler.config.resolved import Version
from scheduler.framework.interface import Check, Filter, Reads, Scope
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.plugins.interpodaffinity import InterPodAffinityFilter
from scheduler.plugins.nodeaffinity import NodeAffinityFilter
from scheduler.plugins.nodeports import NodePorts
from scheduler.plugins.noderesources import has_room
from scheduler.plugins.nodeunschedulable import NodeUnschedulable
from scheduler.plugins.nodevolumelimits import NodeVolumeLimits
from scheduler.plugins.podtopologyspread import PodTopologySpreadFilter
from scheduler.plugins.tainttoleration import TaintTolerationFilter
from scheduler.plugins.volumebinding import VolumeBinding
from scheduler.plugins.volumerestrictions import VolumeRestrictions
from scheduler.plugins.volumezone import VolumeZone
from scheduler.schedulers.yunikorn.versions import CSI_OBJECTS, VOLUME_ATTACHMENTS


@dataclass(frozen=True)
class NodeFit:
    """The core's resource check, which precedes Kubernetes' filters. A victim's resources count until it is gone."""

    reads: ClassVar[Reads] = Reads.BASE
    only_room: ClassVar[bool] = True

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        for resource, amount in pod.demand.items():
            reason = "Too many pods" if resource == "pods" else f"Insufficient {resource}"
            yield Check(reason, has_room(state, state.used, resource, amount), Scope.NODE, True, adds_up=True)


ROOM = "Room"
PLUGINS: dict[str, Filter] = {
    ROOM: NodeFit(),
    "NodeUnschedulable": NodeUnschedulable(),
    "TaintToleration": TaintTolerationFilter(),
    "NodeAffinity": NodeAffinityFilter(),
    "NodePorts": NodePorts(),
    "VolumeRestrictions": VolumeRestrictions(),
    "NodeVolumeLimits": NodeVolumeLimits(),
    "VolumeBinding": VolumeBinding(),
    "VolumeZone": VolumeZone(),
    "PodTopologySpread": PodTopologySpreadFilter(),
    "InterPodAffinity": InterPodAffinityFilter(),
}
RESERVATION_PLUGINS = [name for name in PLUGINS if name != ROOM and "Volume" not in name]


def plugins_of(version: Version) -> dict[str, Filter]:
    """Older shims start no informer for CSINodes, CSIDrivers or capacities, so their plugins see none."""
    if version >= CSI_OBJECTS:
        return PLUGINS | {"NodeVolumeLimits": NodeVolumeLimits(counts_attachments=version >= VOLUME_ATTACHMENTS)}
    without_limits = {name: plugin for name, plugin in PLUGINS.items() if name != "NodeVolumeLimits"}
    return without_limits | {"VolumeBinding": VolumeBinding(checks_capacity=False)}
