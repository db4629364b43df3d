"""Showing a manifest in the workload form, and changing in it only what the user changed in the form."""

from contextlib import suppress
from copy import deepcopy
from typing import Any

from msgspec import structs

from scheduler.errors import InputError
from scheduler.formats.objects.selectors import PREFERRED, REQUIRED
from scheduler.formats.selector_text import format_selector
from scheduler.model.annotations import QUEUE_NAME
from scheduler.model.cluster import Manifest
from scheduler.scenario.short_form import POD_AFFINITIES, ShortKind, ShortWorkload, short_workload, spread_constraint
from scheduler.snapshot.resources import resource_of

_KINDS: dict[tuple[str, str], ShortKind] = {
    ("apps", "Deployment"): "Deployment",
    ("apps", "StatefulSet"): "StatefulSet",
    ("batch", "Job"): "Job",
    ("batch.volcano.sh", "Job"): "VolcanoJob",
}
# These have defaults, so a manifest may lack what the form shows.
_DEFAULTED = frozenset({"namespace", "replicas", "parallelism", "minAvailable"})
_ONE_ITEM = frozenset({"tasks", "containers"})
_ABSENT: Any = object()


def short_form_of(manifest: Manifest) -> ShortWorkload | None:
    """A manifest as the form's fields. None unless it is of a kind that the form makes, with only one container."""
    resource = resource_of(manifest)
    if not resource or not (kind := _KINDS.get((resource.group, resource.kind))):
        return None
    meta, spec = manifest["metadata"], manifest.get("spec", {})
    if "generateName" in meta or (kind == "VolcanoJob" and len(spec.get("tasks", ())) != 1):
        return None
    template = _holder(manifest).get("template", {})
    pod, annotations = template.get("spec", {}), template.get("metadata", {}).get("annotations", {})
    if len(pod.get("containers", ())) != 1:
        return None
    resources = pod["containers"][0].get("resources", {})
    requests = resources.get("requests", {})
    devices = {name: str(amount) for name, amount in (resources.get("limits", {}) | requests).items() if "/" in name}
    device = next((name for name, amount in devices.items() if amount.isdigit() and int(amount)), "")
    gang = str(spec.get("minAvailable") or meta.get("annotations", {}).get("scheduling.volcano.sh/group-min-member"))
    keyed = [rule for rule in pod.get("tolerations", ()) if rule.keys() == {"key", "operator"}]
    form = ShortWorkload(
        name=meta["name"],
        namespace=meta.get("namespace", "default"),
        kind=kind,
        replicas=_holder(manifest).get("parallelism" if kind == "Job" else "replicas", int(kind != "VolcanoJob")),
        cpu=str(requests.get("cpu", "")),
        memory=str(requests.get("memory", "")),
        gpus=int(devices.get(device, 0)),
        gpu_resource=device,
        queue=spec.get("queue") or annotations.get(QUEUE_NAME) or annotations.get("yunikorn.apache.org/queue", ""),
        priority_class=pod.get("priorityClassName") or spec.get("priorityClassName", ""),
        min_available=int(gang) if gang.isdigit() else None,
        node_selector=pod.get("nodeSelector", {}),
        tolerate=tuple(rule["key"] for rule in keyed if rule["operator"] == "Exists"),
        labels=template.get("metadata", {}).get("labels", {}),
    )
    try:
        short_workload(form)
    except (InputError, TypeError):
        return None
    return _with_placement(form, pod)


def apply_edit(manifest: Manifest, before: ShortWorkload, after: ShortWorkload) -> Manifest:
    """Apply to a manifest the change from `before`, its own short form, to `after`."""
    old, new, manifest = short_workload(before), short_workload(after), deepcopy(manifest)
    nodes = _holder(manifest)["template"]["spec"].get("affinity", {}).get("nodeAffinity", {})
    if after.node_affinity and not before.node_affinity and REQUIRED in nodes:
        # A node need match only one term, so another term would let in more nodes, not fewer.
        raise InputError("It has a node affinity that this form cannot show. Change it as YAML.", place="node_affinity")
    if before.kind == after.kind:
        result: Manifest = _merged("", old, new, manifest)
    else:
        result = _change_kind(old, new, manifest)
    template = _holder(result)["template"]
    # `_merged` takes `app` for a label that the form derives, even where the user has typed it.
    if after.spread_topology or "app" in after.labels:
        app = after.labels.get("app", after.name)
        template.setdefault("metadata", {}).setdefault("labels", {}).setdefault("app", app)
    selector, labels = result["spec"].get("selector", {}), template.get("metadata", {}).get("labels", {})
    if "matchLabels" in selector:
        selector["matchLabels"] = {key: labels[key] for key in selector["matchLabels"] if key in labels} or dict(labels)
    return result


def _change_kind(old: Manifest, new: Manifest, manifest: Manifest) -> Manifest:
    own = (manifest["spec"].keys() - old["spec"].keys()) | (_holder(manifest).keys() - _holder(old).keys())
    if own:
        raise InputError(f"Its {min(own)} would be lost in another kind. Change it as YAML.", place="kind")
    template = _merged("", _holder(old)["template"], _holder(new)["template"], _holder(manifest)["template"])
    _holder(new)["template"] = template
    return new | {"metadata": _merged("", old["metadata"], new["metadata"], manifest["metadata"])}


def _holder(manifest: Manifest) -> dict[str, Any]:
    """The mapping that holds a workload's pod template."""
    spec: dict[str, Any] = manifest.get("spec", {})
    return spec["tasks"][0] if "tasks" in spec else spec


def _with_placement(form: ShortWorkload, pod: dict[str, Any]) -> ShortWorkload:
    """Add to the form the pod's first affinity or spread rule of each sort that it can write back unchanged."""
    affinity = pod.get("affinity", {})
    nodes = affinity.get("nodeAffinity", {})
    terms = nodes.get(REQUIRED, {}).get("nodeSelectorTerms", [])
    options: list[list[dict[str, Any]]] = [
        [{"node_affinity": format_selector(term)} for term in terms if len(terms) == 1],
        [{"preferred_node_affinity": format_selector(term.get("preference", {}))} for term in nodes.get(PREFERRED, ())],
    ]
    for field, key in POD_AFFINITIES.items():
        rules = affinity.get(key, {})
        found = [(term, False) for term in rules.get(REQUIRED, ())]
        found += [(term.get("podAffinityTerm", {}), True) for term in rules.get(PREFERRED, ())]
        options.append([])
        for term, is_preferred in found:
            selector, topology = format_selector(term.get("labelSelector", {})), term.get("topologyKey", "")
            options[-1].append({field: selector, f"{field}_topology": topology, f"{field}_preferred": is_preferred})
    for choices in options:
        for fields in choices:
            with suppress(InputError):
                tried = structs.replace(form, **fields)
                if _is_within(_holder(short_workload(tried))["template"]["spec"].get("affinity", {}), affinity):
                    form = tried
                    break
    for constraint in pod.get("topologySpreadConstraints", ()):
        tried = structs.replace(
            form,
            spread_topology=constraint.get("topologyKey", ""),
            max_skew=constraint.get("maxSkew", 1),
            spread_preferred=constraint.get("whenUnsatisfiable") == "ScheduleAnyway",
        )
        if spread_constraint(tried) == constraint:
            return tried
    return form


def _is_within(part: Any, whole: Any) -> bool:
    if isinstance(part, dict):
        return all(key in whole and _is_within(child, whole[key]) for key, child in part.items())
    return all(item in whole for item in part)


def _merged(key: str, old: Any, new: Any, written: Any) -> Any:
    """Apply to `written` the change from `old` to `new`. Its own value beats one the form derives, such as an image."""
    if old == new:
        return written
    shape = type(new if old is _ABSENT else old)
    if shape not in (dict, list):
        is_shown = old is _ABSENT or str(written) == str(old) or (written is _ABSENT and key in _DEFAULTED)
        return new if is_shown else written
    old, new, written = (shape() if value is _ABSENT else value for value in (old, new, written))
    if key in _ONE_ITEM:
        return [_merged("", old[0], new[0], written[0])]
    if shape is list:
        added = iter([item for item in new if item not in old and item not in written])
        items = [next(added, _ABSENT) if item in old and item not in new else item for item in written]
        return [item for item in (*items, *added) if item is not _ABSENT] or _ABSENT
    values = {
        name: _merged(name, old.get(name, _ABSENT), new.get(name, _ABSENT), written.get(name, _ABSENT))
        for name in written | new
    }
    return {name: value for name, value in values.items() if value is not _ABSENT} or _ABSENT
