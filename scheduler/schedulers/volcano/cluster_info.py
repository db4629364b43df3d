"""A cluster as Volcano sees it: CSI volumes count as resources, and the `root` and `default` queues always exist."""

import dataclasses
from collections.abc import Collection, Mapping
from functools import lru_cache

from msgspec.structs import replace

from scheduler.framework.accounting import as_counted
from scheduler.model.claims import Binding, PodClaim, pod_claims
from scheduler.model.cluster import Cluster, PodGroup, Queue, Unmodelled
from scheduler.model.interning import as_base, copied
from scheduler.model.nodes import Node
from scheduler.model.pods import GROUP_ANNOTATION, OWN_FIELDS, Template
from scheduler.model.quantities import ATTACHMENTS
from scheduler.schedulers.volcano.behaviour import Behaviour
from scheduler.schedulers.volcano.resolved import VolcanoConfig

_UNCOUNTED_DRIVERS = ("", "rancher.io/local-path", "hostpath.csi.k8s.io")
_UNLIMITED_ATTACHMENTS = 2**31 - 1


def template_for_volcano(pod: Template, cluster: Cluster, behaviour: Behaviour, ignored: Collection[str]) -> Template:
    pod = as_counted(
        pod, pod_level=behaviour.pod_level_requests, resizing=behaviour.resizing, sidecars=behaviour.sidecars
    )
    if not behaviour.requests_attachments or not (pod.claims or pod.storage):
        return pod
    drivers: dict[str, int] = {}
    for claim in pod_claims(pod, cluster):
        if (driver := _driver(claim, cluster)) not in ignored:
            drivers[driver] = drivers.get(driver, 0) + 1
    if not drivers:
        return pod
    return copied(_with_volumes(pod.base, tuple(drivers.items())), {name: getattr(pod, name) for name in OWN_FIELDS})


@lru_cache(1024)
def _with_volumes(base: Template, drivers: tuple[tuple[str, int], ...]) -> Template:
    """It is not interned: equal templates may list their drivers in another order, which decides a node's reason."""
    attachments = {ATTACHMENTS + driver: count * 1000 for driver, count in drivers}
    return as_base(dataclasses.replace(base, overhead={**base.overhead, **attachments}))


def ignored_provisioners(config: VolcanoConfig) -> set[str]:
    return {*_UNCOUNTED_DRIVERS, *config.flags.get("ignored-provisioners", "").split(",")}


def _driver(wanted: PodClaim, cluster: Cluster) -> str:
    """As in `getCSIDriverInfo`, an unbound claim counts for the driver that its class states, CSI or not."""
    if wanted.volume:
        return wanted.volume.driver
    provisioner = wanted.storage_class.stated_driver if wanted.storage_class else ""
    # These have a volume by the time that they are scheduled, and only a CSI driver's would count.
    has_volume = wanted.binding in (Binding.BOUND, Binding.IMMEDIATE, Binding.UNKNOWN)
    return "" if has_volume and provisioner not in cluster.storage.topology_keys else provisioner


def cluster_for_volcano(cluster: Cluster, config: VolcanoConfig) -> Cluster:
    assumptions = list(cluster.assumptions)
    groups = list(cluster.groups)
    if "PodGroup" not in cluster.kinds:
        assumed, pods = _assumed_groups(cluster, config)
        groups += assumed
        if assumed:
            feature = "The snapshot has no PodGroups. Each is assumed to be in the queue `default`, with minMember 1."
            assumptions.append(Unmodelled(feature, pods))

    queues = {queue.name: queue for queue in cluster.queues}
    for queue in config.queues:
        live = queues.get(queue.name)
        limits = queue.node_group_limits or (live.node_group_limits if live else "")
        queues[queue.name] = (
            replace(queue, created=live.created, open=live.open, node_group_limits=limits) if live else queue
        )
    queues.setdefault("root", Queue(name="root", created=cluster.now, reclaimable=False))
    queues.setdefault("default", Queue(name="default", created=cluster.now))
    if "Queue" not in cluster.kinds and (missing := sorted({group.queue for group in groups} - queues.keys())):
        queues |= {name: Queue(name=name) for name in missing}
        feature = f"The snapshot has no Queues. These are assumed to have weight 1 and no limit: {', '.join(missing)}."
        assumptions.append(Unmodelled(feature))

    drivers = {volume.driver for volume in cluster.volumes.values()}
    # No node has a driver under the name of an in-tree provisioner, or of none.
    provisioners = (storage_class.stated_driver for storage_class in cluster.storage.classes.values())
    drivers = drivers.union(name for name in provisioners if "/" not in name).difference(_UNCOUNTED_DRIVERS)
    assumed_drivers = dict.fromkeys(() if "CSINode" in cluster.kinds else sorted(drivers))
    nodes = [_with_attachments(node, assumed_drivers) for node in cluster.nodes]
    return replace(cluster, nodes=nodes, groups=groups, queues=list(queues.values()), assumptions=assumptions)


def queue_ancestors(queues: Mapping[str, Queue], name: str) -> list[str]:
    """The queue's ancestors, from its parent up. A loop or a parent that does not exist ends the list."""
    found = [name]
    while name in queues and name != "root" and (name := queues[name].parent or "root") not in found:
        found.append(name)
    return found[1:]


def _assumed_groups(cluster: Cluster, config: VolcanoConfig) -> tuple[list[PodGroup], tuple[str, ...]]:
    known = {group.key for group in cluster.groups}
    groups: dict[str, PodGroup] = {}
    pods = []
    for pod in cluster.pods:
        name = pod.annotations.get(GROUP_ANNOTATION)
        key = f"{pod.template.namespace}/{name}"
        if name and key not in known and pod.template.scheduler in config.scheduler_names:
            groups.setdefault(key, PodGroup(key=key, created=pod.created, min_member=1))
            if not pod.node:
                pods.append(pod.key)
    return list(groups.values()), tuple(pods)


def _with_attachments(node: Node, assumed: dict[str, None]) -> Node:
    limits = assumed if node.attachments is None else node.attachments
    if not limits:
        return node
    counts = {ATTACHMENTS + name: _UNLIMITED_ATTACHMENTS if most is None else most for name, most in limits.items()}
    return replace(node, allocatable={**node.allocatable, **counts})
