"""A pod's spec, defaulted as the API server would, to its one shared Template."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, Literal
from weakref import WeakValueDictionary

import msgspec
from msgspec import Meta, field

from scheduler.model.pods import TEMPLATE_ANNOTATIONS, Owner, Template, Toleration
from scheduler.model.requests import Container, Port, Thousandths, total_requests
from scheduler.model.selectors import Labels, Selector
from scheduler.snapshot.builders.metadata import Int32, Metadata, Quantities, Seconds, Written, thousandths
from scheduler.snapshot.builders.selectors import Affinity, SpreadConstraint

PortNumber = Annotated[int, Meta(ge=0, le=65535)]

_DISKS = ("gce_persistent_disk", "aws_elastic_block_store", "rbd", "iscsi")
_EVICTING_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_FIELDS = tuple(each.name for each in dataclasses.fields(Template))
_FINGERPRINT = msgspec.json.Encoder(order="deterministic")
_INTERNED: WeakValueDictionary[bytes, Template] = WeakValueDictionary()


class Requirements(Written):
    requests: Quantities = {}
    limits: Quantities = {}


class ContainerPort(Written):
    container_port: PortNumber = 0
    host_port: PortNumber = 0
    protocol: Literal["", "TCP", "UDP", "SCTP"] = ""
    host_ip: str = field(default="", name="hostIP")


class ContainerSpec(Written):
    name: str = ""
    image: str = ""
    resources: Requirements = field(default_factory=Requirements)
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""


class TolerationSpec(Written):
    key: str = ""
    operator: Literal["", "Equal", "Exists", "Gt", "Lt"] = ""
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None


class ClaimSource(Written):
    claim_name: str


class Present(Written):
    """A field of which only the presence matters."""


class EmptyDir(Written):
    medium: str = ""


class VolumeSpec(Written):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None
    empty_dir: EmptyDir | None = None
    host_path: Present | None = None
    gce_persistent_disk: Present | None = None
    aws_elastic_block_store: Present | None = None
    rbd: Present | None = None
    iscsi: Present | None = None


class Gate(Written):
    name: str


class PodSpec(Written):
    containers: Annotated[tuple[ContainerSpec, ...], Meta(min_length=1)]
    init_containers: tuple[ContainerSpec, ...] = ()
    node_name: str = ""
    scheduler_name: str = ""
    priority: Int32 | None = None
    priority_class_name: str = ""
    preemption_policy: Literal["", "Never", "PreemptLowerPriority"] = ""
    scheduling_gates: tuple[Gate, ...] = ()
    resources: Requirements | None = None
    overhead: Quantities = {}
    host_network: bool = False
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: tuple[TolerationSpec, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[VolumeSpec, ...] = ()
    resource_claims: tuple[Present, ...] = ()
    runtime_class_name: str = ""
    termination_grace_period_seconds: int | None = None
    active_deadline_seconds: Seconds | None = None
    restart_policy: str = ""


class PodTemplate(Written):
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
    """`new` is a pod that admission has yet to see. Its priority is left to `admission.admit`."""
    labels = labels or {}
    containers = tuple(_container(each, spec, resized or {}) for each in spec.containers)
    init = tuple(_container(each, spec, resized or {}, init=True) for each in spec.init_containers)
    pod_requests, pod_limits = _pod_level(spec, containers, init)
    rules = spec.affinity or Affinity()
    # Admission has put the label keys into a live pod's affinity, from the labels that it had then.
    own = labels if new else {}
    return _interned(
        Template(
            namespace=namespace,
            labels=labels,
            annotations=template_annotations(annotations or {}),
            scheduler=spec.scheduler_name or "default-scheduler",
            owner=owner,
            other_owners=other_owners,
            priority=spec.priority or 0,
            priority_class=spec.priority_class_name,
            preempts=spec.preemption_policy != "Never",
            gates=tuple(each.name for each in spec.scheduling_gates),
            terminating=terminating,
            grace=30 if spec.termination_grace_period_seconds is None else spec.termination_grace_period_seconds,
            active_deadline_seconds=spec.active_deadline_seconds,
            restart_policy=spec.restart_policy or "Always",
            containers=containers,
            init_containers=init,
            pod_requests=pod_requests,
            overhead=thousandths(spec.overhead),
            qos=_qos(containers + init, pod_requests, pod_limits),
            node_selector=Selector.of(spec.node_selector),
            node_affinity=rules.node_affinity.build(),
            tolerations=_tolerations(spec, new),
            affinity=tuple(each.build(namespace, own) for each in rules.pod_affinity.required),
            anti_affinity=tuple(each.build(namespace, own) for each in rules.pod_anti_affinity.required),
            preferred=tuple(
                each.pod_affinity_term.build(namespace, own, sign * each.weight)
                for sign, part in ((1, rules.pod_affinity), (-1, rules.pod_anti_affinity))
                for each in part.preferred
            ),
            spread=tuple(each.build(labels) for each in spec.topology_spread_constraints),
            claims=claims,
            ephemeral_volumes=ephemeral_volumes_of(spec),
            local_volumes=local_volumes_of(spec),
            features=features_of(spec),
        )
    )


def changed(template: Template, **changes: Any) -> Template:
    """The one template that differs from this in those fields."""
    return _interned(dataclasses.replace(template, **changes))


def template_annotations(annotations: Labels) -> Labels:
    return {key: annotations[key] for key in sorted(TEMPLATE_ANNOTATIONS.intersection(annotations))}


def claims_of(spec: PodSpec, pod: str) -> tuple[str, ...]:
    return tuple(
        each.persistent_volume_claim.claim_name if each.persistent_volume_claim else f"{pod}-{each.name}"
        for each in spec.volumes
        if each.persistent_volume_claim or each.ephemeral
    )


def ephemeral_volumes_of(spec: PodSpec) -> tuple[str, ...]:
    return tuple(volume.name for volume in spec.volumes if volume.ephemeral)


def local_volumes_of(spec: PodSpec) -> tuple[str, ...]:
    return tuple(
        volume.name
        for volume in spec.volumes
        if volume.host_path or (volume.empty_dir and volume.empty_dir.medium != "Memory")
    )


def features_of(spec: PodSpec) -> frozenset[str]:
    features = {"resource-claims"} if spec.resource_claims else set()
    for volume in spec.volumes:
        if volume.empty_dir or volume.host_path:
            features.add("local-storage")
        elif any(getattr(volume, disk) for disk in _DISKS):
            features.add("inline-disk")
    return frozenset(features)


def _interned(template: Template) -> Template:
    return _INTERNED.setdefault(_FINGERPRINT.encode([getattr(template, name) for name in _FIELDS]), template)


def _container(spec: ContainerSpec, pod: PodSpec, resized: Mapping[str, Thousandths], init: bool = False) -> Container:
    ports = ((each.host_port or (each.container_port if pod.host_network else 0), each) for each in spec.ports)
    return Container(
        name=spec.name,
        image=spec.image,
        requests=thousandths(spec.resources.limits | spec.resources.requests),
        limits=thousandths(spec.resources.limits),
        resized=resized.get(spec.name),
        sidecar=init and spec.restart_policy == "Always",
        host_ports=tuple(
            Port(number, each.protocol or "TCP", each.host_ip or "0.0.0.0") for number, each in ports if number
        ),
    )


def _pod_level(
    spec: PodSpec, containers: tuple[Container, ...], init: tuple[Container, ...]
) -> tuple[Thousandths, Thousandths]:
    if not spec.resources:
        return {}, {}
    requests, limits = thousandths(spec.resources.requests), thousandths(spec.resources.limits)
    if limits:
        total = total_requests(containers, init, {}, {})
        summed = {name: total[name] * unit for name, unit in (("cpu", 1), ("memory", 1000)) if name in total}
        requests = limits | summed | requests
    supported = {name: each for name, each in requests.items() if name.startswith(("cpu", "memory", "hugepages-"))}
    return supported, limits


def _qos(containers: tuple[Container, ...], pod_requests: Thousandths, pod_limits: Thousandths) -> str:
    parts = [(pod_requests, pod_limits)] if pod_requests else [(each.requests, each.limits) for each in containers]
    pairs = [(requests.get(name, 0), limits.get(name, 0)) for requests, limits in parts for name in ("cpu", "memory")]
    if not any(map(any, pairs)):
        return "BestEffort"
    return "Guaranteed" if all(request == limit > 0 for request, limit in pairs) else "Burstable"


def _tolerations(spec: PodSpec, new: bool) -> tuple[Toleration, ...]:
    own = [
        Toleration(each.key, each.operator or "Equal", each.value, each.effect, each.toleration_seconds)
        for each in spec.tolerations
    ]
    covered = {each.key for each in own if each.effect in ("", "NoExecute")}
    lacking = [key for key in _EVICTING_TAINTS if new and covered.isdisjoint((key, ""))]
    return (*own, *(Toleration(key, "Exists", "", "NoExecute", 300) for key in lacking))
