"""The short form of "add a workload": a few fields that stand for a manifest."""

import re
from collections.abc import Mapping
from typing import Any, Literal, get_args

from msgspec import Struct

from scheduler import limits
from scheduler.errors import InputError
from scheduler.formats.objects.selectors import PREFERRED, REQUIRED
from scheduler.formats.selector_text import checked_key, checked_value, parse_label_selector, parse_requirements
from scheduler.formats.validation import errors_at
from scheduler.model.annotations import QUEUE_NAME, TASK_GROUP, TASK_GROUPS
from scheduler.model.cluster import Manifest
from scheduler.model.nodes import HOSTNAME
from scheduler.model.quantities import parse_resources, parse_thousandths
from scheduler.workloads.task_groups import encode_task_groups, task_group

ShortKind = Literal["Deployment", "StatefulSet", "Job", "VolcanoJob"]

POD_AFFINITIES = {"pod_affinity": "podAffinity", "pod_anti_affinity": "podAntiAffinity"}

_WEIGHT = 100
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class ShortWorkload(Struct, frozen=True, kw_only=True):
    """Amounts are what each pod asks for. An empty one is not requested."""

    name: str
    kind: ShortKind = "Deployment"
    namespace: str = "default"
    replicas: int = 1
    cpu: str = ""
    memory: str = ""
    gpus: int = 0
    gpu_resource: str = "nvidia.com/gpu"
    queue: str = ""
    """A Volcano or YuniKorn queue."""
    priority_class: str = ""
    min_available: int | None = None
    """The size of the gang. A Volcano Job's is all its pods unless this is set; other kinds have none."""
    node_selector: Mapping[str, str] = {}
    tolerate: tuple[str, ...] = ()
    """Keys of taints."""
    scheduler: str = ""
    """Empty for the scheduler under test."""
    labels: Mapping[str, str] = {}
    """The pods' labels. `app` defaults to the workload's name."""
    node_affinity: str = ""
    """Nodes that a pod must be on, as a label selector: `zone in (a, b), !spot`."""
    preferred_node_affinity: str = ""
    pod_affinity: str = ""
    """Pods to share a topology domain with, as a label selector."""
    pod_affinity_topology: str = HOSTNAME
    pod_affinity_preferred: bool = False
    pod_anti_affinity: str = ""
    pod_anti_affinity_topology: str = HOSTNAME
    pod_anti_affinity_preferred: bool = False
    spread_topology: str = ""
    """The key of the node label over whose values the pods are spread."""
    max_skew: int = 1
    spread_preferred: bool = False


def short_workload(form: ShortWorkload) -> Manifest:
    """The manifest that the form stands for. An error's `place` is the field at fault."""
    _check(form)
    labels = {"app": form.name, **form.labels}
    requests = {name: amount.strip() for name, amount in (("cpu", form.cpu), ("memory", form.memory)) if amount.strip()}
    devices = {form.gpu_resource: str(form.gpus)} if form.gpus else {}
    resources = _without_empty(requests=requests | devices, limits=devices)
    pod = _without_empty(
        schedulerName=form.scheduler,
        priorityClassName=form.priority_class,
        nodeSelector=dict(form.node_selector),
        tolerations=[{"key": key, "operator": "Exists"} for key in form.tolerate],
        affinity=_affinity(form),
        topologySpreadConstraints=[spread_constraint(form)] if form.spread_topology else [],
        containers=[_without_empty(name="main", image=form.name, resources=resources)],
    )
    meta: dict[str, Any] = {"name": form.name, "namespace": form.namespace}
    if form.kind == "VolcanoJob":
        task = {"name": "worker", "replicas": form.replicas, "template": {"metadata": {"labels": labels}, "spec": pod}}
        spec = _without_empty(
            schedulerName=form.scheduler,
            queue=form.queue,
            priorityClassName=form.priority_class,
            minAvailable=form.min_available or form.replicas,
            tasks=[task],
        )
        return {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": meta, "spec": spec}

    # The scheduler is not known yet, so the queue and the gang are written for both Volcano and YuniKorn.
    annotations = {"yunikorn.apache.org/app-id": f"{form.namespace}-{form.name}"}
    if form.queue:
        annotations |= {QUEUE_NAME: form.queue, "yunikorn.apache.org/queue": form.queue}
    if form.min_available:
        meta["annotations"] = {"scheduling.volcano.sh/group-min-member": str(form.min_available)}
        group = task_group("main", form.min_available, parse_resources(requests | devices), pod)
        annotations |= {TASK_GROUP: "main", TASK_GROUPS: encode_task_groups([group])}
    template = {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod}
    if form.kind == "Job":
        template["spec"] = pod | {"restartPolicy": "Never"}
        spec = {"parallelism": form.replicas, "completions": form.replicas, "template": template}
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": meta, "spec": spec}
    spec = {"replicas": form.replicas, "selector": {"matchLabels": {"app": labels["app"]}}, "template": template}
    if form.kind == "StatefulSet":
        spec["podManagementPolicy"] = "Parallel"
    return {"apiVersion": "apps/v1", "kind": form.kind, "metadata": meta, "spec": spec}


def spread_constraint(form: ShortWorkload) -> dict[str, Any]:
    return {
        "maxSkew": form.max_skew,
        "topologyKey": form.spread_topology,
        "whenUnsatisfiable": "ScheduleAnyway" if form.spread_preferred else "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": form.labels.get("app", form.name)}},
    }


def _affinity(form: ShortWorkload) -> dict[str, Any]:
    nodes: dict[str, Any] = {}
    with errors_at("node_affinity"):
        if terms := parse_requirements(form.node_affinity, of_nodes=True):
            nodes[REQUIRED] = {"nodeSelectorTerms": [{"matchExpressions": terms}]}
    with errors_at("preferred_node_affinity"):
        if terms := parse_requirements(form.preferred_node_affinity, of_nodes=True):
            nodes[PREFERRED] = [{"weight": _WEIGHT, "preference": {"matchExpressions": terms}}]
    affinity = _without_empty(nodeAffinity=nodes)
    for field, key in POD_AFFINITIES.items():
        with errors_at(field):
            if not (selector := parse_label_selector(getattr(form, field))):
                continue
        with errors_at(f"{field}_topology"):
            term = {"labelSelector": selector, "topologyKey": checked_key(getattr(form, f"{field}_topology"))}
        preferred = {PREFERRED: [{"weight": _WEIGHT, "podAffinityTerm": term}]}
        affinity[key] = preferred if getattr(form, f"{field}_preferred") else {REQUIRED: [term]}
    return affinity


def _check(form: ShortWorkload) -> None:
    if form.kind not in get_args(ShortKind):
        raise InputError(f"choose one of {', '.join(get_args(ShortKind))}", place="kind")
    for place, name in (("name", form.name), ("namespace", form.namespace)):
        if not _NAME.fullmatch(name):
            raise InputError("use up to 63 lower-case letters, digits and inner dashes", place=place)
    if form.replicas < 1:
        raise InputError("it must be at least 1", place="replicas")
    limits.REPLICAS.check(form.replicas, place="replicas")
    if form.min_available is not None and not 1 <= form.min_available <= form.replicas:
        raise InputError(f"it must be from 1 to the {form.replicas} replicas", place="min_available")
    for place, amount in (("cpu", form.cpu), ("memory", form.memory), ("gpus", str(form.gpus))):
        with errors_at(place):
            if amount.strip() and (parse_thousandths(amount) < 0 or not re.search("[0-9]", amount)):
                raise InputError("it must be a number from 0, with or without a unit")
    if 0 < parse_thousandths(form.memory.strip() or 0) < 2**20 * 1000:
        raise InputError(f"{form.memory} is less than 1Mi; give a unit, as in 512Mi or 4Gi", place="memory")
    if form.gpus and "/" not in form.gpu_resource:
        raise InputError("give the resource's full name, with its vendor's domain and a slash", place="gpu_resource")
    for place, labels in (("labels", form.labels), ("node_selector", form.node_selector)):
        with errors_at(place):
            for key, value in labels.items():
                checked_key(key)
                checked_value(value)
    with errors_at("spread_topology"):
        if form.spread_topology:
            checked_key(form.spread_topology)
    if form.max_skew < 1:
        raise InputError("it must be at least 1", place="max_skew")


def _without_empty(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
