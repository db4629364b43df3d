"""The chart of what each queue holds over time."""

from collections.abc import Mapping
from typing import Any

from console.pages import palette, units
from console.rehearsals.lanes import Span
from scheduler.model.result import Series

QUEUES_SHOWN, MOST_POINTS = 8, 1500
_COLOURS = tuple(dict.fromkeys(palette.SCORERS.values()))


def resources(usage: Mapping[str, Series]) -> list[str]:
    return units.in_order(name for series in usage.values() for name, each in series.amounts.items() if any(each))


def chart(usage: Mapping[str, Series], resource: str, span: Span) -> dict[str, Any]:
    """Queues whose holdings change most come first."""
    holding = {queue: each for queue, each in usage.items() if any(each.amounts.get(resource, ()))}
    shown = sorted(holding, key=lambda queue: -_swing(holding[queue], resource))[:QUEUES_SHOWN]
    seconds, unit = (3600, "Hours") if span.size > 4 * 3600 else (60, "Minutes") if span.size > 180 else (1, "Seconds")
    size, label = (2**30, " (Gi)") if units.is_bytes(resource) else (1, " (cores)" if resource == "cpu" else "")
    series = []
    for colour, queue in zip(_COLOURS, sorted(shown), strict=False):
        points = _within(holding[queue], resource, span)
        x, y = [time / seconds for time, _ in points], [amount / size for _, amount in points]
        series.append({"name": queue, "colour": colour, "x": x, "y": y})
    return {
        "series": series,
        "xaxis": f"{unit} from the start",
        "yaxis": units.resource_label(resource) + label,
        "left_out": len(holding) - len(shown),
    }


def _swing(series: Series, resource: str) -> float:
    amounts = series.amounts[resource] + [0.0] * (series.times[0] > 0)
    return max(amounts) - min(amounts)


def _within(series: Series, resource: str, span: Span) -> list[tuple[float, float]]:
    """Where there are too many points, each stretch keeps its highest, its lowest and its last."""
    every = list(zip(series.times, series.amounts[resource], strict=True))
    opening = next((amount for time, amount in reversed(every) if time <= span.first), 0.0)
    points = [each for each in every if span.first < each[0] < span.last]
    if (size := len(points) * 3 // MOST_POINTS) > 3:
        stretches = (points[at : at + size] for at in range(0, len(points), size))
        kept = ({min(each, key=_amount), max(each, key=_amount), each[-1]} for each in stretches)
        points = [point for each in kept for point in sorted(each)]
    return [(span.first, opening), *points, (span.last, points[-1][1] if points else opening)]


def _amount(point: tuple[float, float]) -> float:
    return point[1]
