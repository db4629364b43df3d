"""The arguments that say which resources kube-scheduler scores, and how."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from scheduler.config.arguments import Argument, Arguments, Documented, Field, resource_label, split_names
from scheduler.config.controls import Slider
from scheduler.config.reading import Change, Mend, Place, closest, together
from scheduler.errors import InputError
from scheduler.kube.fields import decoded
from scheduler.kube.schema import whole

LEAST, MOST, CURVE = "LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"

_BLOCK, _CURVE_KEY = "scoringStrategy", "requestedToCapacityRatio"
_RESOURCES = [{"name": str, "weight": int}]
_USUAL = ("cpu", "memory")
_RISING = [{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]


class _Strategy(Field):
    _TYPE = Argument((_BLOCK, "type"), LEAST, choices=(LEAST, MOST, CURVE), unfit="fatal")

    def documented(self) -> Iterator[Documented]:
        return self._TYPE.documented()

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> str:
        block, strategy = arguments.place[_BLOCK], arguments.read(self._TYPE)
        place, curve = block["type"], block[_CURVE_KEY]
        if block.holds(dict) and not place.written:
            block.fatal(f"`{_BLOCK}` needs a `type`.", Mend(f"Set `type: {LEAST}`.", place.put(LEAST)))

        def choose(kind: str) -> Change:
            if kind != CURVE:
                return together(place.put(kind), curve.drop())
            return together(place.put(kind), *([] if curve["shape"].items() else [curve["shape"].put(_RISING)]))

        arguments.offer(
            f"{_BLOCK}.type",
            choose,
            kind="choice",
            section="Weights",
            label="Strategy",
            choices=self._TYPE.choices,
            value=strategy,
            default=LEAST,
            scorer=scorer,
            note=f"{LEAST} spreads, {MOST} packs, and {CURVE} follows a curve.",
            line=place.line,
        )
        return str(strategy)


class _Weights(Field):
    def documented(self) -> Iterator[Documented]:
        yield Documented(f"{_BLOCK}.resources", dict.fromkeys(_USUAL, 1))

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> dict[str, int]:
        place = decoded(arguments, _RESOURCES, _BLOCK, "resources")
        weights: Counter[str] = Counter() if place.items() else Counter(_USUAL)
        for item in place.items():
            _check_name(item["name"])
            weights[item["name"].text] += _weight(item, 100)
        if not place.items():
            place.record(dict(weights))
        lines = {item["name"].text: item.line for item in place.items()}
        for name in filter(
            None,
            dict.fromkeys(
                [
                    *_USUAL,
                    *weights,
                    *(arguments.reading.accelerators() or ["nvidia.com/gpu"] * (not arguments.reading.cluster.nodes)),
                ]
            ),
        ):
            arguments.offer(
                f"resources.{name}",
                partial(self._set, arguments.place[_BLOCK], name),
                kind="slider",
                label=resource_label(name),
                value=weights[name],
                default=int(name in _USUAL),
                low=0,
                high=slider.high if slider else None,
                scorer=scorer,
                note="" if weights[name] else f"`{name}` is not under `resources`, so it does not count.",
                line=lines.get(name),
            )
        return dict(weights)

    @staticmethod
    def _set(block: Place, name: str, weight: int) -> Change:
        """A weight of 0 would be read as 1, so it takes the resource off the list."""
        place = block["resources"]
        own = place.named(name)
        if not place.items():
            # A list replaces the usual resources, and the block needs its type.
            weights = dict.fromkeys(_USUAL, 1) | {name: weight}
            listed = [{"name": each, "weight": weights[each]} for each in weights if weights[each]]
            return together(*([] if block["type"].written else [block["type"].put(LEAST)]), place.put(listed))
        if not own:
            return place.append({"name": name, "weight": weight})
        if not weight and len(own) == len(place.items()):
            raise InputError("one resource must keep a weight; to score none, set the plugin's weight to 0")
        surplus = own[1:] if weight else own
        return together(*([own[0]["weight"].put(weight)] if weight else []), *(e.drop() for e in reversed(surplus)))


def _weight(item: Place, high: int) -> int:
    place, cause = item["weight"], ""
    weight = whole(place, 1, 0, high)
    if not weight and high > 1:
        cause = f"The weight of `{item['name'].text:.80}` is 0, which {item.reading.who} reads as 1."
        place.report("weight-ignored", "warning", cause, Mend("Take the resource off the list.", item.drop()))
    place.record(weight or 1, cause)
    return weight or 1


def _check_name(place: Place) -> None:
    reading, name = place.reading, place.text
    known = {*_USUAL, "ephemeral-storage", *reading.resources}
    if name in known or not name:
        return
    near = closest(name, known)
    if ("/" not in name and not name.startswith("hugepages-")) or (near and reading.cluster.nodes):
        cause = f"No node has a resource `{name:.80}`, so it is not scored." + f" Did you mean `{near}`?" * bool(near)
        place.report("unknown-key", "warning", cause, Mend(f"Write `{near}`.", place.put(near)) if near else None)
        place.record(None, cause)


class _Curve(Field):
    def documented(self) -> Iterator[Documented]:
        yield Documented(f"{_BLOCK}.{_CURVE_KEY}.shape")

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> tuple[tuple[int, int], ...]:
        curve = decoded(arguments, {"shape": [{"utilization": int, "score": int}]}, _BLOCK, _CURVE_KEY)
        place = curve["shape"]
        if arguments.read(STRATEGY) != CURVE:
            if curve.written:
                cause = f"`{_CURVE_KEY}` is read only with `type: {CURVE}`."
                curve.report("value-ignored", "warning", cause, Mend(f"Remove `{_CURVE_KEY}`.", curve.drop()))
                curve.record(None, cause)
            return ()
        points = tuple((whole(e["utilization"], 0, 0, 100), whole(e["score"], 0, 0, 10)) for e in place.items())
        if not points:
            place.fatal(f"{CURVE} needs a `shape`.", Mend("Add a shape that packs.", place.put(_RISING)))
        if any(before[0] >= after[0] for before, after in pairwise(points)):
            place.fatal("`utilization` must rise from each point of the `shape` to the next.")
        place.record(place.value)
        arguments.offer(
            "shape",
            lambda text: place.put(_points(text)),
            kind="text",
            section="Weights",
            label="Curve",
            value=", ".join(f"{utilization}:{score}" for utilization, score in points),
            scorer=scorer,
            note="Points of utilization (0 to 100) and score (0 to 10), such as 0:0, 100:10.",
            line=place.line,
        )
        return points


def _points(text: str) -> list[dict[str, int]]:
    found = [re.fullmatch(r"\s*([0-9]{1,9})\s*:\s*([0-9]{1,9})\s*", each) for each in text.split(",")]
    if not all(found):
        raise InputError(f"expected points such as 0:0, 100:10, got {text!r:.60}")
    return [{"utilization": int(each[1]), "score": int(each[2])} for each in found if each]


class _Balanced(Field):
    def documented(self) -> Iterator[Documented]:
        yield Documented("resources", list(_USUAL))

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Sequence[str]:
        place = decoded(arguments, _RESOURCES, "resources")
        names: dict[str, None] = {}
        for item in place.items():
            _check_name(item["name"])
            _weight(item, 1)
            if item["name"].text in names:
                item.fatal(f"{item['name'].shown} is listed twice.", Mend("Remove the second.", item.drop()))
            names[item["name"].text] = None
        if not names:
            place.record(list(_USUAL))
        arguments.offer(
            "resources",
            lambda text: place.put([{"name": name, "weight": 1} for name in split_names(text)]),
            kind="text",
            label="Resources to balance",
            value=", ".join(names or _USUAL),
            default=", ".join(_USUAL),
            scorer=scorer,
            advanced=True,
            line=place.line,
        )
        return tuple(names or _USUAL)


STRATEGY, RESOURCE_WEIGHTS, SHAPE, BALANCED_RESOURCES = _Strategy(), _Weights(), _Curve(), _Balanced()
