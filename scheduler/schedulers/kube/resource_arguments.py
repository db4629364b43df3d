"""The arguments that say which resources kube-scheduler scores, and how."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from scheduler.config.arguments import Argument, Arguments, DocRow, Field, resource_label, split_names
from scheduler.config.controls import Slider
from scheduler.config.reader import Change, ConfigCursor, closest_match, combine
from scheduler.errors import InputError
from scheduler.schedulers.kube.arguments import declare_shaped
from scheduler.schedulers.kube.validation import CURVE_POINTS, read_int

LEAST, MOST, CURVE = "LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"

_STRATEGY, _CURVE_KEY = "scoringStrategy", "requestedToCapacityRatio"
_RESOURCES = [{"name": str, "weight": int}]
_DEFAULTS = ("cpu", "memory")
_BESIDE_WEIGHTS = {"section": "Weights", "advanced": False}
_RISING = [{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]


class _Strategy(Field):
    _TYPE = Argument((_STRATEGY, "type"), LEAST, choices=(LEAST, MOST, CURVE), on_invalid="fatal")
    doc_rows = tuple(_TYPE.documented())

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> str:
        block, strategy = arguments.cursor[_STRATEGY], arguments.read(self._TYPE)
        cursor, curve = block["type"], block[_CURVE_KEY]
        if block.holds(dict) and not cursor.written:
            block.fatal(f"`{_STRATEGY}` needs a `type`.", cursor.cure_put(LEAST, f"Set `type: {LEAST}`."))

        def choose(kind: str) -> Change:
            if kind != CURVE:
                return combine(cursor.put(kind), curve.drop())
            return combine(cursor.put(kind), *([] if curve["shape"].items() else [curve["shape"].put(_RISING)]))

        note = f"{LEAST} spreads, {MOST} packs, and {CURVE} follows a curve."
        shown = {"label": "Strategy", "scorer": scorer, "note": note, **_BESIDE_WEIGHTS}
        self._TYPE.offer(arguments, strategy, choose, None, line=cursor.line, **shown)
        return str(strategy)


class _Weights(Field):
    doc_rows = (DocRow(f"{_STRATEGY}.resources", dict.fromkeys(_DEFAULTS, 1)),)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> dict[str, int]:
        cursor = declare_shaped(arguments, _RESOURCES, _STRATEGY, "resources")
        weights: Counter[str] = Counter() if cursor.items() else Counter(_DEFAULTS)
        for item in cursor.items():
            _check_name(item["name"])
            weights[item["name"].text] += _weight(item, 100)
        if not cursor.items():
            cursor.record(dict(weights))
        lines = {item["name"].text: item.line for item in cursor.items()}
        devices = arguments.reader.extended_resources() or ["nvidia.com/gpu"] * (not arguments.reader.cluster.nodes)
        for name in filter(None, dict.fromkeys([*_DEFAULTS, *weights, *devices])):
            argument = Argument(f"resources.{name}", int(name in _DEFAULTS))
            setter = partial(self._set, arguments.cursor[_STRATEGY], name)
            from_zero = slider and Slider(resource_label(name), 0, slider.high)
            note = "" if weights[name] else f"`{name}` is not under `resources`, so it does not count."
            argument.offer(arguments, weights[name], setter, from_zero, scorer=scorer, note=note, line=lines.get(name))
        return dict(weights)

    @staticmethod
    def _set(block: ConfigCursor, name: str, weight: int) -> Change:
        """kube-scheduler reads a weight of 0 as 1, so setting 0 removes the resource from the list."""
        cursor = block["resources"]
        own = cursor.named(name)
        if not cursor.items():
            # A list replaces the default resources, so write those too. `scoringStrategy` also needs a `type`.
            weights = dict.fromkeys(_DEFAULTS, 1) | {name: weight}
            listed = [{"name": resource, "weight": weights[resource]} for resource in weights if weights[resource]]
            return combine(*([] if block["type"].written else [block["type"].put(LEAST)]), cursor.put(listed))
        if not own:
            return cursor.append({"name": name, "weight": weight})
        if not weight and len(own) == len(cursor.items()):
            raise InputError("one resource must keep a weight; to score none, set the plugin's weight to 0")
        drops = [item.drop() for item in reversed(own[1:] if weight else own)]
        return combine(*([own[0]["weight"].put(weight)] if weight else []), *drops)


def _weight(item: ConfigCursor, high: int) -> int:
    cursor, cause = item["weight"], ""
    weight = read_int(cursor, 1, 0, high)
    if not weight and high > 1:
        cause = f"The weight of `{item['name'].text:.80}` is 0, which {item.reader.full_title} reads as 1."
        cursor.warn("weight-ignored", cause, item.cure_drop("Take the resource off the list."))
    cursor.record(weight or 1, cause)
    return weight or 1


def _check_name(cursor: ConfigCursor) -> None:
    reader, name = cursor.reader, cursor.text
    known = {*_DEFAULTS, "ephemeral-storage", *reader.cluster.resource_names}
    if name in known or not name:
        return
    near = closest_match(name, known)
    if ("/" not in name and not name.startswith("hugepages-")) or (near and reader.cluster.nodes):
        cause = f"No node has a resource `{name:.80}`, so it is not scored." + f" Did you mean `{near}`?" * bool(near)
        cursor.report_ignored("unknown-key", cause, cursor.cure_put(near) if near else None)


class _Curve(Field):
    doc_rows = (DocRow(f"{_STRATEGY}.{_CURVE_KEY}.shape"),)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> tuple[tuple[int, int], ...]:
        curve = declare_shaped(arguments, {"shape": CURVE_POINTS}, _STRATEGY, _CURVE_KEY)
        cursor = curve["shape"]
        if arguments.read(STRATEGY) != CURVE:
            if curve.written:
                cause = f"`{_CURVE_KEY}` is read only with `type: {CURVE}`."
                cure = curve.cure_drop(f"Remove `{_CURVE_KEY}`.")
                if arguments.release.version >= (1, 36):
                    curve.fatal(f"{cause} From 1.36, kube-scheduler refuses it with any other.", cure)
                else:
                    curve.report_ignored("value-ignored", cause, cure)
            return ()
        items = cursor.items()
        points = tuple((read_int(item["utilization"], 0, 0, 100), read_int(item["score"], 0, 0, 10)) for item in items)
        if not points:
            cursor.fatal(f"{CURVE} needs a `shape`.", cursor.cure_put(_RISING, "Add a shape that packs."))
        if any(before[0] >= after[0] for before, after in pairwise(points)):
            cursor.fatal("`utilization` must rise from each point of the `shape` to the next.")
        cursor.record(cursor.value)
        value = ", ".join(f"{utilization}:{score}" for utilization, score in points)
        note = "Points of utilization (0 to 100) and score (0 to 10), such as 0:0, 100:10."
        shown = {"label": "Curve", "scorer": scorer, "note": note, **_BESIDE_WEIGHTS}
        Argument("shape", None).offer(arguments, value, partial(_set_points, cursor), None, line=cursor.line, **shown)
        return points


def _set_points(cursor: ConfigCursor, text: str) -> Change:
    found = [re.fullmatch(r"\s*([0-9]{1,9})\s*:\s*([0-9]{1,9})\s*", point) for point in text.split(",")]
    if not all(found):
        raise InputError(f"expected points such as 0:0, 100:10, got {text!r:.60}")
    return cursor.put([{"utilization": int(match[1]), "score": int(match[2])} for match in found if match])


class _Balanced(Field):
    doc_rows = (DocRow("resources", list(_DEFAULTS)),)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Sequence[str]:
        cursor = declare_shaped(arguments, _RESOURCES, "resources")
        names: dict[str, None] = {}
        for item in cursor.items():
            _check_name(item["name"])
            _weight(item, 1)
            if item["name"].text in names:
                item.fatal(f"{item['name'].shown} is listed twice.", item.cure_drop("Remove the second."))
            names[item["name"].text] = None
        if not names:
            cursor.record(list(_DEFAULTS))

        def set_names(text: str) -> Change:
            return cursor.put([{"name": name, "weight": 1} for name in split_names(text)])

        argument = Argument("resources", ", ".join(_DEFAULTS), label="Resources to balance")
        argument.offer(arguments, ", ".join(names or _DEFAULTS), set_names, None, scorer=scorer, line=cursor.line)
        return tuple(names or _DEFAULTS)


STRATEGY, RESOURCE_WEIGHTS, SHAPE, BALANCED_RESOURCES = _Strategy(), _Weights(), _Curve(), _Balanced()
