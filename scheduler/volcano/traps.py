"""Volcano configs that load, yet do not do what they seem to."""

from collections import Counter

from scheduler.config.arguments import split_names
from scheduler.config.reading import Change, Mend, Place, together
from scheduler.volcano.layout import add_plugin, listed_plugins
from scheduler.volcano.plugins import PLUGINS
from scheduler.volcano.tiers import Plugin, VolcanoConfig

DRF_HIERARCHY = "drf's hierarchy (enableHierarchy)"
AFTER_REFUSAL = "It keeps its last config until it restarts, and then runs a built-in one that has no binpack."

_NEEDED_PLUGINS = {
    "predicates": "node selectors, affinity and taints are ignored",
    "gang": "a job can start with only some of its pods",
}
_NEEDED_ACTIONS = {"allocate": "pods that ask for resources", "backfill": "pods that ask for no resources"}
_SHIELDS = ("priority", "gang", "conformance", "pdb")
# Each action that evicts, the flag that lets a plugin choose its victims, and the plugins that shield none.
_EVICTIONS = (("preempt", "Preemptable", ("drf",)), ("reclaim", "Reclaimable", ("proportion", "capacity")))


class _Survey:
    """A config's text beside what it resolved to."""

    def __init__(self, root: Place, config: VolcanoConfig) -> None:
        self.root, self.config, self.actions = root, config, root["actions"]
        self.listed = listed_plugins(root)
        self.places = {item["name"].text: item for _, item in self.listed}
        self.plugins: dict[str, Plugin] = {each.name: each for tier in config.tiers for each in tier}
        self.tiers = {each.name: index for index, tier in enumerate(config.tiers) for each in tier}

    def has(self, plugin: str, flag: str) -> bool:
        return plugin in self.plugins and flag in self.plugins[plugin].flags

    def add_action(self, name: str) -> Mend:
        return Mend(f"Add the action `{name}`.", self.actions.put(f"{self.actions.text}, {name}"))

    def remove(self, plugin: str) -> Change:
        return together(*(item.drop() for _, item in reversed(self.listed) if item["name"].text == plugin))


def report(root: Place, config: VolcanoConfig) -> None:
    survey = _Survey(root, config)
    for trap in (_missing, _repeats, _queue_plugins, _packing, _victims, _rescheduling, _sla, _topology, _cce):
        trap(survey)


def _missing(survey: _Survey) -> None:
    for name, effect in _NEEDED_PLUGINS.items():
        if name not in survey.plugins:
            mend = Mend(f"Add the plugin `{name}`.", add_plugin(survey.root, name))
            survey.root["tiers"].report("plugin-missing", "warning", f"Without `{name}`, {effect}.", mend)
    for name, pods in _NEEDED_ACTIONS.items():
        if survey.config.actions and name not in survey.config.actions:
            cause = f"Without the action `{name}`, {pods} are never placed."
            survey.actions.report("action-missing", "warning", cause, survey.add_action(name))


def _repeats(survey: _Survey) -> None:
    counts = Counter(item["name"].text for _, item in survey.listed)
    for _, item in survey.listed:
        name = item["name"].text
        if counts[name] > 1 and name in survey.plugins and item is not survey.places[name]:
            cause = f"`{name}` is listed again further down. It runs twice, both times with the later arguments."
            item.report("plugin-repeated", "warning", cause, Mend("Remove the earlier one.", item.drop()))


def _queue_plugins(survey: _Survey) -> None:
    if "proportion" in survey.plugins and "capacity" in survey.plugins:
        cause = "`proportion` and `capacity` each work out queues' shares, and a pod must pass both. Keep one."
        mend = Mend("Remove `proportion`.", survey.remove("proportion"))
        survey.places["capacity"].report("plugins-conflict", "warning", cause, mend)
    if survey.has("drf", "Hierarchy"):
        survey.root.reading.assumed.append(DRF_HIERARCHY)
        if survey.tiers["drf"] == survey.tiers.get("proportion"):
            flag = survey.places["drf"]["enableHierarchy"]
            cause = f"Volcano refuses drf's `enableHierarchy` in the tier that has `proportion`. {AFTER_REFUSAL}"
            flag.fatal(cause, Mend("Remove `enableHierarchy`.", flag.drop()))


def _packing(survey: _Survey) -> None:
    scorers = {name: each for plugin in survey.plugins.values() for name, each in plugin.scorers.items()}
    if "binpack" in scorers and "leastrequested" in scorers:
        weight = scorers["binpack"].weight
        if weight > 0 and weight == scorers["leastrequested"].weight:
            cause = f"binpack prefers full nodes and leastrequested empty ones. At {weight} each, they about cancel."
            least = survey.places["nodeorder"]["arguments"]["leastrequested.weight"]
            survey.places["binpack"].report(
                "scores-cancel", "note", cause, Mend("To pack, set `leastrequested.weight: 0`.", least.put(0))
            )


def _victims(survey: _Survey) -> None:
    for action, flag, choosers in _EVICTIONS:
        if action not in survey.config.actions:
            continue
        shields = [name for name in _SHIELDS if survey.has(name, flag) and (name, action) != ("priority", "reclaim")]
        for name in choosers:
            earlier = [each for each in shields if survey.has(name, flag) and survey.tiers[each] < survey.tiers[name]]
            if earlier:
                cause = (
                    f"In {action}, `{name}` is in a later tier than {', '.join(earlier)}. It is not asked when they "
                    "offer victims, and overrides them when they offer none."
                )
                mend, homes = Mend("Put them all in one tier."), {survey.tiers[each] for each in earlier}
                if len(homes) == 1:
                    home = survey.root["tiers"][homes.pop()]["plugins"]
                    mend = Mend(f"Move `{name}` into their tier.", survey.places[name].move_to(home))
                survey.places[name].report("victim-tiers", "warning", cause, mend)


def _rescheduling(survey: _Survey) -> None:
    shuffles = "shuffle" in survey.config.actions
    if shuffles and survey.has("pdb", "Victim"):
        cause = "With `shuffle`, `pdb` offers every labelled running pod that no budget protects, in every cycle."
        mend = Mend("Set `enabledVictim: false` on pdb.", survey.places["pdb"]["enabledVictim"].put(False))
        survey.places["pdb"].report("shuffle-evicts-all", "error", cause, mend)
    if "rescheduling" not in survey.plugins:
        return
    place = survey.places["rescheduling"]
    if not shuffles:
        cause = "`rescheduling` does nothing without the action `shuffle`."
        place.report("plugin-idle", "warning", cause, survey.add_action("shuffle"))
    if survey.config.version >= (1, 8, 2) and survey.plugins["rescheduling"].arguments["metricsPeriod"] != "10m":
        cause = "`rescheduling` sees no load unless `metricsPeriod` is 10m, the only period that Volcano collects."
        period = place["arguments"]["metricsPeriod"]
        period.report("plugin-idle", "warning", cause, Mend("Set `metricsPeriod: 10m`.", period.put("10m")))


def _sla(survey: _Survey) -> None:
    if "sla" in survey.plugins and survey.has("gang", "JobPipelined") and survey.tiers["gang"] <= survey.tiers["sla"]:
        cause = "`sla` can hold room for an overdue gang only from a tier before gang's. Here it just orders jobs."
        tiers, place = survey.root["tiers"], survey.places["sla"]
        last = len(tiers.items())
        first = together(place.move_to(tiers[last]["plugins"]), tiers.reorder([last, *range(last)]))
        place.report("sla-tier", "note", cause, Mend("Give `sla` a first tier of its own.", first))


def _topology(survey: _Survey) -> None:
    name, reading = "network-topology-aware", survey.root.reading
    if name in survey.plugins or reading.release not in PLUGINS[name].span:
        return
    if groups := [each for each in reading.cluster.groups if each.network_topology]:
        cause = (
            f"Without `{name}`, the `networkTopology` of {len(groups):,} job(s), such as {groups[0].key}, is ignored."
        )
        mend = Mend(f"Add the plugin `{name}`.", add_plugin(survey.root, name))
        survey.root["tiers"].report("plugin-missing", "warning", cause, mend)


def _cce(survey: _Survey) -> None:
    if survey.config.id.flavour != "cce":
        return
    if "binpack" in survey.plugins and not (weight := survey.places["binpack"]["arguments"]["binpack.weight"]).written:
        cause = "`binpack.weight` is left out. CCE's documents make that 10, where upstream's Volcano makes it 1."
        weight.report("default-assumed", "note", cause, Mend("Write `binpack.weight: 10`.", weight.put(10)))
    if {"enqueue", "preempt"} <= set(survey.config.actions):
        cause = "CCE's documents say never to use `enqueue` and `preempt` together."
        others = ", ".join(name for name in split_names(survey.actions.text) if name != "enqueue")
        survey.actions.report(
            "actions-conflict", "warning", cause, Mend("Remove `enqueue`.", survey.actions.put(others))
        )
