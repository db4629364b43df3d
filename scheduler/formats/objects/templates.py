"""Pod specs: applying the API server's defaults, and building the Template that equal pods share."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal
from weakref import WeakValueDictionary

import msgspec
from msgspec import Meta, field, structs

from scheduler.formats.objects.disks import DiskSources
from scheduler.formats.objects.metadata import ApiStruct, Int32, Metadata, Quantities, Seconds, to_thousandths
from scheduler.formats.objects.selectors import Affinity, SpreadConstraint
from scheduler.formats.objects.storage import EphemeralSource
from scheduler.model.interning import shared_base, shared_template, with_changes
from scheduler.model.nodes import BIND_MOUNT_OPTIONS, HOST_NETWORK_USER_NAMESPACE, RESTART_ALL_CONTAINERS
from scheduler.model.pods import TEMPLATE_ANNOTATIONS, Owner, PodClaim, Template, Toleration
from scheduler.model.requests import Container, Port, Thousandths, total_requests
from scheduler.model.scheduler_names import DEFAULT_SCHEDULER
from scheduler.model.selectors import Labels, Selector
from scheduler.model.storage import PodStorage

PortNumber = Annotated[int, Meta(ge=0, le=65535)]

# What the DefaultTolerationSeconds admission plugin adds to a pod that does not cover these taints itself.
DEFAULT_TOLERATIONS = (
    Toleration("node.kubernetes.io/not-ready", "Exists", "", "NoExecute", 300),
    Toleration("node.kubernetes.io/unreachable", "Exists", "", "NoExecute", 300),
)

SPEC_KEY = msgspec.json.Encoder(enc_hook=int)
"""Encodes parts of a manifest as a key that equal parts share."""
_BASES: WeakValueDictionary[bytes, Template] = WeakValueDictionary()


class Requirements(ApiStruct):
    requests: Quantities = {}
    limits: Quantities = {}


class ContainerPort(ApiStruct):
    container_port: PortNumber = 0
    host_port: PortNumber = 0
    protocol: Literal["", "TCP", "UDP", "SCTP"] = ""
    host_ip: str = field(default="", name="hostIP")


class RestartRule(ApiStruct):
    action: str = ""


class VolumeMount(ApiStruct):
    bind_mount_options: tuple[str, ...] = ()


class ContainerSpec(ApiStruct):
    name: str = ""
    image: str = ""
    resources: Requirements = field(default_factory=Requirements)
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()


class TolerationSpec(ApiStruct):
    key: str = ""
    operator: Literal["", "Equal", "Exists", "Gt", "Lt"] = ""
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None


class ClaimSource(ApiStruct):
    claim_name: str


class Present(ApiStruct):
    """A field of which only the presence matters."""


class EmptyDir(ApiStruct):
    medium: str = ""


class ImageSource(ApiStruct):
    reference: str = ""


class VolumeSpec(DiskSources):
    name: str = ""
    image: ImageSource | None = None
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    empty_dir: EmptyDir | None = None
    host_path: Present | None = None


class Gate(ApiStruct):
    name: str


class SchedulingGroup(ApiStruct):
    pod_group_name: str = ""


class PodResourceClaim(ApiStruct):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""

    def build(self) -> PodClaim:
        return PodClaim(self.name, self.resource_claim_name, self.resource_claim_template_name)


class PodSpec(ApiStruct):
    containers: Annotated[tuple[ContainerSpec, ...], Meta(min_length=1)]
    init_containers: tuple[ContainerSpec, ...] = ()
    node_name: str = ""
    scheduler_name: str = ""
    priority: Int32 | None = None
    priority_class_name: str = ""
    preemption_policy: Literal["", "Never", "PreemptLowerPriority"] = ""
    scheduling_gates: tuple[Gate, ...] = ()
    scheduling_group: SchedulingGroup | None = None
    workload_ref: Present | None = None
    resources: Requirements | None = None
    overhead: Quantities = {}
    host_network: bool = False
    host_users: bool = True
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: tuple[TolerationSpec, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[VolumeSpec, ...] = ()
    resource_claims: tuple[PodResourceClaim, ...] = ()
    runtime_class_name: str = ""
    termination_grace_period_seconds: int | None = None
    active_deadline_seconds: Seconds | None = None
    restart_policy: str = ""


class PodTemplate(ApiStruct):
    spec: PodSpec
    metadata: Metadata = field(default_factory=Metadata)


def build_template(
    spec: PodSpec,
    *,
    namespace: str = "default",
    labels: Labels | None = None,
    annotations: Labels | None = None,
    owner: Owner | None = None,
    other_owners: tuple[Owner, ...] = (),
    claims: tuple[str, ...] = (),
    new: bool = True,
    terminating: bool = False,
    resized: Mapping[str, Thousandths] | None = None,
) -> Template:
    """`new` means that the pod has not been through admission. `snapshot.admission` resolves its priority."""
    labels = labels or {}
    storage, local_volumes, features = volume_traits(spec)
    traits = {
        "annotations": template_annotations(annotations or {}),
        "volume_images": tuple([volume.image.reference for volume in spec.volumes if volume.image]),
        "terminating": terminating,
        "local_volumes": local_volumes,
    }
    plain = structs.replace(spec, node_name="", volumes=(), affinity=None, topology_spread_constraints=())
    key = SPEC_KEY.encode((plain, traits, features, new, resized))
    if (base := _BASES.get(key)) is None:
        base = _BASES[key] = shared_base(
            _of_spec(spec, new, resized or {}) | traits | {"features": frozenset(features)}
        )
    own = {
        "namespace": namespace,
        "labels": labels,
        "owner": owner,
        "other_owners": other_owners,
        "scheduling_group": spec.scheduling_group.pod_group_name if spec.scheduling_group else "",
        "spread": tuple([constraint.build(labels) for constraint in spec.topology_spread_constraints]),
        "claims": claims,
        "ephemeral_volumes": tuple(storage.ephemeral) if storage else (),
        "storage": storage,
    }
    # The API server has already merged matchLabelKeys into a live pod's affinity, from its labels at the time.
    own |= _of_affinity(spec.affinity, namespace, labels if new else {}) if spec.affinity else _NO_AFFINITY
    return shared_template(base, own)


def _of_spec(spec: PodSpec, new: bool, resized: Mapping[str, Thousandths]) -> dict[str, Any]:
    containers = tuple(_container(container, spec, resized) for container in spec.containers)
    init = tuple(_container(container, spec, resized, init=True) for container in spec.init_containers)
    pod_requests, pod_limits = _pod_resources(spec, containers, init)
    return {
        "scheduler": spec.scheduler_name or DEFAULT_SCHEDULER,
        "priority": spec.priority or 0,
        "priority_class": spec.priority_class_name,
        "preempts": spec.preemption_policy != "Never",
        "gates": tuple(gate.name for gate in spec.scheduling_gates),
        "names_workload": spec.workload_ref is not None,
        "node_features": _node_features(spec),
        "grace": 30 if spec.termination_grace_period_seconds is None else spec.termination_grace_period_seconds,
        "active_deadline_seconds": spec.active_deadline_seconds,
        "restart_policy": spec.restart_policy or "Always",
        "containers": containers,
        "init_containers": init,
        "pod_requests": pod_requests,
        "pod_limits": pod_limits,
        "overhead": to_thousandths(spec.overhead),
        "runtime_class": spec.runtime_class_name,
        "runtime_as_written": new and bool(spec.runtime_class_name or spec.overhead),
        "qos": _qos(containers + init, pod_requests, pod_limits),
        "node_selector": Selector.of(spec.node_selector),
        "tolerations": _tolerations(spec, new),
        "resource_claims": tuple(claim.build() for claim in spec.resource_claims),
    }


def _of_affinity(rules: Affinity, namespace: str, labels: Labels) -> dict[str, Any]:
    return {
        "node_affinity": rules.node_affinity.build(),
        "affinity": tuple([term.build(namespace, labels) for term in rules.pod_affinity.required]),
        "anti_affinity": tuple([term.build(namespace, labels) for term in rules.pod_anti_affinity.required]),
        "preferred": tuple(
            term.pod_affinity_term.build(namespace, labels, sign * term.weight)
            for sign, part in ((1, rules.pod_affinity), (-1, rules.pod_anti_affinity))
            for term in part.preferred
        ),
        "lists_namespaces": bool(rules.lists_namespaces),
    }


_NO_AFFINITY = _of_affinity(Affinity(), "", {})


def replace_template(template: Template, **changes: Any) -> Template:
    """The shared Template that equals this one with those fields changed."""
    return with_changes(template, changes)


def with_containers(template: Template, containers: tuple[Container, ...], init: tuple[Container, ...]) -> Template:
    qos = _qos(containers + init, template.pod_requests, template.pod_limits)
    return replace_template(template, containers=containers, init_containers=init, qos=qos)


def template_annotations(annotations: Labels) -> Labels:
    if TEMPLATE_ANNOTATIONS.isdisjoint(annotations):
        return {}
    return {key: annotations[key] for key in sorted(TEMPLATE_ANNOTATIONS.intersection(annotations))}


def claims_of(spec: PodSpec, pod: str) -> tuple[str, ...]:
    return tuple(
        volume.persistent_volume_claim.claim_name if volume.persistent_volume_claim else f"{pod}-{volume.name}"
        for volume in spec.volumes
        if volume.persistent_volume_claim or volume.ephemeral
    )


def volume_traits(spec: PodSpec) -> tuple[PodStorage | None, tuple[str, ...], list[str]]:
    """A Template's `storage`, `local_volumes` and `features`."""
    local, features = [], {"resource-claims"} if spec.resource_claims else set()
    disks, ephemeral = [], {}
    for volume in spec.volumes:
        if volume.host_path or (volume.empty_dir and volume.empty_dir.medium != "Memory"):
            local.append(volume.name)
        if volume.empty_dir or volume.host_path:
            features.add("local-storage")
        elif volume.ephemeral:
            ephemeral[volume.name] = volume.ephemeral.volume_claim_template.build()
        elif disk := volume.disk():
            disks.append(disk)
    storage = PodStorage(disks=tuple(disks), ephemeral=ephemeral) if disks or ephemeral else None
    return storage, tuple(local), sorted(features)


def _node_features(spec: PodSpec) -> tuple[str, ...]:
    """Mirrors `InferForScheduling` of each feature in component-helpers' `nodedeclaredfeatures`."""
    needed = [HOST_NETWORK_USER_NAMESPACE] if spec.host_network and not spec.host_users else []
    for container in spec.containers + spec.init_containers:
        for rule in container.restart_policy_rules:
            needed += [RESTART_ALL_CONTAINERS] * (rule.action == "RestartAllContainers")
        for mount in container.volume_mounts:
            needed += [BIND_MOUNT_OPTIONS] * bool(mount.bind_mount_options)
    return tuple(needed)


def _container(spec: ContainerSpec, pod: PodSpec, resized: Mapping[str, Thousandths], init: bool = False) -> Container:
    ports = ((port.host_port or (port.container_port if pod.host_network else 0), port) for port in spec.ports)
    return Container(
        name=spec.name,
        image=spec.image,
        requests=to_thousandths(spec.resources.limits | spec.resources.requests),
        limits=to_thousandths(spec.resources.limits),
        resized=resized.get(spec.name),
        sidecar=init and spec.restart_policy == "Always",
        host_ports=tuple(Port(host, port.protocol or "TCP", port.host_ip or "0.0.0.0") for host, port in ports if host),
    )


def _pod_resources(
    spec: PodSpec, containers: tuple[Container, ...], init: tuple[Container, ...]
) -> tuple[Thousandths, Thousandths]:
    """Pod-level requests and limits, defaulted as in the API server's `defaultPodRequests`."""
    if not spec.resources:
        return {}, {}
    requests, limits = to_thousandths(spec.resources.requests), to_thousandths(spec.resources.limits)
    if limits:
        total = total_requests(containers, init, {}, {})
        summed = {name: total[name] * unit for name, unit in (("cpu", 1), ("memory", 1000)) if name in total}
        requests = limits | summed | requests
    supported = {name: amount for name, amount in requests.items() if name.startswith(("cpu", "memory", "hugepages-"))}
    return supported, limits


def _qos(containers: tuple[Container, ...], pod_requests: Thousandths, pod_limits: Thousandths) -> str:
    """The QoS class, as in Kubernetes' `ComputePodQOS`."""
    of_containers = [(container.requests, container.limits) for container in containers]
    parts = [(pod_requests, pod_limits)] if pod_requests else of_containers
    pairs = [(requests.get(name, 0), limits.get(name, 0)) for requests, limits in parts for name in ("cpu", "memory")]
    if not any(map(any, pairs)):
        return "BestEffort"
    return "Guaranteed" if all(request == limit > 0 for request, limit in pairs) else "Burstable"


def _tolerations(spec: PodSpec, new: bool) -> tuple[Toleration, ...]:
    own = [
        Toleration(rule.key, rule.operator or "Equal", rule.value, rule.effect, rule.toleration_seconds)
        for rule in spec.tolerations
    ]
    covered = {toleration.key for toleration in own if toleration.effect in ("", "NoExecute")}
    return (*own, *(default for default in DEFAULT_TOLERATIONS if new and covered.isdisjoint((default.key, ""))))
