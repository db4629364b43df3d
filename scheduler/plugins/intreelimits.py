"""EBSLimits, GCEPDLimits, AzureDiskLimits and CinderLimits, which 1.31 removes (`nodevolumelimits/non_csi.go`)."""

import re
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from msgspec import Struct

from scheduler.framework.interface import Check, Reads, Scope
from scheduler.model.attached_volumes import in_tree_attachments
from scheduler.model.columns import At, Mask
from scheduler.model.nodes import Node
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.model.storage import MIGRATED_DRIVERS, VolumeId
from scheduler.plugins.nodevolumelimits import TOO_MANY

_DEFAULT_LIMITS = {"aws-ebs": 39, "azure-disk": 16, "cinder": 256, "gce-pd": 16}
_NITRO, _NITRO_LIMIT = re.compile("^[cmr]5|t3|z1d"), 25
_INSTANCE_TYPES = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")


class InTreeLimits(Struct, frozen=True):
    """Reject nodes without a CSINode on which the pod's volumes of an in-tree plugin would exceed its limit."""

    reads: ClassVar[Reads] = Reads.UNLOCATED_CLAIMS
    plugin: str

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not (pod.claims or pod.storage) or "CSINode" not in state.cluster.kinds:
            return
        nodes = state.nodes
        limited = nodes.lasting("without a CSINode", lambda: nodes.mask(lambda node: node.attachments is None))
        if not limited.any() or not (wanted := self._volumes(pod, "", state)):
            return

        def admits(at: At) -> Mask:
            admitted, rows = ~limited, np.atleast_1d(np.arange(len(nodes))[at])
            for row in rows[limited[rows]].tolist():
                held = (self._volumes(other.template, other.key, state) for other in state.pods_on_node[row].values())
                admitted[row] = len(wanted.union(*held)) <= self._limit(nodes.list[row])
            return admitted[at]

        yield Check(TOO_MANY, admits, Scope.NODE, resolvable=True)

    def _volumes(self, pod: Template, key: str, state: State) -> set[VolumeId]:
        driver = MIGRATED_DRIVERS[f"kubernetes.io/{self.plugin}"]
        return {volume for volume in in_tree_attachments(pod, state.cluster, key) if volume[0] == driver}

    def _limit(self, node: Node) -> float:
        instance_type = next(filter(None, map(node.labels.get, _INSTANCE_TYPES)), "")
        is_nitro = self.plugin == "aws-ebs" and _NITRO.search(instance_type)
        default = _NITRO_LIMIT if is_nitro else _DEFAULT_LIMITS[self.plugin]
        return node.allocatable.get(f"attachable-volumes-{self.plugin}", default)
