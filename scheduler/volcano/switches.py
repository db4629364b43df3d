"""The `enable` flags that stand beside a plugin's name."""

from typing import NamedTuple

from scheduler.config.arguments import Argument, Standing
from scheduler.config.controls import Control
from scheduler.config.entries import PluginEntry
from scheduler.config.reading import Mend, Place
from scheduler.config.shapes import refuse_kind
from scheduler.config.versions import ALWAYS, Span


class Flag(NamedTuple):
    key: str
    label: str = ""
    default: bool = True
    span: Span = ALWAYS


FLAGS = {
    "JobOrder": Flag("enableJobOrder", "Order jobs"),
    "TaskOrder": Flag("enableTaskOrder", "Order pods"),
    "QueueOrder": Flag("enableQueueOrder", "Order queues"),
    "JobReady": Flag("enableJobReady", "Decide when a job may bind"),
    "JobPipelined": Flag("enableJobPipelined", "Decide when a job may hold room"),
    "JobEnqueued": Flag("enableJobEnqueued", "Decide which jobs are admitted"),
    "JobStarving": Flag("enableJobStarving", "Decide which jobs may evict"),
    "Predicate": Flag("enablePredicate", "Filter nodes"),
    "NodeOrder": Flag("enableNodeOrder", "Score nodes"),
    "BestNode": Flag("enableBestNode"),
    "Preemptable": Flag("enablePreemptable", "Choose preempt's victims"),
    "Reclaimable": Flag("enableReclaimable", "Choose reclaim's victims"),
    "Preemptive": Flag("enablePreemptive", "Decide which queues may reclaim", span=Span((1, 9))),
    "TargetJob": Flag("enableTargetJob"),
    "ReservedNodes": Flag("enableReservedNodes"),
    "NamespaceOrder": Flag("enableNamespaceOrder", span=Span(before=(1, 8))),
    "Victim": Flag("enabledVictim", "Choose shuffle's victims"),
    "Overused": Flag("enabledOverused", "Pass over queues at their share", span=Span((1, 8))),
    "Allocatable": Flag("enabledAllocatable", "Hold queues to their limits", span=Span((1, 8))),
    "HyperNodeOrder": Flag("enabledHyperNodeOrder", "Score HyperNodes", span=Span((1, 12))),
    "HyperNodeGradient": Flag("enabledHyperNodeGradient", "Try the lowest tiers first", span=Span((1, 14))),
    "SubJobReady": Flag("enabledSubJobReady", span=Span((1, 14))),
    "SubJobPipelined": Flag("enabledSubJobPipelined", span=Span((1, 14))),
    "SubJobOrder": Flag("enabledSubJobOrder", span=Span((1, 14))),
    "Hierarchy": Flag("enableHierarchy", "Follow the queue tree", default=False),
    "ClusterOrder": Flag("EnabledClusterOrder", default=False),
}

# A flag without a label belongs to something that is not modelled.
SWITCHES = PluginEntry(
    Standing.SOURCE,
    arguments=tuple(
        Argument(flag.key, flag.default, span=flag.span, standing=None if flag.label else Standing.UNMODELLED)
        for flag in FLAGS.values()
    ),
)

_OFF_IN_CCE = {("gang", "Preemptable"), ("drf", "Preemptable"), ("gang", "JobStarving")}
_TREE = Span((1, 11))
_TREE_BY_PLUGIN = {"capacity": _TREE, "nodegroup": Span((1, 13))}


def read_flags(place: Place, entry: PluginEntry | None, argument_keys: set[str]) -> frozenset[str]:
    """The flags that are on. What a version has no flag for, it always does."""
    reading, plugin = place.reading, place["name"].text
    cce = reading.release.flavour == "cce"
    hooks = (*entry.hooks, *["Predicate"] * bool(entry.filters), *["NodeOrder"] * bool(entry.scorers)) if entry else ()
    entries, on = place.entries(), set()
    for name, flag in FLAGS.items():
        value = default = flag.default and not (cce and (plugin, name) in _OFF_IN_CCE)
        span = _TREE_BY_PLUGIN.get(plugin, ALWAYS) if name == "Hierarchy" else flag.span
        if reading.release in span and (name in hooks or flag.key in entries):
            switch = place[flag.key]
            value = _value(switch, default, cce)
            switch.record(value)
            if name in hooks:
                control = Control(
                    id=f"{plugin}.{flag.key}",
                    kind="switch",
                    label=flag.label,
                    section="Plugins",
                    group=plugin,
                    value=value,
                    default=default,
                    advanced=True,
                    line=switch.line,
                )
                reading.offer(control, switch.put)
        elif flag.key in entries:
            cause = f"{reading.who} does not read `{flag.key}` for {plugin}; it exists {span}."
            entries[flag.key].report("unknown-key", "warning", cause, Mend("Remove it.", place[flag.key].drop()))
            entries[flag.key].record(None, cause)
        if value:
            on.add(name)
    _report_strays(place, argument_keys)
    return frozenset(on)


def _value(switch: Place, default: bool, cce: bool) -> bool:
    if switch.holds(bool):
        return bool(switch.value)
    if cce and switch.text in ("true", "false"):
        return switch.text == "true"
    if switch.written:
        refuse_kind(switch, bool)
    return default


def _report_strays(place: Place, argument_keys: set[str]) -> None:
    known = ["name", "arguments", *(flag.key for flag in FLAGS.values())]
    entries = place.entries()
    for key, stray in entries.items():
        if key in argument_keys:
            cause = f"`{key}` stands beside `name`, where Volcano does not read it. It belongs under `arguments`."
            stray.report("unknown-key", "warning", cause, _moved(stray, place["arguments"][key]))
            stray.record(None, cause)
        elif key not in known:
            stray.unknown_key(known, entries)


def _moved(stray: Place, home: Place) -> Mend:
    return Mend("Move it under `arguments`.", lambda setup: stray.drop()(home.put(stray.value)(setup)))
