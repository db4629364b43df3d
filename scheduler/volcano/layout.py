"""The controls that arrange a Volcano config: its actions, its plugins, and their tiers."""

from collections.abc import Callable
from functools import partial

from scheduler.config.arguments import Standing
from scheduler.config.controls import Control
from scheduler.config.reading import Change, Place, together
from scheduler.errors import InputError
from scheduler.volcano.plugins import ACTIONS, NPU_PREFIX, PLUGINS, entry_of

_FIRST_TIER = ("priority", "gang", "conformance", "pdb", "sla")


def listed_plugins(root: Place) -> list[tuple[int, Place]]:
    """Each plugin that is written, with the index of its tier."""
    return [(index, item) for index, tier in enumerate(root["tiers"].items()) for item in tier["plugins"].items()]


def add_plugin(root: Place, name: str) -> Change:
    # Only the vendor's documents vouch for the one default in which CCE's binpack differs, so it is written out.
    differs = name == "binpack" and root.reading.release.flavour == "cce"
    return home_of(root, name).append({"name": name, **({"arguments": {"binpack.weight": 10}} if differs else {})})


def home_of(root: Place, name: str) -> Place:
    """The list that a new plugin joins. Those that shield victims go in the first tier, others beside predicates."""
    beside = [tier for tier, item in listed_plugins(root) if item["name"].text == "predicates"]
    tier = 0 if name in _FIRST_TIER else next(iter(beside), max(len(root["tiers"].items()) - 1, 0))
    return root["tiers"][tier]["plugins"]


def offer_controls(root: Place) -> None:
    reading = root.reading
    known = tuple(name for name, entry in ACTIONS.items() if reading.release in entry.span)
    written = [name.strip() for name in root["actions"].text.split(",") if name.strip() in known]
    actions = Control(
        id="actions",
        kind="order",
        label="Actions, in order",
        section="Actions",
        value=written,
        default=["allocate", "backfill", "preempt"] if reading.release.flavour == "cce" else list(known[:3]),
        choices=tuple(name for name in known if name in written or ACTIONS[name].standing is not Standing.UNMODELLED),
        line=root["actions"].line,
    )
    reading.offer(actions, lambda names: root["actions"].put(", ".join(names)))

    places: dict[str, list[tuple[int, Place]]] = {}
    for tier, item in listed_plugins(root):
        places.setdefault(item["name"].text, []).append((tier, item))
    offered = [
        name
        for name, entry in PLUGINS.items()
        if reading.release in entry.span and entry.standing is not Standing.UNMODELLED and NPU_PREFIX not in name
    ]
    for name in filter(None, dict.fromkeys([*offered, *places])):
        _offer_plugin(root, name, places.get(name, []))
    for index, tier_place in enumerate(root["tiers"].items()):
        _offer_order(tier_place["plugins"], index + 1)


def _offer_plugin(root: Place, name: str, places: list[tuple[int, Place]]) -> None:
    entry = entry_of(name)
    control = partial(Control, section="Plugins", group=name, line=places[-1][1].line if places else None)
    note = (entry and entry.summary) or "Not modelled."
    root.reading.offer(
        control(id=f"plugins.{name}", kind="switch", label=name, value=bool(places), note=note),
        lambda on: add_plugin(root, name) if on else together(*(item.drop() for _, item in reversed(places))),
    )
    if places:
        tier, item = places[-1]
        most = len(root["tiers"].items()) + 1
        root.reading.offer(
            control(id=f"{name}.tier", kind="number", label="Tier", value=tier + 1, low=1, high=most, advanced=True),
            _mover(root, item, most),
        )


def _mover(root: Place, item: Place, most: int) -> Callable[[int], Change]:
    def move(tier: int) -> Change:
        if not 1 <= tier <= most:
            raise InputError(f"the tier must be from 1 to {most}", place=f"{item['name'].text}.tier")
        return item.move_to(root["tiers"][tier - 1]["plugins"])

    return move


def _offer_order(plugins: Place, tier: int) -> None:
    names = [item["name"].text for item in plugins.items()]

    def arrange(wanted: list[str]) -> Change:
        if sorted(wanted) != sorted(names):
            raise InputError("give this tier's own plugins, in their new order", place=f"tiers.{tier}")
        indexes = {name: [index for index, each in enumerate(names) if each == name] for name in names}
        return plugins.reorder([indexes[name].pop(0) for name in wanted])

    if len(names) > 1:
        control = Control(
            id=f"tiers.{tier}",
            kind="order",
            label=f"Tier {tier}, in order",
            section="Plugins",
            value=names,
            choices=tuple(dict.fromkeys(names)),
            advanced=True,
            line=plugins.line,
        )
        plugins.reading.offer(control, arrange)
