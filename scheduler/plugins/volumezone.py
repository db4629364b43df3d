"""Kubernetes' VolumeZone plugin (`volumezone/volume_zone.go`)."""

from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.framework.interface import Check, fixed_check
from scheduler.model.columns import Mask, Nodes
from scheduler.model.nodes import REGION, ZONE
from scheduler.model.pods import Template
from scheduler.model.selectors import Requirement, Selector
from scheduler.model.state import State
from scheduler.plugins.volumebinding import bound_volumes

# The topology labels of a volume, each with the label that a node may carry instead.
_TOPOLOGY_LABELS = {
    ZONE: ZONE,
    REGION: REGION,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}


@dataclass(frozen=True)
class VolumeZone:
    """Reject nodes outside the zones and regions that the labels of the pod's volumes name."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        for volume in bound_volumes(pod, state.cluster):
            for key in _TOPOLOGY_LABELS:
                if key in volume.labels:
                    values = tuple(value.strip() for value in volume.labels[key].split("__"))
                    yield fixed_check("node(s) had no available volume zone", _matching_nodes(state.nodes, key, values))


def _matching_nodes(nodes: Nodes, key: str, values: tuple[str, ...]) -> Mask:
    def within(label: str) -> Mask:
        return nodes.selected(Selector((Requirement(label, "In", values),)))

    unlabelled = nodes.selected(Selector(tuple(Requirement(label, "DoesNotExist") for label in _TOPOLOGY_LABELS)))
    return unlabelled | within(key) | (~nodes.domains(key).present & within(_TOPOLOGY_LABELS[key]))
