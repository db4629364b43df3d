"""Selectors, affinity and spread constraints."""

from typing import Annotated, Literal

from msgspec import Meta, field

from scheduler.errors import InputError
from scheduler.model.selectors import Labels, NodeAffinity, NodeTerm, PodTerm, Requirement, Selector, Spread
from scheduler.snapshot.builders.metadata import Int32, Written
from scheduler.snapshot.validation import suggest

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")

Weight = Annotated[int, Meta(ge=1, le=100)]
Positive = Annotated[int, Meta(ge=1, le=2**31 - 1)]


class Expression(Written):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.operator not in _OPERATORS:
            hint = suggest(self.operator, _OPERATORS) or f"; use one of {', '.join(_OPERATORS)}"
            raise InputError(f"{self.operator!r:.60} is not an operator{hint}")
        if bool(self.values) == self.operator.endswith(("Exists", "Exist")):
            raise InputError(f"the operator {self.operator} {'takes no' if self.values else 'needs'} values")

    def build(self) -> Requirement:
        return Requirement(self.key, self.operator, self.values)


class LabelSelector(Written):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()

    def __post_init__(self) -> None:
        if any(each.operator in ("Gt", "Lt") for each in self.match_expressions):
            raise InputError("the operators Gt and Lt select only nodes")

    def build(self) -> Selector:
        return Selector.of(self.match_labels) & Selector(tuple(each.build() for each in self.match_expressions))


class NodeSelectorTerm(Written):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()

    def build(self) -> NodeTerm:
        return NodeTerm(*(tuple(each.build() for each in part) for part in (self.match_expressions, self.match_fields)))


class NodeSelector(Written):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    def build(self) -> tuple[NodeTerm, ...]:
        return tuple(each.build() for each in self.node_selector_terms)


class PreferredNodes(Written):
    weight: Weight
    preference: NodeSelectorTerm = field(default_factory=NodeSelectorTerm)


class NodeRules(Written):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: tuple[PreferredNodes, ...] = field(default=(), name=_PREFERRED)

    def build(self) -> NodeAffinity:
        preferred = tuple((each.weight, each.preference.build()) for each in self.preferred)
        return NodeAffinity(self.required.build() if self.required else None, preferred)


class AffinityTerm(Written):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()

    def build(self, namespace: str, labels: Labels, weight: int = 0) -> PodTerm:
        selector = _narrowed(selector_of(self.label_selector), self.match_label_keys, "In", labels)
        return PodTerm(
            self.topology_key,
            _narrowed(selector, self.mismatch_label_keys, "NotIn", labels),
            self.namespaces or (() if self.namespace_selector else (namespace,)),
            selector_of(self.namespace_selector),
            weight,
        )


class PreferredPods(Written):
    weight: Weight
    pod_affinity_term: AffinityTerm


class PodRules(Written):
    required: tuple[AffinityTerm, ...] = field(default=(), name=_REQUIRED)
    preferred: tuple[PreferredPods, ...] = field(default=(), name=_PREFERRED)


class Affinity(Written):
    node_affinity: NodeRules = field(default_factory=NodeRules)
    pod_affinity: PodRules = field(default_factory=PodRules)
    pod_anti_affinity: PodRules = field(default_factory=PodRules)


class SpreadConstraint(Written):
    topology_key: str
    max_skew: Positive
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: LabelSelector | None = None
    min_domains: Int32 = 1
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"
    match_label_keys: tuple[str, ...] = ()

    def build(self, labels: Labels) -> Spread:
        return Spread(
            self.topology_key,
            self.max_skew,
            self.when_unsatisfiable == "DoNotSchedule",
            _narrowed(selector_of(self.label_selector), self.match_label_keys, "In", labels),
            self.min_domains,
            self.node_affinity_policy == "Honor",
            self.node_taints_policy == "Honor",
        )


def selector_of(written: LabelSelector | None) -> Selector | None:
    return written.build() if written else None


def _narrowed(selector: Selector | None, keys: tuple[str, ...], operator: str, labels: Labels) -> Selector | None:
    """Add the pod's own values for `keys`, but for those that an API server has added already."""
    if selector is None or not keys:
        return selector
    added = (Requirement(key, operator, (labels[key],)) for key in keys if key in labels)
    return selector & Selector(tuple(each for each in added if each not in selector.requirements))
