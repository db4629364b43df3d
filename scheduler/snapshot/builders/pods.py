"""Pods."""

from sys import intern
from typing import Literal

import msgspec
from msgspec import field

from scheduler.model.pods import Pod, Template
from scheduler.model.requests import Thousandths
from scheduler.snapshot.builders.metadata import Condition, Object, Quantities, Time, Written, thousandths
from scheduler.snapshot.builders.templates import (
    PodSpec,
    Requirements,
    build_template,
    claims_of,
    ephemeral_volumes_of,
    features_of,
    local_volumes_of,
    template_annotations,
)

_KEY = msgspec.json.Encoder(enc_hook=int)


class ContainerStatus(Written):
    name: str = ""
    resources: Requirements | None = None
    allocated_resources: Quantities = {}


class PodStatus(Written):
    phase: Literal["", "Pending", "Running", "Succeeded", "Failed", "Unknown"] = ""
    nominated_node_name: str = ""
    start_time: Time | None = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resize: str = ""


class PodObject(Object, kw_only=True):
    spec: PodSpec
    status: PodStatus = field(default_factory=PodStatus)


class PodBuilder:
    """Builds each template once, however many pods have it."""

    def __init__(self) -> None:
        self._templates: dict[bytes, Template] = {}

    def build(self, written: PodObject) -> Pod:
        """A pod with no creation time gets 0."""
        meta, status = written.metadata, written.status
        ready, ready_changed, message = False, None, ""
        for each in status.conditions:
            if each.type == "Ready":
                ready, ready_changed = each.status == "True", each.last_transition_time
            elif each.type == "PodScheduled" and each.status == "False":
                message = intern(each.message)
        if written.spec.node_name and all(each.type != "Ready" for each in status.conditions):
            ready = status.phase == "Running" or not (meta.uid or status.phase)
        template = self._template(written)
        grace_ends = meta.deletion_timestamp.timestamp() if meta.deletion_timestamp else None
        grace = template.grace if meta.deletion_grace_period_seconds is None else meta.deletion_grace_period_seconds
        return Pod(
            key=meta.key,
            name=meta.name,
            template=template,
            uid=meta.uid_as("Pod"),
            created=meta.created(0.0),
            started=status.start_time.timestamp() if status.start_time else None,
            node=intern(written.spec.node_name),
            nominated=status.nominated_node_name,
            phase=status.phase or ("Running" if ready else "Pending"),
            ready=ready,
            ready_changed=ready_changed.timestamp() if ready_changed else None,
            deleted=None if grace_ends is None else grace_ends - grace,
            grace_ends=grace_ends,
            annotations=meta.annotations,
            message=message,
        )

    def _template(self, written: PodObject) -> Template:
        meta, spec = written.metadata, written.spec
        claims = claims_of(spec, meta.name) if spec.volumes else ()
        of_volumes = (
            (sorted(features_of(spec)), ephemeral_volumes_of(spec), local_volumes_of(spec)) if spec.volumes else None
        )
        traits = {
            "namespace": meta.space,
            "labels": meta.labels,
            "annotations": template_annotations(meta.annotations),
            "owner": (owner := meta.owner),
            "other_owners": meta.other_owners if len(meta.owner_references) > (owner is not None) else (),
            "claims": claims,
            "new": not meta.uid,
            "terminating": meta.deletion_timestamp is not None,
            "resized": _resized(spec, written.status) if written.status.container_statuses else None,
        }
        key = _KEY.encode((msgspec.structs.replace(spec, node_name="", volumes=()), of_volumes, traits))
        if key not in self._templates:
            self._templates[key] = build_template(spec, **traits)  # type: ignore[arg-type]
        return self._templates[key]


def _resized(spec: PodSpec, status: PodStatus) -> dict[str, Thousandths]:
    """What each container holds, where that is not what it asks for."""
    infeasible = status.resize == "Infeasible" or any(
        each.type == "PodResizePending" and each.reason == "Infeasible" for each in status.conditions
    )
    statuses = {each.name: each for each in (*status.container_statuses, *status.init_container_statuses)}
    resized: dict[str, Thousandths] = {}
    for container in (*spec.containers, *(each for each in spec.init_containers if each.restart_policy == "Always")):
        if not (found := statuses.get(container.name)) or not found.resources:
            continue
        asked = container.resources.limits | container.resources.requests
        parts = [found.resources.requests, found.allocated_resources, {} if infeasible else asked]
        held = {name: max(part[name] for part in parts if name in part) for name in set().union(*parts)}
        if held != asked:
            resized[container.name] = thousandths(held)
    return resized
