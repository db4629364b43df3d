"""Reading Volcano's config."""

from dataclasses import replace
from typing import Any

from scheduler import limits
from scheduler.config.arguments import Arguments, Standing
from scheduler.config.dialect import identity
from scheduler.config.entries import PluginEntry
from scheduler.config.reading import Mend, Place, Reading, closest
from scheduler.config.shapes import check_size, refuse_kind, repeated_keys
from scheduler.volcano import cce, layout, traps
from scheduler.volcano.options import read_options
from scheduler.volcano.plugins import ACTIONS, NPU_PREFIX, PLUGINS, entry_of
from scheduler.volcano.queue_settings import read_queues
from scheduler.volcano.switches import read_flags
from scheduler.volcano.tiers import Plugin, VolcanoConfig

_TOP: dict[str, type] = {"actions": str, "tiers": list, "configurations": list, "metrics": dict}


def read(reading: Reading) -> VolcanoConfig:
    root = reading.config
    check_size(root)
    _check_keys(root, _TOP)
    for place in repeated_keys(root):
        place.report(
            "key-repeated",
            "warning",
            f"`{place.path[-1]}` is written twice, and only the last counts.",
            place.keep_last(),
        )
    actions = _read_actions(root["actions"])
    read_arguments: dict[str, Arguments] = {}
    places = [_plugins_of(tier) for tier in root["tiers"].items()]
    tiers = [[_read_plugin(place, read_arguments) for place in tier] for tier in places]
    config = VolcanoConfig(
        **identity(reading),
        actions=actions,
        tiers=_with_last_arguments([[plugin for plugin in tier if plugin] for tier in tiers]),
        left_out={
            place["name"].text: number
            for number, tier in enumerate(places)
            for place in tier
            if place["name"].text not in read_arguments
        },
        configurations=_read_configurations(root["configurations"]),
        metrics=_read_metrics(root["metrics"]),
        descheduling=cce.read_add_on(reading),
        **read_options(reading),
    )
    layout.offer_controls(root)
    config = replace(config, queues=read_queues(reading, config))
    traps.report(root, config)
    for name, arguments in read_arguments.items():
        if (entry := entry_of(name)) and entry.check:
            entry.check(arguments, config)
    return config


def _check_keys(place: Place, kinds: dict[str, type]) -> None:
    """Go takes any scalar for a string, and skips keys that it does not know."""
    if place.written and not place.holds(dict):
        refuse_kind(place, dict)
    entries = place.entries()
    for key, child in entries.items():
        if key not in kinds:
            child.unknown_key(kinds, entries)
        elif _is_unlike(child, kinds[key]):
            refuse_kind(child, kinds[key])


def _is_unlike(place: Place, kind: type) -> bool:
    return place.holds(list) or place.holds(dict) if kind is str else place.written and not place.holds(kind)


def _read_actions(place: Place) -> tuple[str, ...]:
    reading = place.reading
    if _is_unlike(place, str):
        return ()
    known = [name for name, entry in ACTIONS.items() if reading.release in entry.span]
    names = [name.strip() for name in place.text.split(",")]
    limits.LISTED_NAMES.check(len(names), place.found.layer.file, f"line {place.near}")
    mended = ", ".join(filter(None, (closest(name, known) for name in names if name))) or "enqueue, allocate, backfill"
    for name in names:
        if name not in known:
            mend = Mend(f"Write `actions: {mended}`.", place.put(mended))
            fault = f"has no action `{name:.60}`" if name else "finds an empty name in `actions`"
            if (1, 12) <= reading.release.version < (1, 14):
                place.report("unknown-key", "warning", f"{reading.who} {fault}, and skips it.", mend)
            else:
                place.fatal(f"{reading.who} {fault}, and refuses the whole config. {traps.AFTER_REFUSAL}", mend)
        elif ACTIONS[name].standing is Standing.UNMODELLED:
            reading.assumed.append(f"Volcano's action {name}")
    place.record(", ".join(name for name in names if name in known))
    return tuple(name for name in names if name in known and ACTIONS[name].standing is not Standing.UNMODELLED)


def _plugins_of(tier: Place) -> list[Place]:
    _check_keys(tier, {"plugins": list})
    return tier["plugins"].items()


def _arguments(place: Place, name: str) -> Arguments:
    release = place.reading.release
    return Arguments(place["arguments"], name, quoted_booleans=release.version >= (1, 15) or release.flavour == "cce")


def _read_plugin(place: Place, read_arguments: dict[str, Arguments]) -> Plugin | None:
    reading, name = place.reading, place["name"].text
    if place.written and not place.holds(dict):
        mend = Mend(f"Write `name: {place.text}`.", place.put({"name": place.text})) if place.text else None
        place.fatal(f"A plugin must be a mapping with a `name`, not {place.shown}.", mend)
        return None
    entry, arguments = entry_of(name), _arguments(place, name)
    if not entry or reading.release not in entry.span or entry.standing is Standing.UNMODELLED:
        _leave_out(place, entry)
        return None
    place["name"].record(name)
    filters, scorers = entry.build(arguments)
    if name.startswith(NPU_PREFIX):
        arguments.values = arguments.place.value if arguments.place.holds(dict) else {}
    else:
        arguments.report_unread()
    read_arguments[name] = arguments
    flags = read_flags(place, entry, {key[0] for key in arguments.known})
    return Plugin(name=name, flags=flags, arguments=arguments.values, filters=filters, scorers=scorers)


def _leave_out(place: Place, entry: PluginEntry | None) -> None:
    reading, name = place.reading, place["name"]
    known = [each for each, entry in PLUGINS.items() if reading.release in entry.span and NPU_PREFIX not in each]
    read_flags(place, None, set())
    if _is_unlike(place["arguments"], dict):
        refuse_kind(place["arguments"], dict)
    if entry and reading.release in entry.span:
        name.record(name.text)
        # Whether any other can act depends on the pods, which `gaps` looks at.
        (reading.unmodelled if name.text == "extender" else reading.assumed).append(f"Volcano's plugin {name.text}")
    elif entry:
        cause = f"{reading.who} skips the plugin `{name.text}`, which exists {entry.span}."
        name.report("unknown-key", "warning", cause, Mend(f"Remove `{name.text}`.", place.drop()))
        name.record(None, cause)
    else:
        otherwise = Mend("Run a build of Volcano that has it. If yours does not, the entry does nothing.")
        name.unknown_name("plugin", known, otherwise=otherwise)
        if name.text and not closest(name.text, known):
            reading.unmodelled.append(f"the plugin {name.text:.80}, if this build of Volcano adds it")


def _with_last_arguments(tiers: list[list[Plugin]]) -> tuple[tuple[Plugin, ...], ...]:
    """Volcano keeps a plugin's functions by its name, so one listed twice runs twice with the later arguments."""
    last = {plugin.name: plugin for tier in tiers for plugin in tier}

    def as_run(plugin: Plugin) -> Plugin:
        rules = last[plugin.name]
        filters = rules.filters if "Predicate" in plugin.flags else {}
        scorers = rules.scorers if "NodeOrder" in plugin.flags else {}
        return replace(rules, flags=plugin.flags, filters=filters, scorers=scorers)

    return tuple(tuple(map(as_run, tier)) for tier in tiers)


def _read_configurations(place: Place) -> dict[str, dict[str, Any]]:
    configurations: dict[str, dict[str, Any]] = {}
    for item in place.items():
        _check_keys(item, {"name": str, "arguments": dict})
        name = item["name"].text
        if name in configurations:
            cause = f"`{name:.80}` stands twice in `configurations`, and only the first counts."
            item.report("key-repeated", "warning", cause, Mend("Remove the second.", item.drop()))
        if name in configurations or _is_unlike(item["arguments"], dict):
            continue
        arguments, entry = _arguments(item, name), ACTIONS.get(name)
        if entry and entry.standing is not Standing.UNMODELLED:
            entry.build(arguments)
            arguments.report_unread()
        elif not entry and closest(name, ACTIONS):
            item["name"].unknown_name("action", ACTIONS)
        else:
            for each in arguments.place.entries().values():
                each.record(each.value)
        configurations[name] = {**(arguments.place.value or {}), **arguments.values}
    return configurations


def _read_metrics(place: Place) -> dict[str, str]:
    for each in place.entries().values():
        each.record(each.text)
        if _is_unlike(each, str):
            refuse_kind(each, str)
    return {key: each.text for key, each in place.entries().items()}
