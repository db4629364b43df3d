"""The check for a gang in which one role can take the only nodes that another role may use."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np
from msgspec import Struct, structs

from scheduler.findings import room
from scheduler.findings.base import finding
from scheduler.findings.cures import Rewrite, cure_by_rewriting
from scheduler.framework.finished_run import FinishedRun
from scheduler.framework.gang import Gang, Role
from scheduler.model.columns import Columns, Mask, Nodes, Vector
from scheduler.model.pods import Template
from scheduler.model.quantities import count_devices
from scheduler.model.result import Cure, Finding, Severity
from scheduler.model.selectors import NodeSelectorTerm, Requirement, Selector
from scheduler.model.words import listed

_CODE = "gang-selector-overlap"
_PRIORITY = "volcano.sh/task-priority"
_OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}
_MOST_ROLES = 12
# Testing a pair against the current free resources costs an uncacheable pass over all nodes.
_MOST_TESTED_NOW = 200


class _Pair(Struct, frozen=True):
    """Two roles of a gang. `wide` may use some of `narrow`'s nodes, and others too."""

    narrow: Role
    wide: Role
    nodes: Nodes

    @property
    def masks(self) -> tuple[Mask, Mask]:
        narrow, wide = self.narrow.template, self.wide.template
        return room.allowed_when_healthy(narrow, self.nodes), room.allowed_when_healthy(wide, self.nodes)

    @property
    def apart(self) -> bool:
        return room.keep_apart(self.narrow.template, self.wide.template, self.nodes)

    @property
    def shape(self) -> Hashable:
        """A cache key: pairs of one shape have the same result in an empty cluster."""
        return self.apart, *(
            (mask.tobytes(), len(role.pods), *pod.demand.items(), room.keep_apart(pod, pod, self.nodes))
            for role, mask in zip((self.narrow, self.wide), self.masks, strict=True)
            for pod in [role.template]
        )

    def can_strand(self, free: Columns) -> bool:
        """Whether both roles fit if they are placed well, but the narrow one does not if it is placed last."""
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
        """How many copies of the pod fit on each node, beside `counts` copies of `placed`."""
        held = room.copies(pod, room.after(free, placed, counts), self.nodes)
        return held * (counts == 0) if self.apart else held


def selector_overlaps(run: FinishedRun) -> Iterator[Finding]:
    varied = (gang for gang in run.gangs if gang.minimum > 1 and len({pod.template for pod in gang.pods}) > 1)
    if not (mixed := [gang for gang in varied if 1 < len(gang.roles) <= _MOST_ROLES]):
        return
    state, empty = run.state, room.free_when_empty(run.state)
    answers: dict[Hashable, bool] = {}
    tested = 0
    for gang in sorted(mixed, key=lambda gang: (not run.any_pending(gang.pods), not run.any_to_place(gang.pods))):
        if not len(state.nodes):
            yield from _without_nodes(run, gang)
            continue
        for pair in _pairs(run, gang):
            own, others = pair.masks
            if not (own & others).any() or not (others & ~own).any():
                continue
            if (shape := pair.shape) not in answers:
                answers[shape] = pair.can_strand(empty)
            if answers[shape]:
                yield _finding(gang, pair, "warning", empty)
                break
            if run.any_to_place(gang.pods) and (tested := tested + 1) <= _MOST_TESTED_NOW:
                free = room.free_now(state, without=gang.pods)
                if pair.can_strand(free):
                    yield _finding(gang, pair, "warning" if run.any_pending(gang.pods) else "note", free)
                    break


def _pairs(run: FinishedRun, gang: Gang) -> Iterator[_Pair]:
    """The pairs whose wide role may be placed first."""
    for narrow, wide in permutations(gang.roles, 2):
        if not gang.ordered_by_priority or _priority(narrow) <= _priority(wide):
            yield _Pair(narrow, wide, run.state.nodes)


def _priority(role: Role) -> int:
    written = role.pods[0].annotations.get(_PRIORITY, "")
    return int(written) if written.isdecimal() and len(written) < 19 else role.template.priority


def _requirements(pod: Template) -> tuple[Requirement, ...]:
    """The requirements that every node of the pod must meet."""
    terms = pod.node_affinity.required or ()
    return pod.node_selector.requirements + (terms[0].labels if len(terms) == 1 else ())


def _is_within(narrow: Template, wide: Template) -> bool:
    return len(wide.node_affinity.required or ()) < 2 and set(_requirements(wide)) < set(_requirements(narrow))


def _may_overlap(narrow: Template, wide: Template) -> bool:
    """Whether some node could be open to both, and another to the wide one alone."""
    own, others = _requirements(narrow), _requirements(wide)
    return not set(own) <= set(others) and not any(_exclude(rule, other) for rule in own for other in others)


def _exclude(rule: Requirement, other: Requirement) -> bool:
    if rule.key != other.key or not {rule.operator, other.operator} <= _OPPOSITES.keys():
        return False
    # No label value contains a space, so " " stands for every value that neither requirement names.
    return not any(rule.accepts(value) and other.accepts(value) for value in (None, " ", *rule.values, *other.values))


def _without_nodes(run: FinishedRun, gang: Gang) -> Iterator[Finding]:
    """The finding that the selectors alone support, when the snapshot has no nodes."""
    pairs = [pair for pair in _pairs(run, gang) if _may_overlap(pair.narrow.template, pair.wide.template)]
    if not pairs or gang.in_super_pods:
        return
    within = [pair for pair in pairs if _is_within(pair.narrow.template, pair.wide.template)]
    on_devices = [role for role in gang.roles if count_devices(role.template.requests)]
    rivals = [pair for pair in within if pair.narrow in on_devices and pair.wide in on_devices]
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


def _finding(gang: Gang, pair: _Pair, severity: Severity, free: Columns) -> Finding:
    narrow, wide, nodes = pair.narrow, pair.wide, pair.nodes
    usable = pair.masks[0] & (room.copies(narrow.template, free, nodes) > 0)
    names = sorted(nodes.names[row] for row in usable.nonzero()[0].tolist())
    message = (
        f"In the gang {gang.name}, {narrow.name} can run only on {listed(names)}, and {wide.name} may go there as well "
        f"as elsewhere. If {wide.name} is placed there first, too little is left for {narrow.name}. "
        "A gang starts whole or not at all, and never backtracks, so it can wait although there is room for it."
    )
    objects = [gang.name, gang.key, narrow.pods[0].key, wide.pods[0].key, *names]
    return finding(_CODE, severity, message, objects, _cure(gang, pair, free))


def _cure(gang: Gang, pair: _Pair, free: Columns) -> Cure | str:
    narrow, wide, nodes = pair.narrow, pair.wide, pair.nodes
    if gang.in_super_pods:
        return "This is a logical SuperPoD job, so give all its pods the same selectors."
    slots = room.copies(wide.template, free, nodes) * pair.masks[1]
    for rule in _requirements(narrow.template):
        if rule.operator in _OPPOSITES:
            opposite = structs.replace(rule, operator=_OPPOSITES[rule.operator])
            if slots[nodes.selected(Selector((opposite,)))].sum() >= len(wide.pods):
                summary = f"Keep {wide.name} off the nodes of {narrow.name}, by the label {rule.key}."
                return cure_by_rewriting(summary, [Rewrite(wide.pods, _requiring(wide.template, opposite))], gang.pods)
    if gang.ordered_by_priority:
        first = {_PRIORITY: str(max(map(_priority, gang.roles)) + 1)}
        summary = f"The roles cannot have separate nodes as they are labelled, so have {narrow.name} placed first."
        return cure_by_rewriting(summary, [Rewrite(narrow.pods, narrow.template, first)], gang.pods)
    return "Give the roles selectors that exclude each other, so that each has its own pool of nodes."


def _requiring(pod: Template, rule: Requirement) -> Template:
    required = pod.node_affinity.required or (NodeSelectorTerm(),)
    terms = tuple(NodeSelectorTerm((*term.labels, rule), term.fields) for term in required)
    return replace(pod, node_affinity=structs.replace(pod.node_affinity, required=terms))
