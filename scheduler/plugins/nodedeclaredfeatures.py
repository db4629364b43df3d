"""Kubernetes' NodeDeclaredFeatures plugin (`nodedeclaredfeatures/nodedeclaredfeatures.go`)."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from msgspec import Struct

from scheduler.framework.interface import Check, Reads, fixed_check
from scheduler.model.pods import Template
from scheduler.model.state import State


class NodeDeclaredFeatures(Struct, frozen=True):
    """Reject the nodes whose kubelets do not declare a feature that the pod's spec needs."""

    reads: ClassVar[Reads] = Reads.BASE
    known: frozenset[str]
    """The features that this release infers from a spec."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if needed := self.known.intersection(pod.node_features):
            nodes = state.nodes
            declared = nodes.lasting(
                ("declared features", needed),
                lambda: np.array([needed.issubset(node.declared_features) for node in nodes.list], bool),
            )
            yield fixed_check("node(s) didn't match Pod's required features", declared)
