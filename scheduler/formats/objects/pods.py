"""Pod manifests, and building the model's pods from them."""

from collections import defaultdict
from sys import intern
from typing import Literal

import msgspec
from msgspec import field

from scheduler.formats.objects import templates
from scheduler.formats.objects.metadata import ApiStruct, Condition, Object, Quantities, Time, to_thousandths
from scheduler.formats.objects.templates import SPEC_KEY, PodResourceClaim, PodSpec, Requirements
from scheduler.model.interning import relabelled
from scheduler.model.pods import Pod, Template
from scheduler.model.requests import Thousandths
from scheduler.model.resizes import Reported, status_totals


class ContainerStatus(ApiStruct):
    name: str = ""
    restart_count: int = 0
    resources: Requirements | None = None
    allocated_resources: Quantities = {}


class RequestMapping(ApiStruct):
    resource_name: str = ""


class ExtendedClaimStatus(ApiStruct):
    request_mappings: tuple[RequestMapping, ...] = ()


class PodStatus(ApiStruct):
    phase: Literal["", "Pending", "Running", "Succeeded", "Failed", "Unknown"] = ""
    nominated_node_name: str = ""
    start_time: Time | None = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resize: str = ""
    resources: Requirements | None = None
    allocated_resources: Quantities = {}
    resource_claim_statuses: tuple[PodResourceClaim, ...] = ()
    extended_resource_claim_status: ExtendedClaimStatus | None = None


class PodObject(Object, kw_only=True):
    spec: PodSpec
    status: PodStatus = field(default_factory=PodStatus)


class PodBuilder:
    """Builds pods, and each distinct template only once."""

    def __init__(self) -> None:
        self._templates: dict[bytes, dict[bytes, Template]] = defaultdict(dict)
        """By all but labels and claims, in which a StatefulSet's pods differ, and then by those."""
        self._with_status: dict[tuple[Template, bytes], Template] = {}

    def build(self, written: PodObject) -> Pod:
        """A pod with no creationTimestamp gets the time 0, which the loader replaces."""
        meta, status = written.metadata, written.status
        ready, ready_changed, scheduled, message, disrupted = False, None, None, "", False
        for condition in status.conditions:
            if condition.type == "Ready":
                ready, ready_changed = condition.status == "True", condition.last_transition_time
            elif condition.type == "PodScheduled" and condition.status == "False":
                message = intern(condition.message)
            elif condition.type == "DisruptionTarget":
                disrupted = condition.status == "True"
            elif condition.type == "PodScheduled":
                scheduled = condition.last_transition_time
        if written.spec.node_name and all(condition.type != "Ready" for condition in status.conditions):
            ready = status.phase == "Running" or not (meta.uid or status.phase)
        template = self._template(written)
        grace_ends = meta.deletion_timestamp.timestamp() if meta.deletion_timestamp else None
        grace = template.grace if meta.deletion_grace_period_seconds is None else meta.deletion_grace_period_seconds
        return Pod(
            key=meta.key,
            name=meta.name,
            template=template,
            uid=meta.effective_uid("Pod"),
            created=meta.created(0.0),
            scheduled=scheduled.timestamp() if scheduled else None,
            started=status.start_time.timestamp() if status.start_time else None,
            node=intern(written.spec.node_name),
            nominated=status.nominated_node_name,
            phase=status.phase or ("Running" if ready else "Pending"),
            ready=ready,
            ready_changed=ready_changed.timestamp() if ready_changed else None,
            deleted=None if grace_ends is None else grace_ends - grace,
            grace_ends=grace_ends,
            disrupted=disrupted,
            tracked="batch.kubernetes.io/job-tracking" in meta.finalizers,
            restarts=_restarts(status) if template.restart_policy == "OnFailure" else 0,
            annotations=meta.annotations,
            message=message,
        )

    def _template(self, written: PodObject) -> Template:
        meta, spec = written.metadata, written.spec
        claims = templates.claims_of(spec, meta.name) if spec.volumes else ()
        of_volumes = templates.volume_traits(spec) if spec.volumes else None
        traits = {
            "namespace": meta.effective_namespace,
            "annotations": templates.template_annotations(meta.annotations),
            "owner": (owner := meta.owner),
            "other_owners": meta.other_owners if len(meta.owner_references) > (owner is not None) else (),
            "new": not meta.uid,
            "terminating": meta.deletion_timestamp is not None,
            "resized": _resized(spec, written.status) if written.status.container_statuses else None,
        }
        images = [volume.image for volume in spec.volumes if volume.image] if spec.volumes else None
        key = SPEC_KEY.encode(
            (msgspec.structs.replace(spec, node_name="", volumes=()), of_volumes, images, *traits.values())
        )
        siblings, own = self._templates[key], SPEC_KEY.encode((meta.labels, claims))
        if (template := siblings.get(own)) is None:
            if siblings and not _has_label_keys(spec):
                template = relabelled(next(iter(siblings.values())), meta.labels, claims)
            else:
                template = templates.build_template(spec, labels=meta.labels, claims=claims, **traits)  # type: ignore[arg-type]
            siblings[own] = template
        if traits["resized"] or written.status.resources:
            return self._with_status_totals(template, written.status)
        return template

    def _with_status_totals(self, template: Template, status: PodStatus) -> Template:
        parts, infeasible = status.container_statuses + status.init_container_statuses, _is_infeasible(status)
        amounts = [(part.name, part.resources, part.allocated_resources) for part in parts]
        key = template, SPEC_KEY.encode((amounts, status.resources, status.allocated_resources, infeasible))
        if key not in self._with_status:
            of_pod = _reported(status) if status.resources else None
            of_containers = {part.name: _reported(part) for part in parts}
            totals = status_totals(template, of_pod, of_containers, infeasible=infeasible)
            self._with_status[key] = templates.replace_template(template, status_totals=totals)
        return self._with_status[key]


def _has_label_keys(spec: PodSpec) -> bool:
    """Whether a selector of the pod takes values from the pod's own labels."""
    for rules in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity) if spec.affinity else ():
        for term in (*rules.required, *[wish.pod_affinity_term for wish in rules.preferred]):
            if term.match_label_keys or term.mismatch_label_keys:
                return True
    return any(constraint.match_label_keys for constraint in spec.topology_spread_constraints)


def _reported(status: PodStatus | ContainerStatus) -> Reported:
    actuated = status.resources.requests if status.resources else {}
    return Reported(to_thousandths(status.allocated_resources), to_thousandths(actuated))


def _is_infeasible(status: PodStatus) -> bool:
    return status.resize == "Infeasible" or any(
        condition.type == "PodResizePending" and condition.reason == "Infeasible" for condition in status.conditions
    )


def _restarts(status: PodStatus) -> int:
    return sum(container.restart_count for container in (*status.init_container_statuses, *status.container_statuses))


def _resized(spec: PodSpec, status: PodStatus) -> dict[str, Thousandths]:
    """The resources of each container whose in-place resize is pending. Mirrors upstream's `determineContainerReqs`."""
    infeasible = _is_infeasible(status)
    statuses = {found.name: found for found in (*status.container_statuses, *status.init_container_statuses)}
    resized: dict[str, Thousandths] = {}
    for container in (*spec.containers, *(init for init in spec.init_containers if init.restart_policy == "Always")):
        if not (found := statuses.get(container.name)) or not found.resources:
            continue
        requested = container.resources.limits | container.resources.requests
        parts = [found.resources.requests, found.allocated_resources, {} if infeasible else requested]
        effective = {name: max(part[name] for part in parts if name in part) for name in set().union(*parts)}
        if effective != requested:
            resized[container.name] = to_thousandths(effective)
    return resized
