"""Student's t intervals, which is all the statistics that comparisons need."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

RISK = 0.05
"""The chance that a whole comparison calls any difference real where there is none."""


def half_width(values: ArrayLike, tests: int = 1) -> NDArray[np.float64]:
    """Of the interval for the mean along the first axis. The intervals of so many `tests` all hold, but for RISK."""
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
