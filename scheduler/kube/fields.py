"""Arguments of kube-scheduler's plugins whose shape is their own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from scheduler.config.arguments import Argument, Arguments, Documented, Field, Standing, split_names
from scheduler.config.controls import Slider
from scheduler.config.reading import Change, Mend, Place, together
from scheduler.config.shapes import Shape, check_shape
from scheduler.config.versions import ALWAYS, Span
from scheduler.kube.schema import whole
from scheduler.model.selectors import NodeAffinity, NodeTerm, Requirement, Spread

_LABEL_NAME = re.compile(r"(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?", re.A)
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_EXPRESSIONS = [{"key": str, "operator": str, "values": [str]}]
_TERM = {"matchExpressions": _EXPRESSIONS, "matchFields": _EXPRESSIONS}
_AFFINITY = {_REQUIRED: {"nodeSelectorTerms": [_TERM]}, _PREFERRED: [{"weight": int, "preference": _TERM}]}
_CONSTRAINT = {
    **dict.fromkeys(("topologyKey", "whenUnsatisfiable", "nodeAffinityPolicy", "nodeTaintsPolicy"), str),
    **dict.fromkeys(("maxSkew", "minDomains"), int),
    "labelSelector": dict,
    "matchLabelKeys": [str],
}


def decoded(arguments: Arguments, shape: Shape, *key: str) -> Place:
    """The place of an argument, whose keys and types have been checked."""
    place = arguments.claim(*key)
    check_shape(place, shape, whole_floats=True)
    return place


def _check_label_name(place: Place) -> None:
    if not _LABEL_NAME.fullmatch(place.text):
        place.fatal(f"`{place.label:.200}` must be a name such as `example.com/name`, not {place.shown}.")


@dataclass(frozen=True, eq=False)
class Passed(Field):
    """A real key that only tunes something unmodelled, which results list by itself where it matters."""

    key: str
    shape: Shape
    span: Span = ALWAYS

    def documented(self) -> Iterator[Documented]:
        yield Documented(self.key, None, Standing.UNMODELLED, self.span)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> None:
        place = arguments.claim(self.key, span=self.span)
        if place.written and arguments.release in self.span and check_shape(place, self.shape, whole_floats=True):
            place.record(place.value)


@dataclass(frozen=True, eq=False)
class Ignored(Field):
    """The extended resources, or groups of them, that NodeResourcesFit does not filter by."""

    key: str
    label: str
    groups: bool = False

    def documented(self) -> Iterator[Documented]:
        yield Documented(self.key, [], Standing.SOURCE)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> frozenset[str]:
        place = decoded(arguments, [str], self.key)
        names = [item.text for item in place.items()]
        managed = [
            each["name"].text
            for extender in arguments.reading.config["extenders"].items()
            for each in extender["managedResources"].items()
            if each["ignoredByScheduler"].value is True
        ]
        if managed and not self.groups:
            cause = f"The extenders' `ignoredByScheduler` resources replace `{self.key}`." * bool({*names} - {*managed})
            if cause:
                place.report("value-ignored", "warning", cause)
            place.record(managed, cause)
            return frozenset(managed)
        for item in place.items():
            _check_label_name(item)
            if self.groups and "/" in item.text:
                item.fatal(f"A resource group is what stands before the `/`, so {item.shown} is refused.")
        place.record(names)
        arguments.offer(
            self.key,
            lambda text: place.put(split_names(text)),
            kind="text",
            label=self.label,
            value=", ".join(names),
            default="",
            advanced=True,
            line=place.line,
        )
        return frozenset(names)


class _AddedAffinity(Field):
    def documented(self) -> Iterator[Documented]:
        yield Documented("addedAffinity", None, Standing.SOURCE)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> NodeAffinity:
        place = decoded(arguments, _AFFINITY, "addedAffinity")
        if place.written:
            place.record(place.value)
        required = tuple(map(_term, place[_REQUIRED]["nodeSelectorTerms"].items()))
        preferred = ((whole(each["weight"], 0), _term(each["preference"])) for each in place[_PREFERRED].items())
        return NodeAffinity(required if place[_REQUIRED].written else None, tuple(e for e in preferred if e[0]))


def _term(place: Place) -> NodeTerm:
    labels = tuple(_requirement(each, of_field=False) for each in place["matchExpressions"].items())
    return NodeTerm(labels, tuple(_requirement(each, of_field=True) for each in place["matchFields"].items()))


def _requirement(place: Place, *, of_field: bool) -> Requirement:
    operator, values = place["operator"].text, tuple(each.text for each in place["values"].items())
    one_number = len(values) == 1 and re.fullmatch(r"[-+]?[0-9]{1,18}", values[0]) is not None
    rules = dict.fromkeys(("In", "NotIn"), (len(values) == 1, "one value") if of_field else (bool(values), "values"))
    if not of_field:
        _check_label_name(place["key"])
        rules |= dict.fromkeys(("Exists", "DoesNotExist"), (not values, "no values"))
        rules |= dict.fromkeys(("Gt", "Lt"), (one_number, "one whole number"))
    if operator not in rules:
        place["operator"].unknown_name("operator", rules, fatal=True)
    elif not rules[operator][0]:
        place.fatal(f"The operator {operator} takes {rules[operator][1]}.")
    return Requirement(place["key"].text, operator, values)


class _DefaultConstraints(Field):
    """The listed constraints, or None for the system's."""

    _TYPE = Argument("defaultingType", "System", choices=("System", "List"), unfit="fatal")

    def documented(self) -> Iterator[Documented]:
        yield from self._TYPE.documented()
        yield Documented("defaultConstraints", [])

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> tuple[Spread, ...] | None:
        kind, kind_place = arguments.read(self._TYPE), arguments.place["defaultingType"]
        place = decoded(arguments, [_CONSTRAINT], "defaultConstraints")
        constraints = tuple(map(_constraint, place.items()))
        if len({(each.topology_key, each.hard) for each in constraints}) < len(constraints):
            place.fatal("Two of `defaultConstraints` have the same `topologyKey` and `whenUnsatisfiable`.")
        if constraints and kind == "System":
            cause = "`defaultConstraints` needs `defaultingType: List`."
            place.fatal(cause, Mend("Set `defaultingType: List`.", kind_place.put("List")))
        if kind == "List":
            place.record(place.value or [])

        def choose(kind: str) -> Change:
            return together(kind_place.put(kind), *([place.drop()] if kind == "System" else []))

        arguments.offer(
            "defaultingType",
            choose,
            kind="choice",
            label="Default spreading",
            choices=self._TYPE.choices,
            value=kind,
            default="System",
            advanced=True,
            note="System spreads over hosts and zones. List uses `defaultConstraints`, which may be empty.",
            line=kind_place.line,
        )
        return constraints if kind == "List" else None


def _constraint(place: Place) -> Spread:
    _check_label_name(place["topologyKey"])
    when = place["whenUnsatisfiable"]
    if when.text not in ("DoNotSchedule", "ScheduleAnyway"):
        when.fatal("A default constraint's `whenUnsatisfiable` must be DoNotSchedule or ScheduleAnyway.")
    if not place["maxSkew"].written:
        place.fatal("A default constraint needs a `maxSkew`.", Mend("Set `maxSkew: 1`.", place["maxSkew"].put(1)))
    if (selector := place["labelSelector"]).written:
        cause = "A default constraint takes no `labelSelector`: each pod's comes from its Services and owner."
        selector.fatal(cause, Mend("Remove `labelSelector`.", selector.drop()))
    if (keys := place["matchLabelKeys"]).items():
        cause = "`matchLabelKeys` has no effect in a default constraint."
        keys.report("value-ignored", "warning", cause, Mend("Remove `matchLabelKeys`.", keys.drop()))
    return Spread(
        place["topologyKey"].text,
        whole(place["maxSkew"], 1, 1),
        hard=when.text == "DoNotSchedule",
        selector=None,
        min_domains=whole(place["minDomains"], 1),
        honour_affinity=not place["nodeAffinityPolicy"].written or place["nodeAffinityPolicy"].text == "Honor",
        honour_taints=place["nodeTaintsPolicy"].text == "Honor",
    )


@dataclass(frozen=True, eq=False)
class Part(Field):
    """What one rule needs of an argument that a filter and a scorer share."""

    of: Field
    pick: Callable[[Any], Any]

    def documented(self) -> Iterator[Documented]:
        return self.of.documented()

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Any:
        return self.pick(arguments.read(self.of))


ADDED_AFFINITY = _AddedAffinity()
DEFAULT_CONSTRAINTS = _DefaultConstraints()
