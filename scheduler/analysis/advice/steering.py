"""Which single weight, at what value, would send a placed pod to another node."""

import math
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile

import numpy as np
from msgspec import Struct

from scheduler.analysis.uncertainty import NO_ANSWER, reasons_to_withhold
from scheduler.config.controls import Control
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.findings.cures import cure_by_controls
from scheduler.formats.validation import did_you_mean
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Vector
from scheduler.model.log import Log, Op
from scheduler.model.result import Cure, Explanation
from scheduler.model.words import listed
from scheduler.scenario.schema import Scenario
from scheduler.setups import controls, edit
from scheduler.simulation.explanation import explain
from scheduler.simulation.run import Progress, simulate

_LEAD = 1e-6
_MAX_WEIGHT = 1_000_000
# The values tried for a weight that totals are not linear in. The search then bisects between two of them.
_TRIED_VALUES = (0, 1, 2, 3, 4, 6, 9, 13, 20, 35, 60, 100)

# The total score of each node with one control at the given value. The wanted node is first, the pod's own second.
Totals = Callable[[int], Vector]


class Nudge(Struct, kw_only=True):
    """One weight, at the value nearest to its own at which the other node wins this decision."""

    control: str
    label: str
    before: int
    value: int
    lead: float
    """The other node's total at that value, less that of the best node that does not tie with it."""
    ties: list[str]
    """Nodes that have the same total as the wanted one at any value of this weight, so that chance picks among them."""
    lands_on: str | None
    """Where a whole run then puts the pod. Earlier pods see the new weight too, so it may be elsewhere."""
    others_moved: int
    """How many other pods that run places otherwise."""
    cure: Cure


class Steering(Struct, kw_only=True):
    pod: str
    node: str
    placed_on: str
    message: str
    nudges: list[Nudge] = []
    """Nudges that a whole run confirms come first."""
    withheld: list[str] = []
    """What is not modelled and could change the answer. If there is any, no weight is offered."""


def steer(
    cluster: Cluster,
    setup: Setup,
    pod: str,
    node: str,
    *,
    scenario: Scenario | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Steering:
    """Every value is checked against the scheduler's scores at the pod's decision, and then by a whole run."""
    report = progress or (lambda done, total: None)
    rerun = partial(simulate, cluster, scenario=scenario, seed=seed, diagnosed=False)
    run = rerun(setup, progress=lambda *_: report(0, 0))
    placements = run.result.placements
    if not (placed_on := placements.get(pod)):
        raise InputError(f"this run did not place a pod {pod:.300}", place="pod")
    if node not in run.result.nodes:
        raise InputError(f"this run has no node {node:.300}{did_you_mean(node, run.result.nodes)}", place="node")
    answer = partial(Steering, pod=pod, node=node, placed_on=placed_on)
    # The scores at the pod's decision depend on the pods that were placed before it.
    bound = (key for op, key, *_ in Log.decode(run.log).steps if op is Op.BIND)
    earlier = {pod, *takewhile(lambda key: key != pod, bound)}
    if withheld := reasons_to_withhold(run.result, about=earlier):
        return answer(message=NO_ANSWER, withheld=withheld)
    decide = partial(explain, cluster, log=run.log, pod=pod, scenario=scenario, seed=seed)
    decision = decide(setup=setup)
    if obstacle := _obstacle(decision, placed_on, node):
        return answer(message=obstacle)
    names = [node, placed_on, *(name for name in decision.nodes if name not in (node, placed_on))]

    def totals(control: Control, value: int) -> Vector:
        changed = decision if value == control.value else decide(setup=edit(setup, {control.id: value}, cluster))
        return np.array([changed.nodes[name].total for name in names])

    weights = [item for item in controls(setup, cluster) if item.kind == "slider" and item.section == "Weights"]
    nudges = []
    for done, control in enumerate(weights):
        report(done, len(weights))
        all_totals = cache(partial(totals, control))
        if not isinstance(control.value, int):
            continue
        tied = _tied_nodes(all_totals, control.value)
        at = partial(_without_ties, all_totals, tied)
        if (value := _nearest(at, control, control.value)) is None:
            continue
        after = rerun(edit(setup, {control.id: value}, cluster)).result
        moved = {key for key in placements | after.placements if placements.get(key) != after.placements.get(key)}
        nudges.append(
            Nudge(
                control=control.id,
                label=control.label,
                before=control.value,
                value=value,
                lead=_lead(at(value)),
                ties=[names[index] for index in tied],
                lands_on=after.placements.get(pod),
                others_moved=len(moved - {pod}),
                cure=cure_by_controls(f"Set `{control.id}` to {value}.", setup, cluster, {control.id: value}),
            )
        )
    nudges.sort(
        key=lambda nudge: (
            nudge.lands_on not in (node, *nudge.ties),
            bool(nudge.ties),
            nudge.others_moved,
            abs(nudge.value - nudge.before),
        )
    )
    return answer(message=_message(decision, placed_on, node, nudges), nudges=nudges)


def _obstacle(decision: Explanation, placed_on: str, node: str) -> str:
    if node == placed_on:
        return "The pod already goes there."
    if reasons := [reason for reason, nodes in decision.refused.items() if node in nodes]:
        return f"No weight can: {node} was refused before any score counted. {'; '.join(reasons)}."
    if node not in decision.nodes:
        return f"No weight can: the scheduler did not score {node}, as it had found enough nodes with room before."
    return ""


def _message(decision: Explanation, placed_on: str, node: str, nudges: list[Nudge]) -> str:
    tie = f"{node} ties with {placed_on}, so the real scheduler may already choose it. " * (node in decision.ties)
    if not nudges:
        ours, theirs = decision.nodes[node].scores, decision.nodes[placed_on].scores
        ahead = [name for name, score in ours.items() if score > theirs.get(name, 0) + _LEAD]
        why = f" It leads {placed_on} in {', '.join(ahead)}, but no value puts it ahead of every node." if ahead else ""
        return f"{tie}No single weight makes {node} win this decision.{why}"
    best = nudges[0]
    setting = f"{tie}With `{best.control}` at {best.value}"
    if best.lands_on in (node, *best.ties):
        chance = f" or to one that scores the same, by chance: {listed(best.ties)}" if best.ties else ""
        return f"{setting}, in place of {best.before}, the pod goes to {node}{chance}."
    return (
        f"{setting}, {node} would score best here. But that weight changes earlier decisions too, and in a whole run "
        f"the pod {f'goes to {best.lands_on}' if best.lands_on else 'is not placed'}."
    )


def _tied_nodes(at: Totals, current: int) -> list[int]:
    """The nodes, other than the pod's own, whose total changes exactly as the wanted node's does."""
    with suppress(InputError):
        alike = np.all([abs(totals - totals[0]) < _LEAD for totals in (at(current), at(current + 1))], axis=0)
        return [index for index in alike.nonzero()[0].tolist() if index > 1]
    return []


def _without_ties(at: Totals, tied: list[int], value: int) -> Vector:
    """The totals, with the tied nodes given the total of the pod's own. One that no longer ties keeps its own."""
    totals = at(value).copy()
    totals[tied] = np.where(abs(totals[tied] - totals[0]) < _LEAD, totals[1], totals[tied])
    return totals


def _lead(totals: Vector) -> float:
    return float(totals[0] - totals[1:].max())


def _nearest(at: Totals, control: Control, current: int) -> int | None:
    low, high = int(control.low or 0), max(int(control.high or 0), current + 2)

    def wins(value: int) -> bool:
        # The scheduler may refuse the value.
        with suppress(InputError):
            return _lead(at(value)) > _LEAD
        return False

    with suppress(InputError):
        slope = at(current + 1) - at(current)
        if np.allclose(at(high), at(current) + slope * (high - current), rtol=1e-12, atol=_LEAD):
            value = _solved(at(current), slope, current, low)
            return value if value is not None and wins(value) else None
    values = [value for value in _TRIED_VALUES if low <= value <= high and value != current]
    winning = next(filter(wins, sorted(values, key=lambda value: abs(value - current))), None)
    if winning is None:
        return None
    between = range(current + 1, winning + 1) if winning > current else range(current - 1, winning - 1, -1)
    return between[bisect_left(between, True, hi=len(between) - 1, key=wins)]


def _solved(totals: Vector, slope: Vector, current: int, low: int) -> int | None:
    """The nearest winning weight, if all totals are linear in it. Each other node then bounds it from one side."""
    behind, gain = totals[1:] - totals[0] + 2 * _LEAD, slope[0] - slope[1:]
    rising, falling = gain > _LEAD / 1000, gain < -_LEAD / 1000
    if (behind[~rising & ~falling] > 0).any():
        return None
    least = math.ceil((behind[rising] / gain[rising]).max(initial=low - current))
    most = math.floor((behind[falling] / gain[falling]).min(initial=_MAX_WEIGHT - current))
    return current + min(max(0, least), most) if least <= most else None
