"""Structured arguments of kube-scheduler's plugins, checked as in `apis/config/validation/validation_pluginargs.go`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from scheduler.config.arguments import Argument, Arguments, DocRow, Field, SupportLevel, split_names
from scheduler.config.controls import Slider
from scheduler.config.reader import Change, ConfigCursor, combine
from scheduler.config.shapes import Shape, check_shape
from scheduler.config.versions import ALWAYS, Span
from scheduler.model.selectors import NodeAffinity, NodeSelectorTerm, Requirement, SpreadConstraint
from scheduler.schedulers.kube.validation import read_int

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


def declare_shaped(arguments: Arguments, shape: Shape, *key: str) -> ConfigCursor:
    """Declare an argument, check its keys and types, and return its cursor."""
    cursor = arguments.declare(*key)
    check_shape(cursor, shape)
    return cursor


def _check_label_name(cursor: ConfigCursor) -> None:
    if not _LABEL_NAME.fullmatch(cursor.text):
        cursor.fatal(f"`{cursor.label:.200}` must be a name such as `example.com/name`, not {cursor.shown}.")


@dataclass(frozen=True, eq=False)
class UnmodelledKey(Field):
    """A valid key that tunes an unmodelled feature. Results list that feature separately where it matters."""

    key: str
    shape: Shape
    span: Span = ALWAYS

    def documented(self) -> Iterator[DocRow]:
        yield DocRow(self.key, None, SupportLevel.UNMODELLED, self.span)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> None:
        cursor = arguments.declare(self.key, span=self.span)
        if cursor.written and arguments.release in self.span and check_shape(cursor, self.shape):
            cursor.record(cursor.value)


@dataclass(frozen=True, eq=False)
class IgnoredResources(Field):
    """The extended resources, or groups of them, that NodeResourcesFit does not filter by."""

    key: str
    label: str
    groups: bool = False

    def documented(self) -> Iterator[DocRow]:
        yield DocRow(self.key, [], SupportLevel.SOURCE)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> frozenset[str]:
        cursor = declare_shaped(arguments, [str], self.key)
        names = [item.text for item in cursor.items()]
        managed = [
            resource["name"].text
            for extender in arguments.reader.config["extenders"].items()
            for resource in extender["managedResources"].items()
            if resource["ignoredByScheduler"].value is True
        ]
        if managed and not self.groups:
            cause = f"The extenders' `ignoredByScheduler` resources replace `{self.key}`." * bool({*names} - {*managed})
            if cause:
                cursor.warn("value-ignored", cause)
            cursor.record(managed, cause)
            return frozenset(managed)
        for item in cursor.items():
            _check_label_name(item)
            if self.groups and "/" in item.text:
                item.fatal(f"A resource group is the part before the `/`, so {item.shown} is refused.")
        cursor.record(names)
        argument = Argument(self.key, "", label=self.label)
        argument.offer(arguments, ", ".join(names), lambda text: cursor.put(split_names(text)), None, line=cursor.line)
        return frozenset(names)


class _AddedAffinity(Field):
    doc_rows = (DocRow("addedAffinity", None, SupportLevel.SOURCE),)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> NodeAffinity:
        cursor = declare_shaped(arguments, _AFFINITY, "addedAffinity")
        if cursor.written:
            cursor.record(cursor.value)
        required = tuple(map(_term, cursor[_REQUIRED]["nodeSelectorTerms"].items()))
        preferred = [(read_int(item["weight"], 0), _term(item["preference"])) for item in cursor[_PREFERRED].items()]
        weighted = tuple((weight, term) for weight, term in preferred if weight)
        return NodeAffinity(required if cursor[_REQUIRED].written else None, weighted)


def _term(cursor: ConfigCursor) -> NodeSelectorTerm:
    labels = tuple(_requirement(expression, of_field=False) for expression in cursor["matchExpressions"].items())
    fields = tuple(_requirement(expression, of_field=True) for expression in cursor["matchFields"].items())
    return NodeSelectorTerm(labels, fields)


def _requirement(cursor: ConfigCursor, *, of_field: bool) -> Requirement:
    operator, values = cursor["operator"].text, tuple(item.text for item in cursor["values"].items())
    one_number = len(values) == 1 and re.fullmatch(r"[-+]?[0-9]{1,18}", values[0]) is not None
    rules = dict.fromkeys(("In", "NotIn"), (len(values) == 1, "one value") if of_field else (bool(values), "values"))
    if not of_field:
        _check_label_name(cursor["key"])
        rules |= dict.fromkeys(("Exists", "DoesNotExist"), (not values, "no values"))
        rules |= dict.fromkeys(("Gt", "Lt"), (one_number, "one whole number"))
    if operator not in rules:
        cursor["operator"].unknown_name("operator", rules, fatal=True)
    elif not rules[operator][0]:
        cursor.fatal(f"The operator {operator} takes {rules[operator][1]}.")
    return Requirement(cursor["key"].text, operator, values)


class _DefaultConstraints(Field):
    """The listed constraints, or None for the system's."""

    _TYPE = Argument("defaultingType", "System", choices=("System", "List"), on_invalid="fatal")
    doc_rows = (*_TYPE.documented(), DocRow("defaultConstraints", []))

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> tuple[SpreadConstraint, ...] | None:
        kind, kind_cursor = arguments.read(self._TYPE), arguments.cursor["defaultingType"]
        cursor = declare_shaped(arguments, [_CONSTRAINT], "defaultConstraints")
        constraints = tuple(map(_constraint, cursor.items()))
        if len({(constraint.topology_key, constraint.hard) for constraint in constraints}) < len(constraints):
            cursor.fatal("Two of `defaultConstraints` have the same `topologyKey` and `whenUnsatisfiable`.")
        if constraints and kind == "System":
            cause = "`defaultConstraints` needs `defaultingType: List`."
            cursor.fatal(cause, kind_cursor.cure_put("List", "Set `defaultingType: List`."))
        if kind == "List":
            cursor.record(cursor.value or [])

        def choose(chosen: str) -> Change:
            return combine(kind_cursor.put(chosen), *([cursor.drop()] if chosen == "System" else []))

        note = "System spreads over hosts and zones. List uses `defaultConstraints`, which may be empty."
        self._TYPE.offer(arguments, kind, choose, None, label="Default spreading", note=note, line=kind_cursor.line)
        return constraints if kind == "List" else None


def _constraint(cursor: ConfigCursor) -> SpreadConstraint:
    _check_label_name(cursor["topologyKey"])
    when = cursor["whenUnsatisfiable"]
    if when.text not in ("DoNotSchedule", "ScheduleAnyway"):
        when.fatal("A default constraint's `whenUnsatisfiable` must be DoNotSchedule or ScheduleAnyway.")
    if not cursor["maxSkew"].written:
        cursor.fatal("A default constraint needs a `maxSkew`.", cursor["maxSkew"].cure_put(1, "Set `maxSkew: 1`."))
    if (selector := cursor["labelSelector"]).written:
        cause = "A default constraint takes no `labelSelector`: each pod's comes from its Services and owner."
        selector.fatal(cause, selector.cure_drop("Remove `labelSelector`."))
    if (keys := cursor["matchLabelKeys"]).items():
        cause = "`matchLabelKeys` has no effect in a default constraint."
        keys.warn("value-ignored", cause, keys.cure_drop("Remove `matchLabelKeys`."))
    return SpreadConstraint(
        cursor["topologyKey"].text,
        read_int(cursor["maxSkew"], 1, 1),
        hard=when.text == "DoNotSchedule",
        selector=None,
        min_domains=read_int(cursor["minDomains"], 1),
        honour_affinity=not cursor["nodeAffinityPolicy"].written or cursor["nodeAffinityPolicy"].text == "Honor",
        honour_taints=cursor["nodeTaintsPolicy"].text == "Honor",
    )


@dataclass(frozen=True, eq=False)
class _Projection(Field):
    """The part that one filter or scorer takes from an argument that both read."""

    of: Field
    pick: Callable[[Any], Any]

    def documented(self) -> Iterator[DocRow]:
        return self.of.documented()

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Any:
        return self.pick(arguments.read(self.of))


_ADDED_AFFINITY = _AddedAffinity()
ADDED_REQUIRED = _Projection(_ADDED_AFFINITY, lambda affinity: affinity.required)
ADDED_PREFERRED = _Projection(_ADDED_AFFINITY, lambda affinity: affinity.preferred)
DEFAULT_CONSTRAINTS = _DefaultConstraints()
LISTED_CONSTRAINTS = _Projection(DEFAULT_CONSTRAINTS, lambda constraints: constraints or ())
