"""Setting controls, and showing what a change did to the text."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress

from scheduler.config.controls import Control, ControlError, Value
from scheduler.config.dialect import Recipe
from scheduler.config.diffs import unified_diff
from scheduler.config.reading import FATAL, Mend, Reading, closest
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.result import Cure

_LARGEST = 2**31 - 1
_SWITCHED = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


class Editor:
    """Changes a setup through its controls, reading it again after each change."""

    def __init__(self, setup: Setup, read: Callable[[Setup], Reading]) -> None:
        self.read = read
        self.reading = read(setup)

    @property
    def setup(self) -> Setup:
        return self.reading.setup

    @property
    def controls(self) -> Mapping[str, Control]:
        return self.reading.controls

    def set_all(self, changes: Mapping[str, Value]) -> None:
        """One change may bring the control that another sets."""
        at_first = self.controls
        waiting = {
            name: value
            for name, value in changes.items()
            if name not in at_first or at_first[name].value != self.suited(at_first[name], value)
        }
        while name := next((name for name in waiting if name in self.controls), ""):
            control = self.controls[name]
            value = self.suited(control, waiting.pop(name))
            if control.value != value:
                self.set(control, value)
        for name in waiting:
            if name not in at_first:
                near = closest(name, self.controls)
                hint = f"; did you mean `{near}`?" if near else ""
                raise ControlError(f"this config has no control `{name:.80}`{hint}", control=name)

    def apply_recipe(self, recipe: Recipe) -> None:
        if recipe.prepare:
            self.reading = self.read(recipe.prepare(self.reading)(self.setup))
        self.set_all(recipe.changes(self.controls))

    def suited(self, control: Control, value: Value) -> Value:
        return suited_value(control, value)

    def set(self, control: Control, value: Value) -> None:
        self.reading = self.with_value(self.reading, control.id, value)

    def with_value(self, reading: Reading, name: str, value: Value) -> Reading:
        control = reading.controls[name]
        try:
            changed = self.read(reading.setters[name](value)(reading.setup))
            _check(reading, changed, control, value)
        except InputError as error:
            raise ControlError(error.cause, place=name, control=name) from None
        return changed


def suited_value(control: Control, value: Value) -> Value:
    """The value in the control's own type. Forms and command lines give every value as text."""
    suited: Value = None
    if control.kind == "switch":
        suited = _SWITCHED.get(str(value).lower())
    elif control.kind == "order":
        names = [each.strip() for each in value.split(",")] if isinstance(value, str) else value
        if isinstance(names, list) and all(name in control.choices for name in names):
            suited = list(names)
    elif control.kind == "choice":
        suited = value if value in control.choices else None
    elif control.kind == "text":
        suited = None if isinstance(value, list | bool) else "" if value is None else str(value).strip()
    else:
        suited = _number(value, whole=not isinstance(control.value, float))
    if suited is None:
        number = "a number" if isinstance(control.value, float) else "a whole number"
        wanted = {"switch": "true or false", "text": "text"}.get(control.kind, f"{number} of at most {_LARGEST:,}")
        wanted = f"from {', '.join(control.choices)}" if control.choices else wanted
        raise ControlError(f"expected {wanted}, got {value!r:.60}", place=control.id, control=control.id)
    return suited


def _number(value: Value, *, whole: bool) -> float | None:
    if isinstance(value, bool | list) or value is None:
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    if not math.isfinite(number) or abs(number) > _LARGEST or (whole and not number.is_integer()):
        return None
    return int(number) if whole else number


def _check(before: Reading, after: Reading, control: Control, value: Value) -> None:
    """Refuse a change that the scheduler would refuse, or would not use."""
    known = {each.cause for each in before.remarks}
    new = [each for each in after.remarks if each.cause not in known]
    for remark in new:
        if remark.code == FATAL:
            raise InputError(remark.cause)
    now = after.controls.get(control.id)
    # Text is tidied as it is read, so it need not come back letter for letter.
    if now and now.value != value and (control.kind != "text" or any(each.code == "value-ignored" for each in new)):
        raise InputError(new[0].cause if new else f"{after.who} would use {now.value}, not {value}")


def cure(setup: Setup, mend: Mend) -> Cure:
    """In words alone, if the text does not allow the change."""
    with suppress(InputError):
        if mend.change:
            return cure_between(setup, mend.change(setup), mend.summary)
    return Cure(summary=mend.summary)


def cure_between(before: Setup, after: Setup, summary: str) -> Cure:
    """A cure that carries the documents that differ, and their diff, in which credentials are masked."""
    old = {each.name: each.text for each in before.documents}
    changed = {each.name: each.text for each in after.documents if old.get(each.name) != each.text}
    lines = (
        line
        for name, text in changed.items()
        for line in unified_diff(old.get(name, ""), text, name, name, masked=True)
    )
    return Cure(summary=summary, diff="".join(f"{line}\n" for line in lines), documents=changed)
