"""The rows and chart coordinates on a study's page."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from console.studies.schema import Means
from scheduler.analysis.compare.comparison import Comparison
from scheduler.analysis.compare.differences import Difference
from scheduler.analysis.tune.tuning import Trial
from scheduler.simulation.metrics import METRICS, Metric

TONES = {"better": "good", "worse": "bad", "same": "plain", "unknown": "warn"}
WORKLOADS_SHOWN = 50
_MAX_DOTS = 600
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
    """Positions in percent across a chart that has "no change" in the middle and "better" to the right."""


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    kind: str
    title: str


@dataclass(frozen=True)
class Scatter:
    """Positions are in percent of the plot."""

    dots: list[Dot]
    front: list[tuple[Dot, Dot]]
    legend: list[tuple[str, str]]
    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def metric_rows(differences: Mapping[str, Difference]) -> list[MetricRow]:
    """Metrics that are 0 on both sides, such as GPU metrics in a cluster without GPUs, are left out."""
    return [
        _row(METRICS[name], difference)
        for name, difference in differences.items()
        if difference.a or difference.b or name == "pods_pending"
    ]


def unjudged_rows(metrics: Mapping[str, Means]) -> list[dict[str, str]]:
    rows = []
    for name, means in metrics.items():
        if means.a or means.b or name == "pods_pending":
            metric, ends = METRICS[name], dict.fromkeys((means.least, means.most))
            change = _range(metric, ends) if any(ends) else ""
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
    step = math.ceil(len(trials) / _MAX_DOTS)
    shown = [trial for trial in trials if trial.number % step == 0 or trial.on_front or trial.number == best]
    across = METRICS[objectives[0]] if len(objectives) > 1 else None
    up = METRICS[objectives[-1]]
    xs, x_ticks = _axis([trial.metrics[objectives[0]] if across else trial.number for trial in shown], across)
    ys, y_ticks = _axis([trial.metrics[objectives[-1]] for trial in shown], up)
    dots = [
        Dot(x, round(100 - y, 2), _kind(trial, best), _title(trial)) for trial, x, y in zip(shown, xs, ys, strict=True)
    ]
    front = sorted((dot for dot, trial in zip(dots, shown, strict=True) if trial.on_front), key=lambda dot: dot.x)
    return Scatter(
        dots=sorted(dots, key=lambda dot: list(_KINDS).index(dot.kind)),
        legend=[(kind, word) for kind, word in reversed(_KINDS.items()) if any(dot.kind == kind for dot in dots)],
        front=list(pairwise(front)),
        x_title=f"{across.label} ({across.better} is better)" if across else "Trial",
        y_title=f"{up.label} ({up.better} is better)",
        x_ticks=x_ticks,
        y_ticks=[(round(100 - place, 2), text) for place, text in y_ticks],
    )


def _range(metric: Metric, ends: Iterable[float]) -> str:
    return " to ".join(metric.format(end, signed=True) for end in ends)


def _unit(metric: Metric) -> str:
    return metric.unit if metric.unit in ("GPUs", "cores", "seconds") and metric.unit not in metric.label else ""


def _row(metric: Metric, difference: Difference) -> MetricRow:
    ends = difference.low, difference.high
    reach = 1.15 * max(*map(abs, ends), 3 * difference.margin)
    low, high = sorted(50 + 50 * metric.sign * value / reach for value in ends)
    band = 50 * difference.margin / reach
    marks = {"low": low, "high": high, "mean": (low + high) / 2, "band": 50 - band, "band_width": 2 * band}
    return MetricRow(
        label=metric.label,
        unit=_unit(metric),
        a=metric.format(difference.a),
        b=metric.format(difference.b),
        change=metric.format(difference.change, signed=True) if difference.change else "",
        interval=_range(metric, ends) if difference.low < difference.high else "",
        margin=metric.format(difference.margin, signed=True).lstrip("+"),
        verdict=difference.verdict,
        tone=TONES[difference.verdict],
        is_undecided=difference.is_undecided,
        marks={name: round(place, 2) for name, place in marks.items()},
    )


def _axis(values: list[float], metric: Metric | None) -> tuple[list[float], list[tuple[float, str]]]:
    """The values' positions, and round ticks that span them."""
    span = max(max(values) - min(values), 4 * metric.margin_at(max(values)) if metric else 4)
    power: float = 10 ** math.floor(math.log10(span / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= span / 5)
    first = math.floor(min(values) / step)
    last = max(math.ceil(max(values) / step), first + 1)

    def place(value: float) -> float:
        return round(3 + 94 * (value / step - first) / (last - first), 2)

    ticks = [index * step for index in range(first, last + 1)]
    return list(map(place, values)), [(place(tick), metric.format(tick) if metric else f"{tick:g}") for tick in ticks]


def _kind(trial: Trial, best: int) -> str:
    if trial.number in (0, best):
        return "best" if trial.number else "today"
    return "front" if trial.on_front else "tried" if trial.within_limits else "beyond"


def _title(trial: Trial) -> str:
    figures = (f"{METRICS[name].label}: {METRICS[name].format(value)}" for name, value in trial.metrics.items())
    changes = (f"{name} = {value}" for name, value in trial.changes.items())
    return "\n".join([f"Trial {trial.number}" if trial.number else "As it is", *figures, *changes])
