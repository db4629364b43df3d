"""Kubernetes' VolumeRestrictions plugin (`volumerestrictions/volume_restrictions.go`)."""

from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.framework.interface import Check, Scope
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.model.tally import Tally


@dataclass(frozen=True)
class VolumeRestrictions:
    """Let one pod at a time use a ReadWriteOncePod claim."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        users: dict[Template, int] = {}
        for name in pod.claims:
            claim = state.cluster.claims.get(f"{pod.namespace}/{name}")
            if claim and claim.single_pod:
                users |= dict.fromkeys(state.templates.by_claim[pod.namespace, name], 1)
        if users:
            tally, everywhere = Tally(state, users, state.nodes.node_domains), state.nodes.everywhere
            reason = (
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
                "already in-use by another pod"
            )
            yield Check(reason, lambda at: everywhere[at] & ~tally.counts().any(), Scope.CLUSTER, resolvable=True)
