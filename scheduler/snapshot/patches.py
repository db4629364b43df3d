"""A scenario's `patch` and `remove_groups`: the cluster as if its workloads had been written otherwise."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from scheduler.model.cluster import Cluster


class Patch(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    workloads: tuple[str, ...]
    """Workloads, PodGroups or single pods, as `namespace/name`."""
    labels: Mapping[str, str] = {}
    """Of their pods, only those with these labels, such as one role's."""
    spec: Mapping[str, Any] = {}
    """Scheduling fields of a pod spec. Each replaces the pods' own."""
    annotations: Mapping[str, str] = {}
    """These are set on the pods."""


def patched(cluster: Cluster, patches: Sequence[Patch], remove_groups: Sequence[str] = ()) -> Cluster:
    """Applying it twice changes nothing more. Without patches or groups, it is the same cluster."""
    if patches or remove_groups:
        raise NotImplementedError
    return cluster
