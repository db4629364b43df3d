"""Reading kube-scheduler's config."""

from functools import partial
from typing import Any

from scheduler.config.arguments import Arguments, Standing
from scheduler.config.controls import Control
from scheduler.config.dialect import identity
from scheduler.config.entries import sliders
from scheduler.config.paths import Named
from scheduler.config.reading import Mend, Place, Reading
from scheduler.kube import traps
from scheduler.kube.feature_gates import changes_placement
from scheduler.kube.plugins import MIN_NODES, MIN_PERCENTAGE, PLUGINS, UNMODELLED_FLAGS, KubePlugin
from scheduler.kube.points import SCHEDULER_PLUGINS, Points, out_of_tree
from scheduler.kube.profiles import KubeConfig, Preemption, Profile
from scheduler.kube.schema import check_schema, whole

_SAMPLING = "percentageOfNodesToScore"
_DECIDING_VERBS = ("filterVerb", "prioritizeVerb", "preemptVerb")
_INDISPENSABLE = ("PrioritySort", "NodeName", "DefaultBinder")


def read(reading: Reading) -> KubeConfig:
    root = reading.config
    check_schema(root)
    extenders = _read_extenders(root["extenders"])
    for flag in filter(reading.flags.get, UNMODELLED_FLAGS):
        decides = flag != "feature-gates" or changes_placement(reading.flags[flag])
        feature = f"kube-scheduler's flag --{flag}={reading.flags[flag]:.200}"
        (reading.unmodelled if decides else reading.assumed).append(feature)
    places = root["profiles"].items() or [root["profiles"][0]]
    profiles: dict[str, Profile] = {}
    plugins: dict[str, Points] = {}
    for place in places:
        written = place["schedulerName"]
        name = written.text if written.written or len(places) > 1 else "default-scheduler"
        if not name:
            written.fatal("This profile needs a `schedulerName`. Only a lone profile may leave it out.")
        elif name in profiles:
            written.fatal(f"Two profiles are named `{name:.80}`.")
        written.record(name)
        plugins[name] = Points(place["plugins"])
        profiles[name] = _read_profile(place, plugins[name], name if len(places) > 1 else "")
    traps.report_names(root, profiles)
    return KubeConfig(
        **identity(reading),
        profiles=profiles,
        unmodelled_for_resources=extenders,
        unmodelled_for_profiles=_confine_out_of_tree(reading, plugins),
    )


def _confine_out_of_tree(reading: Reading, plugins: dict[str, Points]) -> dict[str, frozenset[str]]:
    """Return the out-of-tree plugins that only some profiles have, which decide nothing for the others' pods."""
    confined = {}
    for name in sorted({name for points in plugins.values() for name in points.foreign}):
        having = frozenset(profile for profile, points in plugins.items() if name in points.foreign)
        is_confined = len(having) < len(plugins) and all(plugins[profile].keeps_to_profile(name) for profile in having)
        if is_confined and (feature := out_of_tree(name)) in reading.unmodelled:
            reading.unmodelled.remove(feature)
            reading.assumed.append(feature)
            confined[feature] = having
    return confined


def _read_extenders(place: Place) -> dict[str, frozenset[str]]:
    """Return those that are asked only about pods with their `managedResources`."""
    managing = {}
    for number, item in enumerate(place.items(), 1):
        # Its address can hold a password, so results name it by its place.
        feature = f"kube-scheduler's extender number {number}, which may refuse or favour nodes"
        resources = frozenset(resource["name"].text for resource in item["managedResources"].items())
        decides = any(item[verb].text for verb in _DECIDING_VERBS)
        (place.reading.unmodelled if decides and not resources else place.reading.assumed).append(feature)
        if decides and resources:
            managing[feature] = resources
        if item["prioritizeVerb"].text and whole(item["weight"], 0) <= 0:
            item["weight"].fatal("An extender with a `prioritizeVerb` needs a `weight` above 0.")
    if sum(bool(item["bindVerb"].text) for item in place.items()) > 1:
        place.fatal("Only one extender may have a `bindVerb`.")
    return managing


def _read_profile(place: Place, points: Points, title: str) -> Profile:
    """`title` tells its controls from those of other profiles, if there are any."""
    _check_plugin_config(place["pluginConfig"], points)
    filters: dict[str, Any] = {}
    scorers: dict[str, Any] = {}
    arguments: dict[str, Arguments] = {}
    for name, entry in points.known.items():
        arguments[name] = Arguments(
            place["pluginConfig"][Named(name)]["args"],
            name,
            id_prefix=title and f"{title}/",
            group=title and f"{title}: {name}",
            strict=True,
            whole_floats=True,
        )
        _offer_plugin(arguments[name], entry, points)
        if name in entry.scorers:
            scorers[name] = entry.scorers[name].build(arguments[name], name, weight=points.weight(name))
        if name in entry.filters:
            filters[name] = entry.filters[name].build(arguments[name])
        _read_other_arguments(arguments[name], entry)
    for point in ("filter", "postFilter", "score"):
        place["plugins"][point].record(points.at[point])
    _check_volume_binding(arguments["VolumeBinding"].place)
    preemption = _read_preemption(arguments["DefaultPreemption"])
    profile = Profile(
        filters={name: filters[name] for name in points.at["filter"] if filters.get(name)},
        scorers={name: scorers[name] for name in points.at["score"] if scorers.get(name)},
        percentage=_read_percentage(place, title),
        preemption=preemption if "DefaultPreemption" in points.at["postFilter"] else None,
        gates="SchedulingGates" in points.at["preEnqueue"],
        claims="DynamicResources" in points.at["postFilter"],
    )
    traps.report(place, points, profile)
    return profile


def _check_plugin_config(place: Place, points: Points) -> None:
    seen = set()
    for item in place.items():
        name, remove = item["name"].text, Mend("Remove it.", item.drop())
        if name in seen:
            item.fatal(f"`{name:.80}` stands twice in `pluginConfig`.", remove)
        elif name not in PLUGINS and name not in points.foreign and name not in SCHEDULER_PLUGINS:
            item["name"].unknown_name("plugin", points.known, otherwise=remove)
        elif name in PLUGINS and item["args"].entries() and not PLUGINS[name].takes_arguments:
            cause = f"`{name}` takes no arguments, so these are ignored. A weight belongs under `plugins.score`."
            item["args"].report("unknown-key", "warning", cause, remove)
            item["args"].record(None, cause)
        seen.add(name)


def _read_other_arguments(arguments: Arguments, entry: KubePlugin) -> None:
    for each in entry.arguments:
        arguments.read(each)
    if arguments.known:
        arguments.claim("apiVersion")
        kind, wanted = arguments.claim("kind"), f"{arguments.plugin}Args"
        if kind.text not in ("", wanted):
            kind.fatal(f"These arguments' `kind` must be {wanted}.", Mend(f"Write {wanted}.", kind.put(wanted)))
        arguments.report_unread()


def _offer_plugin(arguments: Arguments, entry: KubePlugin, points: Points) -> None:
    name, default = arguments.plugin, points.is_default(arguments.plugin)
    if entry.standing is Standing.UNMODELLED or name in _INDISPENSABLE:
        return
    switch = Control(
        id=f"{arguments.id_prefix}plugins.{name}",
        kind="switch",
        label=name,
        section="Plugins",
        group=arguments.group or name,
        value=name in points.running,
        default=default,
        note=entry.summary,
    )
    arguments.reading.offer(switch, partial(points.switch, name))
    if entry.filters and entry.scorers:
        arguments.offer(
            "filter",
            lambda on: points.switch_at("filter", name, on=on),
            kind="switch",
            label="Filter nodes",
            value=name in points.at["filter"],
            default=default,
            advanced=True,
        )
    for scorer in entry.scorers.values():
        slider, weight = sliders(scorer.rule)["weight"], points.weight(name)
        place = (points.scoring_entry(name) or points.place["score"]["enabled"][Named(name)])["weight"]
        ignored = traps.report_weight(place, name, points) if weight else ""
        place.record(weight, ignored)
        arguments.offer(
            "weight",
            partial(points.set_weight, name),
            kind="slider",
            label=slider.label,
            value=weight,
            default=entry.weight * default,
            low=slider.low,
            high=slider.high,
            scorer=name,
            note=ignored,
            line=place.line,
        )


def _read_preemption(arguments: Arguments) -> Preemption:
    percentage, nodes = arguments.read(MIN_PERCENTAGE), arguments.read(MIN_NODES)
    if not percentage and not nodes:
        arguments.place.fatal(
            f"`{MIN_PERCENTAGE.key}` and `{MIN_NODES.key}` cannot both be 0.",
            Mend("Use the default.", arguments.place[str(MIN_NODES.key)].drop()),
        )
    return Preemption(min_percentage=percentage, min_nodes=nodes)


def _check_volume_binding(place: Place) -> None:
    whole(place["bindTimeoutSeconds"], 600, 0, 2**63 - 1)
    gates = place.reading.flags.get("feature-gates", "")
    if place["shape"].written and not any(each in gates for each in ("CapacityScoring", "CapacityPriority")):
        cause = "VolumeBinding takes a `shape` only with the feature gate that scores storage capacity."
        place["shape"].fatal(cause, Mend("Remove `shape`.", place["shape"].drop()), runs_anyway=True)


def _read_percentage(profile: Place, title: str) -> int:
    shared, own = profile.reading.config[_SAMPLING], profile[_SAMPLING]
    percentage = whole(own, whole(shared, 0, 0, 100), 0, 100)
    place = own if own.written or (title and not shared.written) else shared
    place.record(percentage)
    control = Control(
        id=f"{title}/{_SAMPLING}" if title else _SAMPLING,
        kind="number",
        label="Percent of nodes to score",
        section="Sampling",
        group=title,
        value=percentage,
        default=0,
        low=0,
        high=100,
        note="0 adapts to the cluster's size. At least 100 nodes are always scored.",
        line=place.line,
    )
    profile.reading.offer(control, (own if title else place).put)
    return percentage
