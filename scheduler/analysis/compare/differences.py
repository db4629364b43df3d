"""Metrics over paired seeds: which differences are real, by Student's t intervals, and large enough to matter."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from scheduler.analysis.uncertainty import CERTAIN, Uncertainty
from scheduler.simulation.metrics import METRICS, over_same_time

JUDGED_BY_DEFAULT = tuple(name for name, metric in METRICS.items() if metric.judged_by_default)
# Shares are sums of floats, whose last digits depend on the order of the terms.
_DIGITS = 9

Verdict = Literal["better", "worse", "same", "unknown"]
RunMetrics = Sequence[Mapping[str, float]]
RISK = 0.05
"""The chance that a whole comparison calls any difference real where there is none."""


class Difference(Struct, kw_only=True):
    a: float
    b: float
    """`a` and `b` are each side's mean over the seeds."""
    verdict: Verdict
    """The verdict on B. It is `unknown` if something that is not modelled could change it."""
    low: float
    high: float
    """The confidence interval for B minus A."""
    margin: float
    may_be_worse: bool = False
    """Whether `worse` is among the verdicts that an unknown one could be."""

    @property
    def change(self) -> float:
        return self.b - self.a

    @property
    def is_undecided(self) -> bool:
        """Whether the verdict is `same`, although the interval leaves room for a difference that matters."""
        return self.verdict == "same" and max(-self.low, self.high) >= self.margin


def differences(
    a: RunMetrics, b: RunMetrics, metrics: Collection[str] = (), among: int = 1, uncertainty: Uncertainty = CERTAIN
) -> dict[str, Difference]:
    """Judge each metric. The risk of a false verdict is shared among the metrics that differ on some seed.

    A verdict stands only if it holds with each side off by as much as `uncertainty` allows.
    """
    figures = over_same_time([*a, *b])
    judged = metrics or JUDGED_BY_DEFAULT
    names = [name for name in METRICS if name in judged and all(name in run for run in figures)]
    first, second = np.split(np.array([[run[name] for name in names] for run in figures], float), [len(a)])
    changes = (second - first).round(_DIGITS)
    widths = half_width(changes, int(changes.any(0).sum()) * among).round(_DIGITS)
    found = {}
    for column, name in enumerate(names):
        metric, change, width = METRICS[name], float(changes[:, column].mean()), float(widths[column])
        before, after = (round(float(side[:, column].mean()), _DIGITS) for side in (first, second))
        margin = metric.margin_at(before)
        gain, slack = change * metric.sign, 2 * uncertainty.of(name)
        at_worst, at_best = _verdict(gain - slack, width, margin), _verdict(gain + slack, width, margin)
        found[name] = Difference(
            a=before,
            b=after,
            verdict=at_worst if at_worst == at_best else "unknown",
            low=change - width,
            high=change + width,
            margin=margin,
            may_be_worse=at_worst == "worse" != at_best,
        )
    return found


def _verdict(gain: float, noise: float, margin: float) -> Verdict:
    if abs(gain) > noise and abs(gain) >= margin:
        return "better" if gain > 0 else "worse"
    return "same"


def half_width(values: ArrayLike, tests: int = 1) -> NDArray[np.float64]:
    """Half the width of the interval for the mean along axis 0. All `tests` intervals hold, except with chance RISK."""
    samples = np.asarray(values, float)
    count = len(samples)
    width: NDArray[np.float64] = critical_t(RISK / max(tests, 1), count - 1) * samples.std(0, ddof=1) / math.sqrt(count)
    return width


@cache
def critical_t(risk: float, freedom: int) -> float:
    """The t whose size is exceeded with this chance."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _within(angle, freedom) < 1 - risk else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _within(angle: float, freedom: int) -> float:
    """The chance that the size of t is below `sqrt(freedom) * tan(angle)`. For whole degrees it is a finite sum."""
    odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if odd else total
