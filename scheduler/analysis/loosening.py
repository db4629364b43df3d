"""The changes worth trying for a pod or gang that is pending, the lesser kinds first. None is proved here."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Literal

from msgspec import structs

from scheduler import limits
from scheduler.analysis import growing
from scheduler.analysis.plight import Plight
from scheduler.config.controls import Control, Value
from scheduler.diagnosis import room
from scheduler.diagnosis.cures import Rewrite, by_controls, by_rewriting, by_scenario, diff_of
from scheduler.diagnosis.gangs import roles_of
from scheduler.diagnosis.survey import listed
from scheduler.filters.node_affinity import selected_nodes
from scheduler.filters.taints import tolerated_nodes
from scheduler.filters.unschedulable import CORDON
from scheduler.model.nodes import Taint
from scheduler.model.pods import Template, Toleration
from scheduler.model.quantities import format_quantity, parse_resources
from scheduler.model.result import Cure
from scheduler.model.selectors import NodeTerm, Selector
from scheduler.setups import controls
from scheduler.snapshot.patches import Patch
from scheduler.snapshot.workloads.plans import total

Kind = Literal["toleration", "selector", "affinity", "spread", "finding", "queue", "cordon", "resource", "nodes"]
Change = Callable[[Template], Template]

_OF_A_KIND = 4
_MOST_DRAWN = 256


@dataclass(frozen=True)
class Ladder:
    """One change in growing sizes, from rung 0 to `top`. A rung at which there is nothing to change gives None."""

    kind: Kind
    cure: Callable[[int], Cure | None]
    top: int = 0


def ladders(plight: Plight) -> Iterator[Ladder]:
    rules: dict[Kind, Callable[[Plight, Template], Iterator[tuple[str, Change]]]] = {
        "toleration": _tolerations,
        "selector": _selectors,
        "affinity": _affinities,
        "spread": _spreads,
    }
    for kind, changes in rules.items():
        distinct = dict(each for role in plight.roles for each in changes(plight, role.template))
        for summary, change in islice(distinct.items(), _OF_A_KIND):
            yield Ladder(kind, partial(_rewritten, plight, summary, change))
    yield from islice(_findings(plight), _OF_A_KIND)
    # Pods that wait too may be served first, and take what a change frees.
    rivals = len(plight.result.pending) - len(plight.pods)
    yield from _queues(plight, rivals)
    if cordoned := _cordoned(plight):
        yield Ladder("cordon", partial(_uncordoned, cordoned), len(cordoned) - 1)
    # New room also draws pods that had a node elsewhere.
    top = max(len(plight.result.pending), min(len(plight.result.placements), _MOST_DRAWN))
    yield Ladder("resource", partial(growing.larger_nodes, plight), top)
    yield Ladder("nodes", partial(growing.more_nodes, plight), min(top, limits.ADDED_NODES.most) - 1)


def _rewritten(plight: Plight, summary: str, change: Change, rung: int) -> Cure:
    """Pods that are alike come from one manifest, so they change together."""
    asked = {pod.key for pod in plight.pods}
    roles = [role for role in roles_of(plight.relatives) if any(pod.key in asked for pod in role.pods)]
    return by_rewriting(summary, [Rewrite(role.pods, change(role.template)) for role in roles], plight.relatives)


def _tolerations(plight: Plight, pod: Template) -> Iterator[tuple[str, Change]]:
    nodes = plight.nodes
    selected, slots = selected_nodes(pod, nodes), room.copies(pod, plight.free, nodes)
    gains: dict[Taint, float] = {}
    for taints, rows in nodes.taint_sets.items():
        barring = room.barring(taints, pod)
        if len(barring) == 1 and not room.is_passing(barring[0]) and selected[rows].any():
            gains[barring[0]] = gains.get(barring[0], 0) + (slots * selected)[rows].sum()
    for taint in sorted(gains, key=lambda each: -gains[each]):
        value = f"={taint.value}" if taint.value else ""
        yield f"Tolerate the taint {taint.key}{value}:{taint.effect}.", partial(_tolerating, taint)


def _tolerating(taint: Taint, pod: Template) -> Template:
    added = Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect)
    return pod if pod.tolerates(taint) else replace(pod, tolerations=(*pod.tolerations, added))


def _selectors(plight: Plight, pod: Template) -> Iterator[tuple[str, Change]]:
    terms = pod.node_affinity.required or ()
    rules = (*pod.node_selector.requirements, *(each for term in terms for each in term.labels))
    now = selected_nodes(pod, plight.nodes).sum()
    for key in dict.fromkeys(each.key for each in rules):
        if selected_nodes(_not_selecting(key, pod), plight.nodes).sum() > now:
            yield f"Stop selecting nodes by the label {key}.", partial(_not_selecting, key)


def _not_selecting(key: str, pod: Template) -> Template:
    terms = tuple(
        NodeTerm(tuple(each for each in term.labels if each.key != key), term.fields)
        for term in pod.node_affinity.required or ()
    )
    # A term that is left empty would match no node, where it now stands for all.
    required = terms if terms and all(term.labels or term.fields for term in terms) else None
    return replace(
        pod,
        node_selector=Selector(tuple(each for each in pod.node_selector.requirements if each.key != key)),
        node_affinity=structs.replace(pod.node_affinity, required=required),
    )


def _affinities(plight: Plight, pod: Template) -> Iterator[tuple[str, Change]]:
    for field, name in (("anti_affinity", "anti-affinity"), ("affinity", "affinity")):
        for term in getattr(pod, field):
            summary = f"Make its pod {name} by {term.topology_key} preferred, in place of required."
            yield summary, partial(_preferring, field, term.topology_key)


def _preferring(field: str, key: str, pod: Template) -> Template:
    terms, weight = getattr(pod, field), 100 if field == "affinity" else -100
    preferred = (*pod.preferred, *(structs.replace(each, weight=weight) for each in terms if each.topology_key == key))
    kept = tuple(each for each in terms if each.topology_key != key)
    pod = replace(pod, preferred=preferred)
    return replace(pod, affinity=kept) if field == "affinity" else replace(pod, anti_affinity=kept)


def _spreads(plight: Plight, pod: Template) -> Iterator[tuple[str, Change]]:
    for key in (each.topology_key for each in pod.spread if each.hard):
        yield f"Set its spread constraint by {key} to ScheduleAnyway.", partial(_spreading_softly, key)


def _spreading_softly(key: str, pod: Template) -> Template:
    spread = tuple(structs.replace(each, hard=False) if each.topology_key == key else each for each in pod.spread)
    return replace(pod, spread=spread)


def _findings(plight: Plight) -> Iterator[Ladder]:
    """The cures of the run's findings: first those that name it, and then those of the config's faults."""
    names = {plight.subject, plight.job, *(pod.key for pod in plight.pods)}
    naming = [each for each in plight.result.findings if names.intersection(each.objects)]
    for each in (*naming, *(each for each in plight.result.findings if each.severity != "note" and each not in naming)):
        if each.cure and (each.cure.documents or (each.cure.scenario and each in naming)):
            yield Ladder("finding", [each.cure].__getitem__)


def _queues(plight: Plight, rivals: int) -> Iterator[Ladder]:
    result = plight.result
    name = result.jobs[plight.job].queue if plight.job else ""
    settings = [each for each in controls(plight.setup, plight.cluster) if each.section == "Queues"] if name else []
    for _ in result.queues:
        if name not in result.queues:
            return
        own = [each for each in settings if each.group == name and each.value]
        if caps := [each for each in own if _limits_in(each)]:
            yield Ladder("queue", partial(_raised, plight, name, caps), max(rivals, 1) + len(result.jobs))
        for each in own:
            if each.id.endswith(".maxapplications"):
                yield Ladder("queue", partial(_more_applications, plight, each), len(result.jobs))
        name = result.queues[name].parent


def _raised(plight: Plight, queue: str, caps: list[Control], rung: int) -> Cure | None:
    """To what the queue holds, what the pods ask for, and `rung` more pods like the first."""
    need = total([*((pod.template.demand, 1) for pod in plight.pods), (plight.pods[0].template.demand, rung)])
    held = plight.result.queues[queue].allocated
    written = {name: text for control in caps for name, text in _limits_in(control).items()}
    raised = {}
    for key, text in written.items():
        name = "cpu" if key == "vcore" else key
        wanted = round(held.get(name, 0) * (1000 if name == "cpu" else 1)) + need.get(name, 0)
        if need.get(name) and wanted > parse_resources({name: text})[name]:
            raised[key] = format_quantity(name, wanted)
    if not raised:
        return None
    changes: dict[str, Value] = {control.id: _with_limits(control, raised) for control in caps}
    words = " and ".join(f"from {written[key]} to {text} {key}" for key, text in raised.items())
    return by_controls(f"Raise the limit of the queue {queue} {words}.", plight.setup, plight.cluster, changes)


def _limits_in(control: Control) -> dict[str, str]:
    """Volcano has a control for each resource of a queue's `capability`, and YuniKorn one for its whole `max`."""
    if control.id == f"queue.{control.group}.max":
        return dict(re.findall(r"([^\s,=]+)=([^\s,]+)", str(control.value)))
    resource = control.id.removeprefix(f"queues.{control.group}.capability.")
    return {} if resource == control.id else {resource: str(control.value)}


def _with_limits(control: Control, raised: dict[str, str]) -> str:
    amounts = {key: raised.get(key, text) for key, text in _limits_in(control).items()}
    whole = "=" in str(control.value)
    return ", ".join(f"{key}={text}" if whole else text for key, text in amounts.items())


def _more_applications(plight: Plight, control: Control, rung: int) -> Cure:
    most = int(str(control.value)) + 1 + rung
    summary = f"Raise `maxapplications` of the queue {control.group} from {control.value} to {most}."
    return by_controls(summary, plight.setup, plight.cluster, {control.id: most})


def _cordoned(plight: Plight) -> list[str]:
    """The cordoned nodes that would take it, the roomiest first."""
    nodes, pod = plight.nodes, _tolerating(CORDON, plight.pods[0].template)
    usable = nodes.unschedulable & selected_nodes(pod, nodes) & tolerated_nodes(pod, nodes)
    slots = room.copies(pod, plight.free, nodes) * usable
    return [nodes.names[row] for row in (-slots).argsort(kind="stable").tolist() if slots[row]]


def _uncordoned(names: list[str], rung: int) -> Cure:
    chosen = names[: rung + 1]
    diff = "".join(diff_of(name, {"spec": {"unschedulable": True}}, {}) for name in chosen[:_OF_A_KIND])
    return by_scenario(f"Uncordon {listed(chosen)}.", diff, patch=[Patch(nodes=tuple(chosen), uncordon=True)])
