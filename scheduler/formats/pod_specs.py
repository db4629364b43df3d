"""Writing a Template's scheduling fields back in the form of a pod spec."""

from collections.abc import Iterable
from typing import Any

from scheduler.formats.objects.selectors import PREFERRED, REQUIRED
from scheduler.formats.objects.templates import DEFAULT_TOLERATIONS
from scheduler.model.pods import Template, Toleration
from scheduler.model.selectors import NodeSelectorTerm, PodAffinityTerm, Requirement, Selector, SpreadConstraint

Spec = dict[str, Any]


def scheduling_fields(pod: Template) -> Spec:
    """Every field of the pod's spec that a patch can replace, empty ones included."""
    nodes = pod.node_affinity
    required = None if nodes.required is None else {"nodeSelectorTerms": [*map(_node_term, nodes.required)]}
    preferred = [{"weight": weight, "preference": _node_term(term)} for weight, term in nodes.preferred]
    return {
        "nodeSelector": {requirement.key: requirement.values[0] for requirement in pod.node_selector.requirements},
        "tolerations": [_toleration(rule) for rule in pod.tolerations if rule not in DEFAULT_TOLERATIONS],
        "topologySpreadConstraints": [_spread(constraint) for constraint in pod.spread],
        "affinity": {
            "nodeAffinity": _without_empty(**{REQUIRED: required, PREFERRED: preferred}),
            "podAffinity": _pod_rules(pod, pod.affinity, 1),
            "podAntiAffinity": _pod_rules(pod, pod.anti_affinity, -1),
        },
    }


def differing_fields(spec: Spec, other: Spec) -> Spec:
    """The fields of the first spec that differ in the second. `affinity` is compared part by part."""
    fields = {key: value for key, value in spec.items() if value != other[key]}
    if "affinity" in fields:
        fields["affinity"] = {key: value for key, value in spec["affinity"].items() if value != other["affinity"][key]}
    return fields


def _without_empty(**fields: Any) -> Spec:
    return {key: value for key, value in fields.items() if value not in (None, "", [])}


def _toleration(rule: Toleration) -> Spec:
    return _without_empty(
        key=rule.key, operator=rule.operator, value=rule.value, effect=rule.effect, tolerationSeconds=rule.seconds
    )


def _expressions(requirements: Iterable[Requirement]) -> list[Spec]:
    return [_without_empty(key=rule.key, operator=rule.operator, values=[*rule.values]) for rule in requirements]


def _node_term(term: NodeSelectorTerm) -> Spec:
    return _without_empty(matchExpressions=_expressions(term.labels), matchFields=_expressions(term.fields))


def _selector(selector: Selector | None) -> Spec | None:
    if selector is None:
        return None
    labels = {requirement.key: requirement.values[0] for requirement in selector.requirements if requirement.values}
    if Selector.of(labels) == selector:
        return {"matchLabels": labels}
    return {"matchExpressions": _expressions(selector.requirements)}


def _pod_rules(pod: Template, required: Iterable[PodAffinityTerm], sign: int) -> Spec:
    def written(term: PodAffinityTerm) -> Spec:
        implied = term.namespaces == (pod.namespace,) and term.namespace_selector is None
        return _without_empty(
            topologyKey=term.topology_key,
            labelSelector=_selector(term.selector),
            namespaces=[] if implied else [*term.namespaces],
            namespaceSelector=_selector(term.namespace_selector),
        )

    terms = [term for term in pod.preferred if term.weight * sign > 0]
    preferred = [{"weight": abs(term.weight), "podAffinityTerm": written(term)} for term in terms]
    return _without_empty(**{REQUIRED: [*map(written, required)], PREFERRED: preferred})


def _spread(constraint: SpreadConstraint) -> Spec:
    return _without_empty(
        maxSkew=constraint.max_skew,
        topologyKey=constraint.topology_key,
        whenUnsatisfiable="DoNotSchedule" if constraint.hard else "ScheduleAnyway",
        labelSelector=_selector(constraint.selector),
        minDomains=constraint.min_domains if constraint.hard and constraint.min_domains > 1 else None,
        nodeAffinityPolicy=None if constraint.honour_affinity else "Ignore",
        nodeTaintsPolicy="Honor" if constraint.honour_taints else None,
    )
