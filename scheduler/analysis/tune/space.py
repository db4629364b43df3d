"""What a weight search may change: the setup's own sliders, and the choices that go with them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from scheduler.config.controls import Control, Value
from scheduler.config.reader import other_extended_resources
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.formats.validation import did_you_mean
from scheduler.model.cluster import Cluster
from scheduler.setups import apply_preset, controls, edit, get_spec, lint_config, presets, resolve

# Only the ratios of weights matter, so a few round numbers, spaced about geometrically, are enough.
_WEIGHTS = (0, 1, 2, 3, 5, 10, 20, 50, 100)
_STRONG = 20
_STEPS = (-3, -2, -1, -1, 1, 1, 2, 3)
# The plugins that a search may switch on: those that only score, and need nothing of the cluster.
_SCORING_PLUGINS = ("binpack", "nodeorder", "resource-strategy-fit")
_CARD_POLICY = "deviceshare.SchedulePolicy"
_SCORING_FLAG = ".enableNodeOrder"
_PROBLEM_CODES = ("config-fatal", "weight-ignored", "value-ignored", "unknown-key")

Changes = dict[str, Value]


@dataclass(frozen=True)
class Dimension:
    control: Control
    values: tuple[Value, ...]
    """The values to try, in rising order for a slider. The current value is among them."""
    needs: str = ""
    """The switch that must be turned on for it to exist."""

    @property
    def is_slider(self) -> bool:
        return self.control.kind == "slider"

    def index(self, changes: Changes) -> int:
        return self.values.index(changes.get(self.control.id, self.control.value))

    def distance(self, value: Value) -> int:
        return abs(self.values.index(value) - self.values.index(self.control.value)) if self.is_slider else 1

    def back(self, value: Value, part: float) -> Value:
        """The value that keeps `part` of the way from the current one to `value`, and is at least one step nearer."""
        now, then = self.values.index(self.control.value), self.values.index(value)
        return self.values[now + int((then - now) * part)] if self.is_slider else self.control.value

    def near(self, changes: Changes, chance: Random) -> Value:
        """A weight a few steps from the one in `changes`, or any choice."""
        if not self.is_slider:
            return chance.choice(self.values)
        return self.values[min(max(self.index(changes) + chance.choice(_STEPS), 0), len(self.values) - 1)]


class SearchSpace:
    def __init__(self, setup: Setup, cluster: Cluster, idle: Collection[str] = (), only: Collection[str] = ()) -> None:
        """The weights of `idle` scorers, which scored all nodes alike, stay fixed. With `only`, all others do."""
        self._setup, self._cluster = setup, cluster
        present = {control.id: control for control in controls(setup, cluster)}
        self.dimensions = _dimensions(list(present.values()), () if only else idle)
        for plugin in _SCORING_PLUGINS:
            if (switch := present.get(f"plugins.{plugin}")) and not switch.value:
                brought = controls(edit(setup, {switch.id: True}, cluster), cluster)
                self.dimensions[switch.id] = Dimension(switch, (False, True))
                self.dimensions |= _dimensions([new for new in brought if new.id not in present], (), switch.id)
        offered = {"cpu", "memory", *cluster.resource_names}
        left_out = (*_unscored(setup, cluster), *(() if only else _unrequested(cluster, offered)))
        self.dimensions = {name: kept for name, kept in self.dimensions.items() if not _is_of(name, left_out)}
        self._scorer_weights = _scorer_weights(self.dimensions, offered)
        for name in only:
            if name not in self.dimensions:
                hint = did_you_mean(name, self.dimensions) or f"; choose from {', '.join(self.dimensions)}"
                raise InputError(f"{name!r:.80} is not a weight of this config{hint}", place="only")
        if only:
            wanted = {*only, *(self.dimensions[name].needs for name in only)}
            self.dimensions = {name: dimension for name, dimension in self.dimensions.items() if name in wanted}
        self._problems = self._problems_of(setup)

    def effective(self, values: Mapping[str, Value]) -> Changes:
        """The values that differ from the setup's and would take effect."""
        changes = {
            name: values[name]
            for name, dimension in self.dimensions.items()
            if name in values and values[name] != dimension.control.value and values[name] in dimension.values
        }
        for name, weight in self._scorer_weights.items():
            if not changes.get(weight.control.id, weight.control.value):
                changes.pop(name, None)
                changes.pop(weight.needs, None)
        # They are set in this order, and kube-scheduler's list of resources must not be empty in between.
        zeros_last = sorted(changes, key=lambda name: changes[name] == 0)
        return {name: changes[name] for name in zeros_last if self.dimensions[name].needs in ("", *changes)}

    def vary(self, changes: Changes, chance: Random) -> Changes:
        """The changes, with up to three settings moved."""
        present = [name for name, dimension in self.dimensions.items() if dimension.needs in ("", *changes)]
        moved = chance.sample(present, min(chance.randint(1, 3), len(present)))
        return self.effective(changes | {name: self.dimensions[name].near(changes, chance) for name in moved})

    def size(self, changes: Changes) -> tuple[int, int]:
        """How many settings change, then how far."""
        return len(changes), sum(self.dimensions[name].distance(value) for name, value in changes.items())

    def setup_with(self, changes: Changes) -> Setup | None:
        """None if the scheduler would refuse or ignore any of it."""
        try:
            changed = edit(self._setup, changes, self._cluster)
        except InputError:
            return None
        return None if self._problems_of(changed) - self._problems else changed

    def first_trials(self) -> Iterator[Changes]:
        """What an expert would try first: the presets, then each control changed alone."""
        for preset in sorted(presets(self._setup), key=lambda preset: "gpu" not in preset.id):
            with suppress(InputError):
                applied = controls(apply_preset(self._setup, preset.id, self._cluster), self._cluster)
                yield self.effective({control.id: control.value for control in applied})
        sliders = [dimension for dimension in self.dimensions.values() if dimension.is_slider]
        for name, dimension in self.dimensions.items():
            if dimension.control.kind == "choice":
                # A policy scores nothing while its plugin's only weight is 0.
                own = [slider for slider in sliders if slider.control.group == dimension.control.group]
                weight = {own[0].control.id: own[0].values[-1]} if len(own) == 1 and not own[0].control.value else {}
                others = (value for value in dimension.values if value != dimension.control.value)
                yield from (self.effective({dimension.needs: True, name: value, **weight}) for value in others)
        for level in (_STRONG, 0):
            for dimension in sliders:
                nearest = min(dimension.values, key=lambda value: abs(_number(value) - level))
                yield self.effective({dimension.needs: True, dimension.control.id: nearest})

    def _problems_of(self, setup: Setup) -> Counter[str]:
        return Counter(finding.code for finding in lint_config(setup, self._cluster) if finding.code in _PROBLEM_CODES)


def _is_of(name: str, resources: Collection[str]) -> bool:
    """Whether the control is the weight or strategy of one of the resources, whose name its id then has."""
    return any(f".{resource}." in f"{name}." for resource in resources)


def _scorer_weights(dimensions: Mapping[str, Dimension], resources: Collection[str]) -> dict[str, Dimension]:
    """For each strategy and each resource's weight, the weight of its whole scorer, without which it has no effect."""
    weights: dict[tuple[str, str], Dimension] = {}
    found = {}
    for name, dimension in dimensions.items():
        scorer = dimension.control.group, dimension.control.scorer
        if dimension.is_slider and not _is_of(name, resources):
            if name.endswith((".weight", "Weight")):
                weights.setdefault(scorer, dimension)
        elif scorer in weights:
            found[name] = weights[scorer]
    return found


def _unscored(setup: Setup, cluster: Cluster) -> Collection[str]:
    config = resolve(setup, cluster)
    return get_spec(config.id.name).unscored_resources(config)


def _unrequested(cluster: Cluster, resources: Collection[str]) -> list[str]:
    """The nodes' extended resources, other than accelerators, that no pod of the snapshot asks for."""
    offered = other_extended_resources(resources)
    templates = {pod.template for pod in (*cluster.pods, *cluster.uncreated_pods)} if offered else ()
    return [name for name in offered if not any(name in template.requests for template in templates)]


def _dimensions(offered: list[Control], idle: Collection[str], needs: str = "") -> dict[str, Dimension]:
    not_scoring = {control.group for control in offered if control.id.endswith(_SCORING_FLAG) and not control.value}
    offered = [control for control in offered if not (control.scorer and control.group in not_scoring)]
    sliders = [control for control in offered if control.kind == "slider" and control.section == "Weights"]
    choices = [
        control
        for control in offered
        if control.kind == "choice" and (control.scorer or control.section == "Weights" or control.id == _CARD_POLICY)
    ]
    # An idle scorer that has other settings may be idle because of them.
    settings = Counter(control.scorer or control.group for control in (*sliders, *choices))
    dimensions = {}
    for slider in sliders:
        if slider.scorer not in idle or settings[slider.scorer] > 1:
            weights = {weight for weight in _WEIGHTS if (slider.low or 0) <= weight <= (slider.high or weight)}
            dimensions[slider.id] = Dimension(slider, tuple(sorted({_number(slider.value), *weights})), needs)
    for control in choices:
        current = None if control.value is None else str(control.value)
        dimensions[control.id] = Dimension(control, tuple(dict.fromkeys([*control.choices, current])), needs)
    return dimensions


def _number(value: Value) -> float:
    assert isinstance(value, int | float)
    return value
