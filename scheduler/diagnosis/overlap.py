"""A gang in which one role can take the nodes that another cannot do without."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from msgspec import structs

from scheduler.diagnosis import room
from scheduler.diagnosis.ascend import in_super_pods
from scheduler.diagnosis.cures import Rewrite, by_rewriting
from scheduler.diagnosis.gangs import Gang, Role
from scheduler.diagnosis.survey import Survey, finding, listed
from scheduler.model.columns import Columns, Mask, Nodes, Vector
from scheduler.model.pods import Template
from scheduler.model.quantities import count_devices
from scheduler.model.result import Cure, Finding, Severity
from scheduler.model.selectors import NodeTerm, Requirement, Selector
from scheduler.volcano.tiers import VolcanoConfig

_CODE = "gang-selector-overlap"
_PRIORITY = "volcano.sh/task-priority"
_OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}
_MOST_ROLES = 12
# Each pair that is weighed against the room of the moment costs a pass over all nodes, which no cache can save.
_MOST_WEIGHED_NOW = 200


@dataclass(frozen=True)
class _Pair:
    """A role, and one that may go where it may and elsewhere too."""

    narrow: Role
    wide: Role
    nodes: Nodes

    @property
    def masks(self) -> tuple[Mask, Mask]:
        return (
            room.allowed_when_healthy(self.narrow.template, self.nodes),
            room.allowed_when_healthy(self.wide.template, self.nodes),
        )

    @property
    def apart(self) -> bool:
        return room.keep_apart(self.narrow.template, self.wide.template, self.nodes)

    @property
    def shape(self) -> Hashable:
        """Pairs of one shape have one answer in an empty cluster."""
        return self.apart, *(
            (mask.tobytes(), len(role.pods), *pod.demand.items(), room.keep_apart(pod, pod, self.nodes))
            for role, mask in zip((self.narrow, self.wide), self.masks, strict=True)
            for pod in [role.template]
        )

    def can_strand(self, free: Columns) -> bool:
        """Whether both roles fit in this room if they are placed well, and the narrow one does not if it goes last."""
        (own, others), narrow, wide = self.masks, self.narrow.template, self.wide.template
        need, rivals = len(self.narrow.pods), len(self.wide.pods)
        slots, rival_slots = room.copies(narrow, free, self.nodes) * own, room.copies(wide, free, self.nodes) * others
        if slots.sum() < need or not rival_slots[~own].any():
            return False
        well = room.take(slots, need, rival_slots / np.maximum(slots, 1))
        if (self._beside(wide, narrow, well, free) * others).sum() < rivals:
            return False
        contested = rival_slots * (slots > 0)
        worst = np.minimum(contested, 1) if self.apart else contested
        badly = room.take(worst, rivals, worst / np.maximum(slots, 1))
        return bool((self._beside(narrow, wide, badly, free) * own).sum() < need)

    def _beside(self, pod: Template, placed: Template, counts: Vector, free: Columns) -> Vector:
        held = room.copies(pod, room.after(free, placed, counts), self.nodes)
        return held * (counts == 0) if self.apart else held


def selector_overlaps(survey: Survey, gangs: Sequence[Gang]) -> Iterator[Finding]:
    state, empty = survey.state, room.free_when_empty(survey.state)
    answers: dict[Hashable, bool] = {}
    weighed = 0
    mixed = (gang for gang in gangs if gang.minimum > 1 and 1 < len(gang.roles) <= _MOST_ROLES)
    for gang in sorted(mixed, key=lambda gang: (not survey.waits(gang.pods), not survey.is_new(gang.pods))):
        if not len(state.nodes):
            yield from _unchecked(survey, gang)
            continue
        for pair in _pairs(survey, gang):
            if (shape := pair.shape) not in answers:
                answers[shape] = pair.can_strand(empty)
            if answers[shape]:
                yield _found(survey, gang, pair, "warning", empty)
                break
            if survey.is_new(gang.pods) and (weighed := weighed + 1) <= _MOST_WEIGHED_NOW:
                free = room.free_now(state, without=gang.pods)
                if pair.can_strand(free):
                    yield _found(survey, gang, pair, "warning" if survey.waits(gang.pods) else "note", free)
                    break


def _pairs(survey: Survey, gang: Gang) -> Iterator[_Pair]:
    for pair in _unordered(survey, gang):
        own, others = pair.masks
        if (own & others).any() and (others & ~own).any():
            yield pair


def _unordered(survey: Survey, gang: Gang) -> Iterator[_Pair]:
    """The pairs whose wide role may be placed first."""
    for narrow, wide in permutations(gang.roles, 2):
        if not _orders_by_priority(survey) or _priority(narrow) <= _priority(wide):
            yield _Pair(narrow, wide, survey.state.nodes)


def _orders_by_priority(survey: Survey) -> bool:
    config = survey.config
    plugins = [each for tier in config.tiers for each in tier] if isinstance(config, VolcanoConfig) else []
    return any(each.name == "priority" and "TaskOrder" in each.flags for each in plugins)


def _priority(role: Role) -> int:
    written = role.pods[0].annotations.get(_PRIORITY, "")
    return int(written) if written.isdecimal() and len(written) < 19 else role.template.priority


def _requirements(pod: Template) -> tuple[Requirement, ...]:
    """Those that every node of the pod meets."""
    terms = pod.node_affinity.required or ()
    return pod.node_selector.requirements + (terms[0].labels if len(terms) == 1 else ())


def _is_within(narrow: Template, wide: Template) -> bool:
    return len(wide.node_affinity.required or ()) < 2 and set(_requirements(wide)) < set(_requirements(narrow))


def _may_overlap(narrow: Template, wide: Template) -> bool:
    """Whether some node could be open to both, and another to the wide one alone."""
    own, others = _requirements(narrow), _requirements(wide)
    return not set(own) <= set(others) and not any(_exclude(one, other) for one in own for other in others)


def _exclude(one: Requirement, other: Requirement) -> bool:
    if one.key != other.key or not {one.operator, other.operator} <= _OPPOSITES.keys():
        return False
    # No label's value has a space, so that one stands for all that neither names.
    return not any(one.accepts(each) and other.accepts(each) for each in (None, " ", *one.values, *other.values))


def _unchecked(survey: Survey, gang: Gang) -> Iterator[Finding]:
    """What selectors alone can tell, with no nodes to try them on."""
    pairs = [each for each in _unordered(survey, gang) if _may_overlap(each.narrow.template, each.wide.template)]
    if not pairs or in_super_pods(gang):
        return
    within = [each for each in pairs if _is_within(each.narrow.template, each.wide.template)]
    rivals = [
        each for each in within if all(count_devices(role.template.requests) for role in (each.narrow, each.wide))
    ]
    pair = (rivals or within or pairs)[0]
    narrow, wide = pair.narrow.name, pair.wide.name
    overlap = (
        f"the selector of {wide} also matches every node of {narrow}. If those are few, {wide} can take them"
        if within
        else f"the selectors of {narrow} and {wide} do not exclude each other. If a node matches both, one role can "
        "take what the other needs"
    )
    message = f"In the gang {gang.name}, {overlap}, and the gang then cannot start. Add the cluster's nodes to check."
    cure = "Give the roles selectors that exclude each other."
    yield finding(_CODE, "warning" if rivals else "note", message, [gang.name, gang.key], cure)


def _found(survey: Survey, gang: Gang, pair: _Pair, severity: Severity, free: Columns) -> Finding:
    narrow, wide, nodes = pair.narrow, pair.wide, pair.nodes
    usable = pair.masks[0] & (room.copies(narrow.template, free, nodes) > 0)
    names = sorted(nodes.names[row] for row in usable.nonzero()[0].tolist())
    message = (
        f"In the gang {gang.name}, {narrow.name} can run only on {listed(names)}, and {wide.name} may go there as well "
        f"as elsewhere. If {wide.name} is placed there first, too little is left for "
        f"{narrow.name}. A gang starts whole or not at all, and never "
        "backtracks, so it can wait although there is room for it."
    )
    objects = [gang.name, gang.key, narrow.pods[0].key, wide.pods[0].key, *names]
    return finding(_CODE, severity, message, objects, _cure(survey, gang, pair, free))


def _cure(survey: Survey, gang: Gang, pair: _Pair, free: Columns) -> Cure | str:
    narrow, wide, nodes = pair.narrow, pair.wide, pair.nodes
    if in_super_pods(gang):
        return "This is a logical SuperPoD job, so give all its pods the same selectors."
    slots = room.copies(wide.template, free, nodes) * pair.masks[1]
    for rule in _requirements(narrow.template):
        if rule.operator in _OPPOSITES:
            opposite = structs.replace(rule, operator=_OPPOSITES[rule.operator])
            if slots[nodes.selected(Selector((opposite,)))].sum() >= len(wide.pods):
                summary = f"Keep {wide.name} off the nodes of {narrow.name}, by the label {rule.key}."
                return by_rewriting(summary, [Rewrite(wide.pods, _requiring(wide.template, opposite))], gang.pods)
    if _orders_by_priority(survey):
        first = {_PRIORITY: str(max(map(_priority, gang.roles)) + 1)}
        summary = f"The roles cannot have separate nodes as they are labelled, so have {narrow.name} placed first."
        return by_rewriting(summary, [Rewrite(narrow.pods, narrow.template, first)], gang.pods)
    return "Give the roles selectors that exclude each other, so that each has its own pool of nodes."


def _requiring(pod: Template, rule: Requirement) -> Template:
    terms = tuple(NodeTerm((*each.labels, rule), each.fields) for each in pod.node_affinity.required or (NodeTerm(),))
    return replace(pod, node_affinity=structs.replace(pod.node_affinity, required=terms))
