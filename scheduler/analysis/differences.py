"""Metrics over paired seeds: which differences are real, and large enough to matter."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from scheduler.analysis.statistics import half_width
from scheduler.analysis.withholding import CERTAIN, Uncertainty
from scheduler.simulation.metrics import METRICS, over_same_time

JUDGED_BY_DEFAULT = tuple(name for name, metric in METRICS.items() if metric.judged_by_default)
# Shares are sums of floats, whose last digits depend on the order of the terms.
_DIGITS = 9

Verdict = Literal["better", "worse", "same", "unknown"]
Figures = Sequence[Mapping[str, float]]


class Difference(Struct, kw_only=True):
    a: float
    b: float
    """The means over the seeds."""
    verdict: Verdict
    """B's. It is `unknown` where something that is not modelled could change it."""
    low: float
    high: float
    """The interval for B less A."""
    margin: float
    may_be_worse: bool = False
    """Whether `worse` is among the verdicts that an unknown one could be."""

    @property
    def change(self) -> float:
        return self.b - self.a

    @property
    def is_undecided(self) -> bool:
        """Called the same, though the interval leaves room for a difference that matters."""
        return self.verdict == "same" and max(-self.low, self.high) >= self.margin


def differences(
    a: Figures, b: Figures, metrics: Collection[str] = (), among: int = 1, uncertainty: Uncertainty = CERTAIN
) -> dict[str, Difference]:
    """The risk of a false verdict is shared among the metrics that differ on some seed: the others can give none.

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
