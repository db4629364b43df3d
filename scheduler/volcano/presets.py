"""The set-ups that CCE's documents recommend, for any flavour of Volcano."""

from collections.abc import Callable, Mapping
from typing import Any

from scheduler.config.arguments import split_names
from scheduler.config.controls import Control, Preset, Value
from scheduler.config.dialect import Recipe
from scheduler.config.paths import Named
from scheduler.config.reading import Change, Place, Reading, measures_devices, together
from scheduler.volcano import cce
from scheduler.volcano.layout import home_of, listed_plugins
from scheduler.volcano.node_plugins.usage import threshold_keys

_LISTED = "binpack.resources."
_METRICS = {"type": "prometheus_adaptor"}
_RECEIVE_BELOW, _EVICT_ABOVE = {"cpu": 30, "memory": 30}, {"cpu": 75, "memory": 70}

Changes = Callable[[Mapping[str, Control]], dict[str, Value]]


def _packing(cpu: int, memory: int, gpu: int = 0) -> Changes:
    def changes(controls: Mapping[str, Control]) -> dict[str, Value]:
        gpus = [name for name in controls if name.startswith(_LISTED) and measures_devices(name.removeprefix(_LISTED))]
        weights = {"binpack.cpu": cpu, "binpack.memory": memory}
        # An accelerator that is already packed stays so, but no longer comes first.
        return {**weights, **{name: gpu or int(bool(controls[name].value)) for name in gpus}}

    return changes


def _plugin(root: Place, name: str) -> tuple[Change, Place]:
    """The change that lists a plugin if it is missing, and where it then stands."""
    listed = [item for _, item in listed_plugins(root) if item["name"].text == name]
    if listed:
        return together(), listed[-1]
    place = home_of(root, name)[Named(name)]
    return place["name"].put(name), place


def _with_binpack(reading: Reading) -> Change:
    add, binpack = _plugin(reading.config, "binpack")
    # Written even where it is CCE's default, which only the vendor's documents vouch for.
    return together(add, binpack["arguments"]["binpack.weight"].put(10))


def _with_gpus(reading: Reading) -> Change:
    add, binpack = _with_binpack(reading), _plugin(reading.config, "binpack")[1]
    names = binpack["arguments"]["binpack.resources"]
    listed = split_names(names.text)
    if reading.accelerators() or any(map(measures_devices, listed)):
        return add
    return together(add, names.put(", ".join([*listed, "nvidia.com/gpu"])))


def _usage(reading: Reading, cpu: int, memory: int) -> Change:
    root = reading.config
    add, usage = _plugin(root, "usage")
    arguments, (cpu_key, memory_key) = usage["arguments"], threshold_keys(reading.release)
    wanted = {("usage.weight",): 5, ("thresholds", cpu_key): cpu, ("thresholds", memory_key): memory}
    # Only the vendor's documents vouch for CCE's defaults, so there each value is written out.
    used = {} if reading.release.flavour == "cce" else {setting.key: setting.used for setting in reading.settings}
    return together(
        add,
        *(arguments.at(key).put(value) for key, value in wanted.items() if used.get(arguments.at(key).label) != value),
        *([usage["enablePredicate"].put(True)] if usage["enablePredicate"].written else []),
        *([] if root["metrics"]["type"].text else [root["metrics"]["type"].put(_METRICS["type"])]),
    )


def _descheduling(reading: Reading) -> Change:
    """CCE has its own descheduler. Upstream's counterpart is the rescheduling plugin, with shuffle."""
    limits = {"thresholds": _RECEIVE_BELOW, "targetThresholds": _EVICT_ABOVE}
    root, values = reading.config, cce.add_on(reading)
    if values:
        profile: dict[str, Any] = {
            "name": "ProfileName",
            "pluginConfig": [
                {"name": "DefaultEvictor", "args": {"nodeFit": True}},
                {
                    "name": "LoadAware",
                    "args": {"evictableNamespaces": {"exclude": ["kube-system"]}, "metrics": _METRICS, **limits},
                },
            ],
            "plugins": {"balance": {"enabled": ["LoadAware"]}},
        }
        shedding = together(
            values["descheduler_enable"].put("true"), values["deschedulerPolicy"]["profiles"].put([profile])
        )
        return together(_usage(reading, 65, 60), shedding)
    add, plugin = _plugin(root, "rescheduling")
    return together(
        _usage(reading, 65, 60),
        add,
        plugin["arguments"]["metricsPeriod"].put("10m"),
        plugin["arguments"]["strategies"].put([{"name": "lowNodeUtilization", "params": limits}]),
        *([] if "shuffle" in root["actions"].text else [root["actions"].put(f"{root['actions'].text}, shuffle")]),
        *(item["enabledVictim"].put(False) for _, item in listed_plugins(root) if item["name"].text == "pdb"),
    )


def _without_binpack(controls: Mapping[str, Control]) -> dict[str, Value]:
    return {"plugins.binpack": False}


RECIPES = (
    Recipe(
        Preset(
            id="binpack",
            label="Bin packing, even",
            when="Small jobs should fill fragments, so that whole nodes stay free for large ones.",
        ),
        _packing(1, 1),
        _with_binpack,
    ),
    Recipe(
        Preset(id="binpack-cpu", label="Bin packing, CPU first", when="CPU runs out before memory does."),
        _packing(5, 1),
        _with_binpack,
    ),
    Recipe(
        Preset(id="binpack-memory", label="Bin packing, memory first", when="Memory runs out before CPU does."),
        _packing(1, 5),
        _with_binpack,
    ),
    Recipe(
        Preset(
            id="binpack-gpu",
            label="Bin packing, GPU first",
            when="Large jobs wait while free GPUs lie scattered over many nodes.",
        ),
        _packing(1, 1, 10),
        _with_gpus,
    ),
    Recipe(
        Preset(
            id="load-aware",
            label="Load-aware",
            when="Real use is far from requests, so new pods should go to the least loaded nodes.",
        ),
        _without_binpack,
        lambda reading: _usage(reading, 80, 80),
    ),
    Recipe(
        Preset(
            id="load-aware-descheduling",
            label="Load-aware, with descheduling",
            when="Load shifts after pods are placed, so hot nodes must shed some; "
            "outside CCE that is done by shuffle, which heeds no disruption budget.",
        ),
        _without_binpack,
        _descheduling,
    ),
)
