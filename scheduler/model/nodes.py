"""A node, as a snapshot shows it."""

from collections.abc import Mapping

from msgspec import Struct

from scheduler.model.selectors import Labels

# CPU is in millicores. All else is in whole units: bytes, devices, pods.
Resources = Mapping[str, int]

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"


class Taint(Struct, frozen=True):
    key: str
    effect: str
    value: str = ""


class Usage(Struct, frozen=True):
    """Real use, as shares of the node's capacity from 0 to 1."""

    cpu: float
    memory: float


class Node(Struct, frozen=True, kw_only=True):
    name: str
    allocatable: Resources
    capacity: Resources = {}
    labels: Labels = {}
    annotations: Labels = {}
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False
    ready: bool = True
    reports_unready: bool = False
    """Whether its kubelet answers, and says that it is not ready. Any other unready node is silent."""
    images: Mapping[str, int] = {}
    """Bytes, by each name of each image."""
    usage: Usage | None = None
    """None when there are no metrics, which is not the same as idle."""
    attachments: Mapping[str, int | None] | None = None
    """Its CSINode's volume limit by driver (None is unlimited), or None if it has no CSINode."""
    kubelet_version: str = ""
    tainted_at: Mapping[str, float] = {}
    """When each NoExecute taint that says so was added, by key."""

    @property
    def zone(self) -> tuple[str, str]:
        """Region and zone, where the old labels win as they do in kube-scheduler."""
        get = self.labels.get
        return (
            get("failure-domain.beta.kubernetes.io/region", get(REGION, "")),
            get("failure-domain.beta.kubernetes.io/zone", get(ZONE, "")),
        )
