"""A template's scheduling fields, written out again as a pod spec has them."""

from collections.abc import Iterable
from typing import Any

from scheduler.model.pods import Template, Toleration
from scheduler.model.selectors import NodeTerm, PodTerm, Requirement, Selector, Spread

Spec = dict[str, Any]

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def spec_of(pod: Template) -> Spec:
    """Every field that a patch can replace, empty or not."""
    nodes = pod.node_affinity
    return {
        "nodeSelector": {each.key: each.values[0] for each in pod.node_selector.requirements},
        "tolerations": [_toleration(each) for each in pod.tolerations if not is_default(each)],
        "topologySpreadConstraints": [_spread(each) for each in pod.spread],
        "affinity": {
            "nodeAffinity": _filled(
                {
                    _REQUIRED: None
                    if nodes.required is None
                    else {"nodeSelectorTerms": [*map(_nodes, nodes.required)]},
                    _PREFERRED: [{"weight": weight, "preference": _nodes(term)} for weight, term in nodes.preferred],
                }
            ),
            "podAffinity": _pod_rules(pod, pod.affinity, 1),
            "podAntiAffinity": _pod_rules(pod, pod.anti_affinity, -1),
        },
    }


def differing(one: Spec, other: Spec) -> Spec:
    """The fields of the first, and the parts of its affinity, that the second has otherwise."""
    fields = {key: value for key, value in one.items() if value != other[key]}
    if "affinity" in fields:
        fields["affinity"] = {key: value for key, value in one["affinity"].items() if value != other["affinity"][key]}
    return fields


def is_default(toleration: Toleration) -> bool:
    """One that admission gives every pod."""
    keys = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
    return toleration.key in keys and toleration == Toleration(toleration.key, "Exists", "", "NoExecute", 300)


def _filled(fields: Spec) -> Spec:
    return {key: value for key, value in fields.items() if value not in (None, "", [])}


def _toleration(each: Toleration) -> Spec:
    fields = {"key": each.key, "operator": each.operator, "value": each.value, "effect": each.effect}
    return _filled({**fields, "tolerationSeconds": each.seconds})


def _expressions(requirements: Iterable[Requirement]) -> list[Spec]:
    return [_filled({"key": each.key, "operator": each.operator, "values": [*each.values]}) for each in requirements]


def _nodes(term: NodeTerm) -> Spec:
    return _filled({"matchExpressions": _expressions(term.labels), "matchFields": _expressions(term.fields)})


def _selector(selector: Selector | None) -> Spec | None:
    if selector is None:
        return None
    labels = {each.key: each.values[0] for each in selector.requirements if each.values}
    if Selector.of(labels) == selector:
        return {"matchLabels": labels}
    return {"matchExpressions": _expressions(selector.requirements)}


def _pod_rules(pod: Template, required: Iterable[PodTerm], sign: int) -> Spec:
    def written(term: PodTerm) -> Spec:
        implied = term.namespaces == (pod.namespace,) and term.namespace_selector is None
        return _filled(
            {
                "topologyKey": term.topology_key,
                "labelSelector": _selector(term.selector),
                "namespaces": [] if implied else [*term.namespaces],
                "namespaceSelector": _selector(term.namespace_selector),
            }
        )

    preferred = [each for each in pod.preferred if each.weight * sign > 0]
    return _filled(
        {
            _REQUIRED: [*map(written, required)],
            _PREFERRED: [{"weight": abs(each.weight), "podAffinityTerm": written(each)} for each in preferred],
        }
    )


def _spread(each: Spread) -> Spec:
    return _filled(
        {
            "maxSkew": each.max_skew,
            "topologyKey": each.topology_key,
            "whenUnsatisfiable": "DoNotSchedule" if each.hard else "ScheduleAnyway",
            "labelSelector": _selector(each.selector),
            "minDomains": each.min_domains if each.hard and each.min_domains > 1 else None,
            "nodeAffinityPolicy": None if each.honour_affinity else "Ignore",
            "nodeTaintsPolicy": "Honor" if each.honour_taints else None,
        }
    )
