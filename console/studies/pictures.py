"""A study's answer as its page shows it: figures in their units, and the places of marks in its pictures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from console.studies.records import Means
from scheduler.analysis.comparison import Comparison
from scheduler.analysis.differences import Difference
from scheduler.analysis.tuning import Trial
from scheduler.simulation.metrics import METRICS, Metric

TONES = {"better": "good", "worse": "bad", "same": "plain", "unknown": "warn"}
WORKLOADS_SHOWN = 50
_MOST_DOTS = 600
# In the order in which they are drawn.
_KINDS = {"beyond": "beyond a limit", "tried": "tried", "front": "on the front", "today": "today", "best": "proposed"}


@dataclass(frozen=True)
class MetricRow:
    label: str
    unit: str
    a: str
    b: str
    change: str
    interval: str
    margin: str
    verdict: str
    tone: str
    is_undecided: bool
    marks: Mapping[str, float]
    """In percent across a picture with no change in its middle, and better to the right."""


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    kind: str
    title: str


@dataclass(frozen=True)
class Scatter:
    """Places are in percent of the plot."""

    dots: list[Dot]
    front: list[tuple[Dot, Dot]]
    legend: list[tuple[str, str]]
    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def metric_rows(differences: Mapping[str, Difference]) -> list[MetricRow]:
    """Metrics that are 0 throughout, as GPUs' are where there are none, are left out."""
    return [
        _row(METRICS[name], each) for name, each in differences.items() if each.a or each.b or name == "pods_pending"
    ]


def unjudged_rows(metrics: Mapping[str, Means]) -> list[dict[str, str]]:
    rows = []
    for name, means in metrics.items():
        if means.a or means.b or name == "pods_pending":
            metric, ends = METRICS[name], dict.fromkeys((means.least, means.most))
            change = " to ".join(metric.format(end, signed=True) for end in ends) if any(ends) else ""
            figures = {"a": metric.format(means.a), "b": metric.format(means.b), "change": change}
            rows.append({"label": metric.label, "unit": _unit(metric), **figures})
    return rows


def moved_rows(comparison: Comparison) -> list[tuple[str, int, int]]:
    names = {**comparison.moved, **comparison.moved_by_ties}
    return [(name, comparison.moved.get(name, 0), comparison.moved_by_ties.get(name, 0)) for name in names]


def best_first(trials: Sequence[Trial], objectives: Sequence[str], best: int) -> list[Trial]:
    def rank(trial: Trial) -> tuple[object, ...]:
        values = (-METRICS[name].sign * trial.metrics[name] for name in objectives)
        return trial.number != best, not trial.on_front, not trial.within_limits, *values, len(trial.changes)

    return sorted(trials, key=rank)


def scatter(trials: Sequence[Trial], objectives: Sequence[str], best: int) -> Scatter:
    """Two objectives against each other, or one against the order of the trials."""
    step = math.ceil(len(trials) / _MOST_DOTS)
    shown = [each for each in trials if each.number % step == 0 or each.on_front or each.number == best]
    across = METRICS[objectives[0]] if len(objectives) > 1 else None
    up = METRICS[objectives[-1]]
    xs, x_ticks = _axis([each.metrics[objectives[0]] if across else each.number for each in shown], across)
    ys, y_ticks = _axis([each.metrics[objectives[-1]] for each in shown], up)
    dots = [
        Dot(x, round(100 - y, 2), _kind(each, best), _title(each)) for each, x, y in zip(shown, xs, ys, strict=True)
    ]
    front = sorted((dot for dot, each in zip(dots, shown, strict=True) if each.on_front), key=lambda dot: dot.x)
    return Scatter(
        dots=sorted(dots, key=lambda dot: list(_KINDS).index(dot.kind)),
        legend=[(kind, word) for kind, word in reversed(_KINDS.items()) if any(dot.kind == kind for dot in dots)],
        front=list(pairwise(front)),
        x_title=f"{across.label} ({across.better} is better)" if across else "Trial",
        y_title=f"{up.label} ({up.better} is better)",
        x_ticks=x_ticks,
        y_ticks=[(round(100 - place, 2), text) for place, text in y_ticks],
    )


def _unit(metric: Metric) -> str:
    return metric.unit if metric.unit in ("GPUs", "cores", "seconds") and metric.unit not in metric.label else ""


def _row(metric: Metric, each: Difference) -> MetricRow:
    reach = 1.15 * max(abs(each.low), abs(each.high), 3 * each.margin)
    low, high = sorted(50 + 50 * metric.sign * value / reach for value in (each.low, each.high))
    band = 50 * each.margin / reach
    marks = {"low": low, "high": high, "mean": (low + high) / 2, "band": 50 - band, "band_width": 2 * band}
    return MetricRow(
        label=metric.label,
        unit=_unit(metric),
        a=metric.format(each.a),
        b=metric.format(each.b),
        change=metric.format(each.change, signed=True) if each.change else "",
        interval=" to ".join(metric.format(end, signed=True) for end in (each.low, each.high)) * (each.low < each.high),
        margin=metric.format(each.margin, signed=True).lstrip("+"),
        verdict=each.verdict,
        tone=TONES[each.verdict],
        is_undecided=each.is_undecided,
        marks={name: round(place, 2) for name, place in marks.items()},
    )


def _axis(values: list[float], metric: Metric | None) -> tuple[list[float], list[tuple[float, str]]]:
    """The values' places, and round ticks that span them."""
    span = max(max(values) - min(values), 4 * metric.margin_at(max(values)) if metric else 4)
    power: float = 10 ** math.floor(math.log10(span / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= span / 5)
    first = math.floor(min(values) / step)
    last = max(math.ceil(max(values) / step), first + 1)

    def place(value: float) -> float:
        return round(3 + 94 * (value / step - first) / (last - first), 2)

    ticks = [index * step for index in range(first, last + 1)]
    return list(map(place, values)), [(place(each), metric.format(each) if metric else f"{each:g}") for each in ticks]


def _kind(trial: Trial, best: int) -> str:
    if trial.number in (0, best):
        return "best" if trial.number else "today"
    return "front" if trial.on_front else "tried" if trial.within_limits else "beyond"


def _title(trial: Trial) -> str:
    figures = (f"{METRICS[name].label}: {METRICS[name].format(value)}" for name, value in trial.metrics.items())
    changes = (f"{name} = {value}" for name, value in trial.changes.items())
    return "\n".join([f"Trial {trial.number}" if trial.number else "As it is", *figures, *changes])
