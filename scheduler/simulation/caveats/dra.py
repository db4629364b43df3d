"""What is not modelled, or not in the snapshot, about pods' DRA claims."""

from collections.abc import Iterator, Mapping, Sequence

from scheduler.dra import features as gates
from scheduler.dra.claims import CLASS_PREFIX
from scheduler.dra.features import Features
from scheduler.dra.gpus import DraGpus
from scheduler.dra.ledger import DeviceLedger
from scheduler.model.cluster import Unmodelled
from scheduler.model.dra import DeviceRequest, DraObjects
from scheduler.model.log import Op
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.model.words import listed

_UNKNOWN = (
    "Not predictable: these pods depend on a DRA resource claim, and are placed as if it fitted anywhere. "
    "The snapshot lacks their claims, the claims' templates, the DeviceClasses or the ResourceSlices."
)
_NOT_ALLOCATED = (
    "These pods depend on a DRA resource claim, which this scheduler does not allocate in this version and config. "
    "They are placed without their devices, and would not start."
)
_BINDING = "These pods got devices with binding conditions. They are taken to be bound at once."
_PIPELINED = (
    "These pods were pipelined with new DRA claims. Volcano may refuse to evict for such a pod, or never release the "
    "claims. They are taken to wait for their nodes as other pods do."
)
_NO_TIMESTAMP = (
    "These pods use a DRA claim that was allocated without an allocationTimestamp. A scheduler built on Kubernetes "
    "1.36 or later tries to add one, which the API server refuses, so it may never bind them."
)
_DEALLOCATION = (
    "These pods found no node for a DRA claim that was already allocated and that no other pod uses. "
    "kube-scheduler may deallocate it and try again, which is not modelled."
)
_SHARED_IN_GROUP = "In 1.36, a PodGroup's pods that share a new DRA claim may be put on nodes that lack its devices."
_TAINTED = (
    "These pods hold a DRA device with a NoExecute taint that they do not tolerate, or only for a time. Kubernetes "
    "evicts such pods, which is not modelled: they keep their devices and their room on the node."
)
_NO_RULES = "The snapshot has no DeviceTaintRules, so only their ResourceSlices taint devices."


def unmodelled(state: State, by_template: Mapping[Template, Sequence[str]]) -> Iterator[Unmodelled]:
    """`by_template` has the keys of the pods that the run had to place."""
    cluster = state.cluster
    if cluster.dra.slices or cluster.dra.taint_rules:
        if tainted := state.ledger(DeviceLedger).catch_up().tainted:
            yield Unmodelled(_TAINTED, tuple(sorted(tainted)), decisive=True)
        if drivers := sorted(state.ledger(DraGpus).networked):
            yield Unmodelled(f"The GPU metrics and the node map omit the network-attached GPUs of {listed(drivers)}.")
    requested = {name for pod in by_template for name in pod.requests}
    backed = {name for name in requested if name.startswith(CLASS_PREFIX) or name in cluster.dra.extended_resources}
    implicit = {pod for pod in by_template if not backed.isdisjoint(pod.requests)} if backed else set()
    if not (cluster.dra.classes or implicit or any(pod.resource_claims for pod in by_template)):
        return
    ledger = state.ledger(DeviceLedger).catch_up()
    features, of_cluster = ledger.features, list(_of_cluster(ledger, cluster.dra))
    placed = {key for op, key, *_ in state.log if op is Op.BIND or op is Op.PIPELINE}
    for template, keys in by_template.items():
        if template in implicit and "DeviceClass" not in cluster.kinds:
            yield Unmodelled(_UNKNOWN, tuple(keys), decisive=True)
        if not (template.resource_claims or (features and ledger.extended(template, features))):
            continue
        # A missing constraint can only hold a pod back, so it is not decisive for pods that never found a node.
        were_placed = not placed.isdisjoint(keys)
        if ledger.is_unknown(template, features or gates.EVERY_FEATURE):
            yield Unmodelled(_UNKNOWN, tuple(keys), decisive=were_placed or not template.resource_claims)
        elif features is None or template.scheduler not in ledger.schedulers:
            if were_placed:
                yield Unmodelled(_NOT_ALLOCATED, tuple(keys), decisive=True)
        else:
            for feature in (*of_cluster, *_of_template(template, ledger, features)):
                yield Unmodelled(feature, tuple(keys), decisive=True)
            named = [cluster.dra.claims[claim.key] for claim in ledger.claims_of(template).claims if claim.key]
            is_shared_in_group = template.scheduling_group and len(keys) > 1
            if features.minor == 36 and is_shared_in_group and not all(claim.allocation for claim in named):
                yield Unmodelled(_SHARED_IN_GROUP, tuple(keys), decisive=True)
            if were_placed and gates.BINDING_CONDITIONS in features and any(claim.lacks_timestamp for claim in named):
                yield Unmodelled(_NO_TIMESTAMP, tuple(keys), decisive=True)
            if gates.TAINT_RULES in features and "DeviceTaintRule" not in cluster.kinds:
                yield Unmodelled(_NO_RULES, tuple(keys))
    for feature, noted in ((_BINDING, ledger.awaits_binding), (_PIPELINED, ledger.pipelined)):
        if noted:
            yield Unmodelled(feature, tuple(sorted(noted)), decisive=True)
    if stuck := tuple(key for key in ledger.deallocatable if key not in placed):
        yield Unmodelled(_DEALLOCATION, stuck, decisive=True)


def _of_cluster(ledger: DeviceLedger, objects: DraObjects) -> Iterator[str]:
    if not (features := ledger.features):
        return
    slices = ledger.usage.slices
    for gate in features.unmodelled:
        yield f"The feature gate {gate}, in this version"
    for name in sorted({name for piece in slices for name in piece.unmodelled}):
        yield f"ResourceSlices with {name}"
    devices = ledger.usage.devices.values()
    if any(rule.has_selectors for rule in objects.taint_rules.values()):
        yield "DeviceTaintRules that select devices by class or by CEL"
    used = {
        gates.PARTITIONABLE: any(piece.reach is None or piece.counter_sets for piece in slices),
        gates.TAINTS: any(device.taints for device in devices) or objects.taint_rules,
        gates.TAINT_RULES: objects.taint_rules and gates.TAINTS in features,
        gates.CONSUMABLE_CAPACITY: any(device.shareable for device in devices),
        gates.BINDING_CONDITIONS: any(device.binding_conditions for device in devices),
    }
    yield from (_gate_off(gate) for gate, is_used in used.items() if is_used and features.doubts(gate))
    if ledger.unknown_holders:
        yield f"Which devices {listed(sorted(ledger.unknown_holders))} hold by DRA is not known."


def _of_template(pod: Template, ledger: DeviceLedger, features: Features) -> Iterator[str]:
    specs = [claim.spec for claim in ledger.claims_of(pod).claims]
    for name in sorted({name for spec in specs for name in spec.unmodelled}):
        yield f"DRA claims with {name}"
    used = {gate for spec in specs for request in spec.alternatives for gate in _gates_of(request)}
    used |= {gates.CONSUMABLE_CAPACITY for spec in specs for constraint in spec.constraints if constraint.distinct}
    yield from map(_gate_off, sorted(filter(features.doubts, used)))
    if pod in ledger.not_modelled:
        yield ledger.not_modelled[pod]


def _gates_of(request: DeviceRequest) -> list[str]:
    used = {
        gates.ADMIN_ACCESS: request.admin_access,
        gates.PRIORITIZED_LIST: request.is_subrequest,
        gates.CONSUMABLE_CAPACITY: request.capacity,
    }
    return [gate for gate, is_used in used.items() if is_used]


def _gate_off(gate: str) -> str:
    """The API server drops the fields of a gate that is off, so this cluster probably has it on."""
    return (
        f"The snapshot's DRA objects need the feature gate {gate}, which is off by default in this version. "
        "Set it in the scheduler's --feature-gates as the cluster does."
    )
