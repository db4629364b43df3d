"""Adds volumes, claims and the kinds of storage.k8s.io to a draft, and does what the volume controller would."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from scheduler.model.nodes import HOSTNAME, Node
from scheduler.model.pods import is_running
from scheduler.model.storage import ClaimSpec, PersistentVolume, Storage, VolumeAttachment
from scheduler.snapshot.draft import ClusterDraft

_KINDS = ("StorageClass", "CSIDriver", "CSINode", "CSIStorageCapacity", "VolumeAttachment")


def add_storage(draft: ClusterDraft, objects: Mapping[str, Mapping[str, Any]]) -> None:
    """`objects` are the parsed objects of one batch, by kind and key, with volumes and claims built.

    The draft already has the batch's pods.
    """
    # A run in progress shares the draft's mappings, and notices a change by their identity.
    if volumes := objects["PersistentVolume"]:
        draft.volumes = {**draft.volumes, **volumes}
    if claims := objects["PersistentVolumeClaim"]:
        draft.claims = {**draft.claims, **claims}
    if any(objects[kind] for kind in _KINDS):
        draft.storage = _with_objects(draft, objects)
    bind_immediate_claims(draft, draft.claims if volumes else claims)


def add_claims(draft: ClusterDraft, specs: Mapping[str, ClaimSpec]) -> None:
    """Create those of these claims, by key, that the cluster lacks."""
    if new := {key: spec.new_claim() for key, spec in specs.items() if key not in draft.claims}:
        draft.claims |= new
        bind_immediate_claims(draft, new)


def bind_immediate_claims(draft: ClusterDraft, keys: Iterable[str]) -> None:
    """Give each new claim that waits for no pod the volume reserved for it, or else the smallest that matches."""
    storage, unbound = draft.storage, []
    for key in keys:
        claim = draft.claims[key]
        if not claim.uid and not claim.volume and claim.spec.size is not None:
            storage_class = storage.class_of(claim.spec)
            unbound += [] if storage_class and storage_class.waits_for_pod else [key]
    if not unbound:
        return
    bound = {claim.volume for claim in draft.claims.values()}
    free = [volume for volume in draft.volumes.values() if volume.name not in bound]
    reserved = {volume.claim: volume for volume in free if volume.claim and not volume.claim_uid}
    by_class: dict[str, list[PersistentVolume]] = defaultdict(list)
    for volume in sorted(free, key=lambda volume: (len(volume.access_modes), volume.size, volume.name)):
        by_class[volume.storage_class] += [volume] if volume.available else []
    for key in unbound:
        claim = draft.claims[key]
        candidates = by_class[storage.class_name(claim.spec)]
        if key in reserved and claim.spec.fits(reserved[key]):
            draft.claims[key] = replace(claim, volume=reserved[key].name)
        elif (at := next((at for at, volume in enumerate(candidates) if claim.spec.matches(volume)), None)) is not None:
            draft.claims[key] = replace(claim, volume=candidates.pop(at).name)


def equip_new_nodes(draft: ClusterDraft, names: Collection[str], objects: Mapping[str, Mapping[str, Any]]) -> None:
    """Stand in for what drivers would report of nodes that a scenario adds, where its batch of objects does not."""
    if not objects["PersistentVolume"] and not objects["CSIStorageCapacity"]:
        mark_node_local_classes(draft)
    lacking = [name for name in names if draft.nodes[name].attachments is None]
    known = [node.attachments for node in draft.nodes.values() if node.attachments] if lacking else []
    limits: dict[str, list[int | None]] = defaultdict(list)
    for driver, limit in (entry for attachments in known for entry in attachments.items()):
        limits[driver].append(limit)
    lowest = {
        driver: min((most for most in found if most is not None), default=None) for driver, found in limits.items()
    }
    if lowest:
        draft.nodes |= {name: replace(draft.nodes[name], attachments=lowest) for name in lacking}
        draft.assume(
            "An added node without a CSINode has the other nodes' CSI drivers, with their lowest attach limits"
        )


def mark_node_local_classes(draft: ClusterDraft) -> None:
    """Note that nodes were added whose local volumes and storage capacity are unknown."""
    storage = draft.storage
    delayed = {name for name, storage_class in storage.classes.items() if storage_class.waits_for_pod}
    if delayed <= storage.unknown_on_new_nodes:
        return
    hosts = {*draft.nodes, *(node.labels.get(HOSTNAME) for node in draft.nodes.values())}
    static = (volume for volume in draft.volumes.values() if volume.storage_class in delayed)
    rules = [
        *((report.storage_class, report.nodes.requirements) for report in storage.capacities.values() if report.nodes),
        *(
            (volume.storage_class, term.labels)
            for volume in static
            if not storage.classes[volume.storage_class].provisions
            for term in volume.node_terms or ()
        ),
    ]
    local = {name for name, requirements in rules if any(not hosts.isdisjoint(rule.values) for rule in requirements)}
    draft.storage = replace(storage, unknown_on_new_nodes=storage.unknown_on_new_nodes | local)


def topology_of_copy(storage: Storage, like: Node, name: str) -> dict[str, str]:
    """The labels by which CSI drivers name a node, for its copy, which must not reach the original's volumes."""
    return {key: name for keys in storage.topology_keys.values() for key in keys if like.labels.get(key) == like.name}


def _with_objects(draft: ClusterDraft, objects: Mapping[str, Mapping[str, Any]]) -> Storage:
    old = draft.storage
    classes = {**old.classes, **{name: written.build(draft.now) for name, written in objects["StorageClass"].items()}}
    defaults = [storage_class for storage_class in classes.values() if storage_class.default]
    keys = dict(old.topology_keys)
    for driver in (driver for node in objects["CSINode"].values() for driver in node.spec.drivers):
        keys[driver.name] = keys.get(driver.name, frozenset()).union(driver.topology_keys or ())
    return replace(
        old,
        classes=classes,
        # Of several defaults the newest counts, as in `GetDefaultClass`.
        default_class=min(defaults, key=lambda found: (-found.created, found.name)).name if defaults else "",
        drivers={**old.drivers, **{name: written.build() for name, written in objects["CSIDriver"].items()}},
        topology_keys=keys,
        capacities={**old.capacities, **{key: found.build() for key, found in objects["CSIStorageCapacity"].items()}},
        attachments={**old.attachments, **_attachments(draft, objects["VolumeAttachment"])},
    )


def _attachments(draft: ClusterDraft, objects: Mapping[str, Any]) -> dict[str, VolumeAttachment]:
    """Those that NodeVolumeLimits counts: the attachments of CSI volumes."""
    if not objects:
        return {}
    in_use = {
        (pod.node, claim.volume)
        for pod in draft.pods.values()
        for name in pod.template.claims
        if is_running(pod) and (claim := draft.claims.get(f"{pod.template.namespace}/{name}"))
    }
    found = {}
    for name, written in objects.items():
        spec = written.spec
        volume = draft.volumes.get(spec.source.persistent_volume_name)
        if spec.attacher and volume and volume.driver and volume.attachment:
            used = (spec.node_name, volume.name) in in_use
            found[name] = VolumeAttachment(spec.node_name, (spec.attacher, volume.attachment[1]), used)
    return found
