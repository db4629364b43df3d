"""The shuffle action, and the victims that `rescheduling`, `pdb` and `tdm` offer it. Mirrors `shuffle.go`."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from scheduler.controllers.descheduler.evictions import EvictionTracker
from scheduler.controllers.descheduler.nodeutilization import QOS_ORDER
from scheduler.framework.budgets import Budgets
from scheduler.framework.clock import Timer
from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.framework.ties import Ties
from scheduler.model.cluster import Unmodelled
from scheduler.model.durations import parse_duration
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod, group_key
from scheduler.schedulers.volcano.plugins import tdm
from scheduler.schedulers.volcano.plugins.usage import METRICS_SOURCES
from scheduler.schedulers.volcano.resolved import PluginOption, VolcanoConfig

# A pod, and why it is offered.
Offer = tuple[Pod, str]

_RESOURCES = ("cpu", "memory")
_SUPPORT_NOTE = (
    "shuffle is read from source, and held against no recording. Its first turn is at 0s, and it sees load as it is: "
    "the real one sees a mean over 10 minutes, so it may go on evicting from a node that has cooled"
)


def victim_tiers(config: VolcanoConfig) -> list[list[PluginOption]]:
    """The plugins that offer victims to shuffle, by tier. Empty if no action asks them."""
    asked = ["rescheduling", "pdb"] * ("shuffle" in config.actions) + ["tdm"] * tdm.evicts(config)
    tiers = [[plugin for plugin in tier if "Victim" in plugin.flags and plugin.name in asked] for tier in config.tiers]
    return [tier for tier in tiers if tier]


def _sees_usage(plugin: PluginOption, config: VolcanoConfig) -> bool:
    """Whether `rescheduling` gets measured usage. From 1.8.2 Volcano collects only the mean over 10 minutes."""
    kind, address, period = config.metrics.get("type"), config.metrics.get("address"), plugin.arguments["metricsPeriod"]
    if config.version < (1, 8, 2) and config.id.flavour != "cce":
        return bool(address and period == "5m")
    return kind in METRICS_SOURCES and bool(address or kind == "prometheus_adaptor") and period == "10m"


class Shuffle(Controller):
    """Deletes every pod that the first tier with any victims offers. No gang or budget protects a pod."""

    order = 400

    def __init__(self, handle: Handle, config: VolcanoConfig, evictions: EvictionTracker) -> None:
        self._handle, self._evictions = handle, evictions
        self._tiers = [
            [plugin for plugin in tier if plugin.name != "rescheduling" or _sees_usage(plugin, config)]
            for tier in victim_tiers(config)
        ]
        self._draw = Ties((), handle.options.seed).draw
        self._timers: list[Timer] = []

    def start(self) -> None:
        self._set_timers(restarted=False)

    def scheduler_restarted(self) -> None:
        for timer in self._timers:
            timer.cancel()
        self._set_timers(restarted=True)

    def unmodelled(self) -> Iterator[Unmodelled]:
        yield Unmodelled(_SUPPORT_NOTE)

    def _set_timers(self, *, restarted: bool) -> None:
        for plugin in {option.name: option for tier in self._tiers for option in tier}.values():
            interval = plugin.arguments.get("interval") or plugin.arguments.get(tdm.EVICT_PERIOD)
            period, shuffle = max(parse_duration(interval or "1s"), 1.0), partial(self._shuffle, plugin.name)
            self._timers.append(self._handle.clock.every(period, shuffle, first=period * restarted))

    def _shuffle(self, due: str) -> None:
        """pdb offers in every cycle, and another plugin only when its interval is `due`."""
        if self._evictions.should_stop():
            return
        self._handle.nodes.publish()
        self._handle.budgets.publish()
        for tier in self._tiers:
            offers = [offer for plugin in tier if plugin.name in (due, "pdb") for offer in self._offers(plugin)]
            for pod, reason in offers:
                # A pod may be offered twice, and a job's controller may answer one eviction by deleting its others.
                if (found := self._handle.pods.current(pod)) and self._is_task(found):
                    self._evictions.evict(found, "shuffle", reason)
            if offers:
                return

    def _is_task(self, pod: Pod) -> bool:
        known = self._handle.scheduler.serves(pod) or group_key(pod) in self._handle.state.groups
        return known and pod.phase == "Running" and not pod.template.terminating

    def _offers(self, plugin: PluginOption) -> Iterator[Offer]:
        state = self._handle.state
        if plugin.name == "pdb":
            pods = [pod for key in state.where if (pod := state.pods[key]).template.labels and self._is_task(pod)]
            protected = Budgets.of(state).violators(pods)
            yield from ((pod, "pdb: no disruption budget protects it") for pod in pods if pod.key not in protected)
        elif plugin.name == "tdm":
            yield from tdm.revoked_pods(state, plugin, self._handle.now, self._is_task)
        elif strategies := plugin.arguments["strategies"]:
            yield from self._from_busy_nodes(strategies[-1]["params"])

    def _from_busy_nodes(self, limits: Mapping[str, Any]) -> Iterator[Offer]:
        """Mirrors `low_node_utilization.go`: it reads measured usage, but takes requests as the usage freed."""
        state, draw = self._handle.state, self._draw
        low, targets = limits["thresholds"], limits["targetThresholds"]
        hot, room = [], dict.fromkeys(_RESOURCES, 0)
        for node in (node for node in state.nodes.list if node.ready):
            load = {name: round(100 * getattr(node.usage, name, 0.0), 9) for name in _RESOURCES}
            if not node.unschedulable and all(load[name] < low[name] for name in _RESOURCES):
                for name in _RESOURCES:
                    room[name] += _percent_of(node, name, targets[name]) - _percent_of(node, name, load[name])
            elif any(load[name] > targets[name] for name in _RESOURCES):
                hot.append((node, load))
        for node, load in sorted(hot, key=lambda pair: (-sum(pair[1].values()), draw(pair[0].name))):
            pods = [pod for pod in state.pods_on_node[state.nodes.row[node.name]].values() if self._is_task(pod)]
            pods.sort(key=lambda pod: (pod.template.priority, QOS_ORDER[pod.template.qos], draw(pod.key)))
            for pod in pods:
                over = next((name for name in _RESOURCES if load[name] >= targets[name]), None)
                # Upstream stops only if the room left is exactly 0, so it goes on once that is negative.
                if over is None or not all(room.values()):
                    break
                yield pod, f"rescheduling: {over} use is {load[over]:.0f}%, not under {targets[over]}%"
                for name in _RESOURCES:
                    asked = pod.template.requests.get(name, 0)
                    room[name] -= asked
                    load[name] -= asked * 100 / (node.capacity.get(name) or node.allocatable.get(name) or float("inf"))


def _percent_of(node: Node, resource: str, percent: float) -> int:
    return int(percent * node.allocatable.get(resource, 0) * 0.01)
