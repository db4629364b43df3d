"""The presets that CCE's documents recommend, for any flavour of Volcano."""

from collections.abc import Callable, Mapping

from scheduler.config.arguments import split_names
from scheduler.config.controls import Control, Preset, Value
from scheduler.config.editor import Recipe
from scheduler.config.paths import Named
from scheduler.config.reader import Change, ConfigCursor, ConfigReader, combine, is_device_resource
from scheduler.schedulers.volcano.config import cce
from scheduler.schedulers.volcano.config.controls import tier_for_plugin
from scheduler.schedulers.volcano.plugins.fields import plugin_cursors
from scheduler.schedulers.volcano.plugins.usage import threshold_keys

_LISTED = "binpack.resources."
_METRICS = {"type": "prometheus_adaptor"}
_RECEIVE_BELOW, _EVICT_ABOVE = {"cpu": 30, "memory": 30}, {"cpu": 75, "memory": 70}


def _plugin(root: ConfigCursor, name: str) -> tuple[Change, ConfigCursor]:
    """The change that lists a plugin if it is missing, and the cursor of its entry after that change."""
    if listed := plugin_cursors(root, name):
        return combine(), listed[-1]
    cursor = tier_for_plugin(root, name)[Named(name)]
    return cursor["name"].put(name), cursor


def _with_binpack(reader: ConfigReader) -> Change:
    add, binpack = _plugin(reader.config, "binpack")
    # The weight is written even where it is CCE's default, which is known only from the vendor's documents.
    return combine(add, binpack["arguments"]["binpack.weight"].put(10))


def _with_gpus(reader: ConfigReader) -> Change:
    add, binpack = _with_binpack(reader), _plugin(reader.config, "binpack")[1]
    names = binpack["arguments"]["binpack.resources"]
    listed = split_names(names.text)
    if reader.accelerators() or any(map(is_device_resource, listed)):
        return add
    return combine(add, names.put(", ".join([*listed, "nvidia.com/gpu"])))


def _usage(reader: ConfigReader, cpu: int, memory: int) -> Change:
    root = reader.config
    add, usage = _plugin(root, "usage")
    arguments, (cpu_key, memory_key) = usage["arguments"], threshold_keys(reader.release)
    wanted = {("usage.weight",): 5, ("thresholds", cpu_key): cpu, ("thresholds", memory_key): memory}
    # CCE's defaults are known only from the vendor's documents, so there every value is written out.
    used = {} if reader.release.flavour == "cce" else {setting.key: setting.used for setting in reader.settings}
    return combine(
        add,
        *(arguments.at(key).put(value) for key, value in wanted.items() if used.get(arguments.at(key).label) != value),
        *([usage["enablePredicate"].put(True)] if usage["enablePredicate"].written else []),
        *([] if root["metrics"]["type"].text else [root["metrics"]["type"].put(_METRICS["type"])]),
    )


def _descheduling(reader: ConfigReader) -> Change:
    """CCE has its own descheduler. Upstream's counterpart is the rescheduling plugin, with shuffle."""
    limits = {"thresholds": _RECEIVE_BELOW, "targetThresholds": _EVICT_ABOVE}
    root, values = reader.config, cce.add_on(reader)
    if values:
        args = {"evictableNamespaces": {"exclude": ["kube-system"]}, "metrics": _METRICS, **limits}
        plugins = [{"name": "DefaultEvictor", "args": {"nodeFit": True}}, {"name": "LoadAware", "args": args}]
        profile = {"name": "ProfileName", "pluginConfig": plugins, "plugins": {"balance": {"enabled": ["LoadAware"]}}}
        switch, profiles = values["descheduler_enable"], values["deschedulerPolicy"]["profiles"]
        return combine(_usage(reader, 65, 60), switch.put("true"), profiles.put([profile]))
    add, plugin = _plugin(root, "rescheduling")
    return combine(
        _usage(reader, 65, 60),
        add,
        plugin["arguments"]["metricsPeriod"].put("10m"),
        plugin["arguments"]["strategies"].put([{"name": "lowNodeUtilization", "params": limits}]),
        *([] if "shuffle" in root["actions"].text else [root["actions"].put(f"{root['actions'].text}, shuffle")]),
        *(item["enabledVictim"].put(False) for item in plugin_cursors(root, "pdb")),
    )


def _packing(preset_id: str, label: str, when: str, *, cpu: int = 1, memory: int = 1, gpu: int = 0) -> Recipe:
    def changes(controls: Mapping[str, Control]) -> dict[str, Value]:
        listed = (name for name in controls if name.startswith(_LISTED))
        gpus = [name for name in listed if is_device_resource(name.removeprefix(_LISTED))]
        weights = {"binpack.cpu": cpu, "binpack.memory": memory}
        # An accelerator that is already packed stays so, but no longer comes first.
        return {**weights, **{name: gpu or int(bool(controls[name].value)) for name in gpus}}

    preset = Preset(id=preset_id, label=f"Bin packing, {label}", when=when)
    return Recipe(preset, changes, _with_gpus if gpu else _with_binpack)


def _load_aware(preset_id: str, label: str, when: str, prepare: Callable[[ConfigReader], Change]) -> Recipe:
    return Recipe(Preset(id=preset_id, label=label, when=when), lambda controls: {"plugins.binpack": False}, prepare)


RECIPES = (
    _packing("binpack", "even", "Small jobs should fill fragments, so that whole nodes stay free for large ones."),
    _packing("binpack-cpu", "CPU first", "CPU runs out before memory does.", cpu=5),
    _packing("binpack-memory", "memory first", "Memory runs out before CPU does.", memory=5),
    _packing("binpack-gpu", "GPU first", "Large jobs wait while free GPUs lie scattered over many nodes.", gpu=10),
    _load_aware(
        "load-aware",
        "Load-aware",
        "Measured usage is far from requests, so new pods should go to the least loaded nodes.",
        lambda reader: _usage(reader, 80, 80),
    ),
    _load_aware(
        "load-aware-descheduling",
        "Load-aware, with descheduling",
        "Load shifts after pods are placed, so hot nodes must shed some; "
        "outside CCE that is done by shuffle, which heeds no disruption budget.",
        _descheduling,
    ),
)
