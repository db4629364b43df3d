"""Which single weight, at what value, would send a placed pod to another node."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile

import numpy as np
from msgspec import Struct

from scheduler.analysis.answers import NO_ANSWER
from scheduler.analysis.withholding import reasons_to_withhold
from scheduler.config.controls import Control
from scheduler.config.setup import Setup
from scheduler.diagnosis.cures import by_controls
from scheduler.diagnosis.survey import listed
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Vector
from scheduler.model.log import Log, Op
from scheduler.model.result import Cure, Explanation
from scheduler.setups import controls, edit
from scheduler.simulation.explaining import explain
from scheduler.simulation.running import Progress, simulate
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.validation import suggest

_LEAD = 1e-6
_MOST_WEIGHT = 1_000_000
# The values at which a weight inside a mean is tried. The search then closes in between two of them.
_RUNGS = (0, 1, 2, 3, 4, 6, 9, 13, 20, 35, 60, 100)

# The total of each scored node, with one control at a value.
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
    """Nodes that this weight cannot tell from it. They share its total, so chance picks among them."""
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
    """Those that a whole run bears out come first."""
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
    """Every value is checked against the engine's scores at the pod's decision, and then by a whole run."""
    report = progress or (lambda done, total: None)
    run = simulate(cluster, setup, scenario=scenario, seed=seed, diagnosed=False, progress=lambda *_: report(0, 0))
    placements = run.result.placements
    if not (home := placements.get(pod)):
        raise InputError(f"this run did not place a pod {pod:.300}", place="pod")
    if node not in run.result.nodes:
        raise InputError(f"this run has no node {node:.300}{suggest(node, run.result.nodes)}", place="node")
    # The scores at its decision rest on the pods that were placed before it.
    earlier = {pod, *takewhile(lambda key: key != pod, _binding_order(run.log))}
    if withheld := reasons_to_withhold(run.result, about=earlier):
        return Steering(pod=pod, node=node, placed_on=home, message=NO_ANSWER, withheld=withheld)
    decide = partial(explain, cluster, log=run.log, pod=pod, scenario=scenario, seed=seed)
    decision = decide(setup=setup)
    if obstacle := _obstacle(decision, home, node):
        return Steering(pod=pod, node=node, placed_on=home, message=obstacle)
    names = [node, home, *(name for name in decision.nodes if name not in (node, home))]

    def totals(control: Control, value: int) -> Vector:
        changed = decision if value == control.value else decide(setup=edit(setup, {control.id: value}, cluster))
        return np.array([changed.nodes[name].total for name in names])

    weights = [each for each in controls(setup, cluster) if each.kind == "slider" and each.section == "Weights"]
    nudges = []
    for done, control in enumerate(weights):
        report(done, len(weights))
        everyone = cache(partial(totals, control))
        if not isinstance(control.value, int):
            continue
        twins = _twins(everyone, control.value)
        at = partial(_without, everyone, twins)
        if (value := _nearest(at, control, control.value)) is None:
            continue
        after = simulate(
            cluster, edit(setup, {control.id: value}, cluster), scenario=scenario, seed=seed, diagnosed=False
        ).result
        moved = {key for key in placements | after.placements if placements.get(key) != after.placements.get(key)}
        nudges.append(
            Nudge(
                control=control.id,
                label=control.label,
                before=control.value,
                value=value,
                lead=_lead(at(value)),
                ties=[names[index] for index in twins],
                lands_on=after.placements.get(pod),
                others_moved=len(moved - {pod}),
                cure=by_controls(f"Set `{control.id}` to {value}.", setup, cluster, {control.id: value}),
            )
        )
    nudges.sort(
        key=lambda each: (
            each.lands_on not in (node, *each.ties),
            bool(each.ties),
            each.others_moved,
            abs(each.value - each.before),
        )
    )
    return Steering(pod=pod, node=node, placed_on=home, message=_message(decision, home, node, nudges), nudges=nudges)


def _binding_order(log: bytes) -> Iterator[str]:
    return (key for op, key, *_ in Log.decode(log).steps if op is Op.BIND)


def _obstacle(decision: Explanation, home: str, node: str) -> str:
    if node == home:
        return "The pod already goes there."
    if reasons := [reason for reason, nodes in decision.refused.items() if node in nodes]:
        return f"No weight can: {node} was refused before any score counted. {'; '.join(reasons)}."
    if node not in decision.nodes:
        return f"No weight can: the scheduler did not score {node}, as it had found enough nodes with room before."
    return ""


def _message(decision: Explanation, home: str, node: str, nudges: list[Nudge]) -> str:
    tie = f"{node} ties with {home}, so the real scheduler may already choose it. " if node in decision.ties else ""
    if not nudges:
        ours, theirs = decision.nodes[node].scores, decision.nodes[home].scores
        ahead = [name for name, score in ours.items() if score > theirs.get(name, 0) + _LEAD]
        why = f" It leads {home} in {', '.join(ahead)}, but no value puts it ahead of every node." if ahead else ""
        return f"{tie}No single weight makes {node} win this decision.{why}"
    best = nudges[0]
    if best.ties and best.lands_on in (node, *best.ties):
        return (
            f"{tie}With `{best.control}` at {best.value}, in place of {best.before}, the pod goes to {node} or to one "
            f"that scores the same, by chance: {listed(best.ties)}."
        )
    if best.lands_on == node:
        return f"{tie}With `{best.control}` at {best.value}, in place of {best.before}, the pod goes to {node}."
    return (
        f"{tie}With `{best.control}` at {best.value}, {node} would score best here. But that weight changes earlier "
        f"decisions too, and in a whole run the pod {f'goes to {best.lands_on}' if best.lands_on else 'is not placed'}."
    )


def _twins(at: Totals, current: int) -> list[int]:
    """The nodes, the pod's own aside, whose total moves exactly as the wanted node's does."""
    with suppress(InputError):
        alike = np.all([abs(each - each[0]) < _LEAD for each in (at(current), at(current + 1))], axis=0)
        return [index for index in alike.nonzero()[0].tolist() if index > 1]
    return []


def _without(at: Totals, twins: list[int], value: int) -> Vector:
    """A twin that draws ahead at this value is a rival after all."""
    totals = at(value).copy()
    totals[twins] = np.where(abs(totals[twins] - totals[0]) < _LEAD, totals[1], totals[twins])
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
    rungs = [each for each in _RUNGS if low <= each <= high and each != current]
    rung = next(filter(wins, sorted(rungs, key=lambda each: abs(each - current))), None)
    if rung is None:
        return None
    between = range(current + 1, rung + 1) if rung > current else range(current - 1, rung - 1, -1)
    return between[bisect_left(between, True, hi=len(between) - 1, key=wins)]


def _solved(totals: Vector, slope: Vector, current: int, low: int) -> int | None:
    """Each rival bounds the weight from one side, where every total is a line in it."""
    behind, gain = totals[1:] - totals[0] + 2 * _LEAD, slope[0] - slope[1:]
    rising, falling = gain > _LEAD / 1000, gain < -_LEAD / 1000
    if (behind[~rising & ~falling] > 0).any():
        return None
    least = math.ceil((behind[rising] / gain[rising]).max(initial=low - current))
    most = math.floor((behind[falling] / gain[falling]).min(initial=_MOST_WEIGHT - current))
    return current + min(max(0, least), most) if least <= most else None
