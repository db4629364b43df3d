"""What a weight search may change: the setup's own sliders, and the choices that go with them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from scheduler.config.controls import Control, Value
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.setups import apply_preset, controls, edit, lint_config, presets
from scheduler.snapshot.validation import suggest

# Only ratios of weights matter, so round numbers that grow by about a factor serve as well as all numbers.
_RUNGS = (0, 1, 2, 3, 5, 10, 20, 50, 100)
_STRONG = 20
# Plugins that only score. One that also filters, or needs something of the cluster, is not switched on unasked.
_SCORING_PLUGINS = ("binpack", "nodeorder")
_CARD_POLICY = "deviceshare.SchedulePolicy"
_UNFIT = ("config-fatal", "weight-ignored", "value-ignored", "unknown-key")

Changes = dict[str, Value]


@dataclass(frozen=True)
class Knob:
    control: Control
    values: tuple[Value, ...]
    """In rising order, for a slider. The present one is among them."""
    needs: str = ""
    """The switch that must be turned on for it to exist."""

    @property
    def is_slider(self) -> bool:
        return self.control.kind == "slider"

    def distance(self, value: Value) -> int:
        return abs(self.values.index(value) - self.values.index(self.control.value)) if self.is_slider else 1

    def back(self, value: Value, part: float) -> Value:
        """The value that keeps this part of the way from the present one, and is at least one rung nearer."""
        now, then = self.values.index(self.control.value), self.values.index(value)
        return self.values[now + int((then - now) * part)] if self.is_slider else self.control.value


class Space:
    def __init__(self, setup: Setup, cluster: Cluster, idle: Collection[str] = (), only: Collection[str] = ()) -> None:
        """`idle` scorers told no nodes apart, so their weights are left alone. With `only`, no other control moves."""
        self._setup, self._cluster = setup, cluster
        present = {each.id: each for each in controls(setup, cluster)}
        self.knobs = _knobs(list(present.values()), () if only else idle)
        for plugin in _SCORING_PLUGINS:
            if (switch := present.get(f"plugins.{plugin}")) and not switch.value:
                brought = controls(edit(setup, {switch.id: True}, cluster), cluster)
                self.knobs[switch.id] = Knob(switch, (False, True))
                self.knobs |= _knobs([each for each in brought if each.id not in present], (), switch.id)
        for name in only:
            if name not in self.knobs:
                hint = suggest(name, self.knobs) or f"; choose from {', '.join(self.knobs)}"
                raise InputError(f"{name!r:.80} is not a weight of this config{hint}", place="only")
        if only:
            wanted = {*only, *(self.knobs[name].needs for name in only)}
            self.knobs = {name: knob for name, knob in self.knobs.items() if name in wanted}
        self._faults = self._faults_of(setup)

    def tidy(self, values: Mapping[str, Value]) -> Changes:
        """Only what differs from the setup, and would take effect."""
        changes = {
            name: values[name]
            for name, knob in self.knobs.items()
            if name in values and values[name] != knob.control.value and values[name] in knob.values
        }
        return {name: value for name, value in changes.items() if self.knobs[name].needs in ("", *changes)}

    def size(self, changes: Changes) -> tuple[int, int]:
        """How many settings change, then how far."""
        return len(changes), sum(self.knobs[name].distance(value) for name, value in changes.items())

    def setup_with(self, changes: Changes) -> Setup | None:
        """None if the scheduler would refuse or ignore any of it."""
        try:
            changed = edit(self._setup, changes, self._cluster)
        except InputError:
            return None
        return None if self._faults_of(changed) - self._faults else changed

    def openings(self) -> Iterator[Changes]:
        """What someone who knows the scheduler would try first: its presets, then each lever pulled alone."""
        for preset in sorted(presets(self._setup), key=lambda each: "gpu" not in each.id):
            with suppress(InputError):
                applied = controls(apply_preset(self._setup, preset.id, self._cluster), self._cluster)
                yield self.tidy({each.id: each.value for each in applied})
        sliders = [knob for knob in self.knobs.values() if knob.is_slider]
        for name, knob in self.knobs.items():
            if knob.control.kind == "choice":
                # A policy scores nothing while its plugin's only weight is 0.
                own = [each for each in sliders if each.control.group == knob.control.group]
                weight = {own[0].control.id: own[0].values[-1]} if len(own) == 1 and not own[0].control.value else {}
                yield from (self.tidy({name: value, **weight}) for value in knob.values if value != knob.control.value)
        for level in (_STRONG, 0):
            for knob in sliders:
                nearest = min(knob.values, key=lambda each: abs(_number(each) - level))
                yield self.tidy({knob.needs: True, knob.control.id: nearest})

    def _faults_of(self, setup: Setup) -> Counter[str]:
        return Counter(each.code for each in lint_config(setup, self._cluster) if each.code in _UNFIT)


def _knobs(offered: list[Control], idle: Collection[str], needs: str = "") -> dict[str, Knob]:
    sliders = [each for each in offered if each.kind == "slider" and each.section == "Weights"]
    choices = [
        each
        for each in offered
        if each.kind == "choice" and (each.scorer or each.section == "Weights" or each.id == _CARD_POLICY)
    ]
    # An idle scorer that has other settings may be idle because of them.
    settings = Counter(each.scorer or each.group for each in (*sliders, *choices))
    knobs = {}
    for each in sliders:
        if each.scorer not in idle or settings[each.scorer] > 1:
            rungs = {rung for rung in _RUNGS if (each.low or 0) <= rung <= (each.high or rung)}
            knobs[each.id] = Knob(each, tuple(sorted({_number(each.value), *rungs})), needs)
    return knobs | {each.id: Knob(each, tuple(dict.fromkeys([*each.choices, _text(each)])), needs) for each in choices}


def _number(value: Value) -> float:
    assert isinstance(value, int | float)
    return value


def _text(control: Control) -> str | None:
    return None if control.value is None else str(control.value)
