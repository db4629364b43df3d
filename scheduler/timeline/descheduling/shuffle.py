"""Volcano's `shuffle` action, and the victims that the `rescheduling` and `pdb` plugins offer it."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from scheduler.model.cluster import Unmodelled
from scheduler.model.durations import parse_duration
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod
from scheduler.placement.budgets import Budgets
from scheduler.placement.ties import Ties
from scheduler.snapshot.draft import group_key
from scheduler.timeline.clock import Timer
from scheduler.timeline.controller import Controller
from scheduler.timeline.descheduling.moves import Moves
from scheduler.timeline.descheduling.utilization import QOS_ORDER
from scheduler.volcano.tiers import Plugin, VolcanoConfig

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

# A pod, and why it is offered.
Offer = tuple[Pod, str]

_RESOURCES = ("cpu", "memory")
_SOURCES = ("prometheus", "prometheus_adaptor", "elasticsearch")
_STANDING = (
    "shuffle is read from source, and held against no recording. Its first turn is at 0s, and it sees load as it is: "
    "the real one sees a mean over 10 minutes, so it may go on evicting from a node that has cooled"
)


def offering(config: VolcanoConfig) -> list[list[Plugin]]:
    """The plugins that offer victims, by tier; none without the action."""
    tiers = [[p for p in tier if p.name in ("rescheduling", "pdb") and "Victim" in p.flags] for tier in config.tiers]
    return [tier for tier in tiers if tier and "shuffle" in config.actions]


def _sees_load(plugin: Plugin, config: VolcanoConfig) -> bool:
    """From 1.8.2 Volcano collects only the mean over 10 minutes."""
    kind, address, period = config.metrics.get("type"), config.metrics.get("address"), plugin.arguments["metricsPeriod"]
    if config.version < (1, 8, 2) and config.id.flavour != "cce":
        return bool(address and period == "5m")
    return kind in _SOURCES and bool(address or kind == "prometheus_adaptor") and period == "10m"


class Shuffle(Controller):
    """It deletes all that the first tier with any victim offers. No gang or budget protects a pod."""

    def __init__(self, timeline: "Timeline", config: VolcanoConfig, moves: Moves) -> None:
        self._timeline, self._moves = timeline, moves
        self._tiers = [[p for p in tier if p.name == "pdb" or _sees_load(p, config)] for tier in offering(config)]
        self._draw = Ties((), timeline.options.seed).draw
        self._timers: list[Timer] = []

    def start(self) -> None:
        self._set_timers(restarted=False)

    def scheduler_restarted(self) -> None:
        for timer in self._timers:
            timer.cancel()
        self._set_timers(restarted=True)

    def unmodelled(self) -> Iterator[Unmodelled]:
        yield Unmodelled(_STANDING)

    def _set_timers(self, *, restarted: bool) -> None:
        for plugin in {each.name: each for tier in self._tiers for each in tier}.values():
            period = 1.0 if plugin.name == "pdb" else max(parse_duration(plugin.arguments["interval"]), 1.0)
            turn = partial(self._turn, due=plugin.name != "pdb")
            self._timers.append(self._timeline.clock.every(period, turn, first=period * restarted))

    def _turn(self, *, due: bool) -> None:
        """pdb offers in every cycle, and rescheduling only when its interval is `due`."""
        if self._moves.has_shown_enough():
            return
        self._timeline.nodes.publish()
        self._timeline.budgets.publish()
        for tier in self._tiers:
            offers = [offer for plugin in tier if due or plugin.name == "pdb" for offer in self._offers(plugin)]
            for pod, why in offers:
                # A pod may be offered twice, and a job's controller may answer one eviction by deleting its others.
                if (found := self._timeline.pods.current(pod)) and self._is_task(found):
                    self._moves.evict(found, "shuffle", why)
            if offers:
                return

    def _is_task(self, pod: Pod) -> bool:
        known = self._timeline.engine.serves(pod) or group_key(pod) in self._timeline.state.groups
        return known and pod.phase == "Running" and not pod.template.terminating

    def _offers(self, plugin: Plugin) -> Iterator[Offer]:
        state = self._timeline.state
        if plugin.name == "pdb":
            pods = [pod for key in state.where if (pod := state.pods[key]).template.labels and self._is_task(pod)]
            protected = Budgets(state.budgets).violators(pods)
            yield from ((pod, "pdb: no disruption budget protects it") for pod in pods if pod.key not in protected)
        elif strategies := plugin.arguments["strategies"]:
            yield from self._from_busy_nodes(strategies[-1]["params"])

    def _from_busy_nodes(self, limits: Mapping[str, Any]) -> Iterator[Offer]:
        """lowNodeUtilization. It measures real load, yet takes a victim's requests for the relief."""
        state, draw = self._timeline.state, self._draw
        low, targets = limits["thresholds"], limits["targetThresholds"]
        loads = {
            row: {name: round(100 * getattr(node.usage, name, 0.0), 9) for name in _RESOURCES}
            for row, node in enumerate(state.nodes.list)
            if node.ready
        }
        nodes = state.nodes.list
        cool = {
            row
            for row, load in loads.items()
            if not nodes[row].unschedulable and all(load[r] < low[r] for r in _RESOURCES)
        }
        hot = [row for row, load in loads.items() if row not in cool and any(load[r] > targets[r] for r in _RESOURCES)]
        room = {
            name: sum(
                _part(nodes[row], name, targets[name]) - _part(nodes[row], name, loads[row][name]) for row in cool
            )
            for name in _RESOURCES
        }
        for row in sorted(hot, key=lambda row: (-sum(loads[row].values()), draw(nodes[row].name))):
            node, load = nodes[row], loads[row]
            pods = [pod for pod in state.residents[row].values() if self._is_task(pod)]
            for pod in sorted(
                pods, key=lambda pod: (pod.template.priority, QOS_ORDER[pod.template.qos], draw(pod.key))
            ):
                over = next((name for name in _RESOURCES if load[name] >= targets[name]), None)
                # Only room of exactly 0 stops it: it goes on once the room is overdrawn.
                if over is None or not all(room.values()):
                    break
                yield pod, f"rescheduling: {over} use is {load[over]:.0f}%, not under {targets[over]}%"
                for name in _RESOURCES:
                    asked = pod.template.requests.get(name, 0)
                    room[name] -= asked
                    load[name] -= asked * 100 / (node.capacity.get(name) or node.allocatable.get(name) or float("inf"))


def _part(node: Node, resource: str, percent: float) -> int:
    return int(percent * node.allocatable.get(resource, 0) * 0.01)
