"""Kubernetes' NodeUnschedulable plugin (`nodeunschedulable/node_unschedulable.go`)."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from msgspec import Struct

from scheduler.framework.interface import Check, Reads, fixed_check
from scheduler.model.nodes import Taint
from scheduler.model.pods import Template
from scheduler.model.state import State

CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class NodeUnschedulable(Struct, frozen=True):
    """Reject cordoned nodes, unless the pod tolerates the cordon's taint."""

    reads: ClassVar[Reads] = Reads.BASE

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if np.count_nonzero(state.nodes.unschedulable) and not pod.tolerates(CORDON):
            yield fixed_check("node(s) were unschedulable", ~state.nodes.unschedulable)
