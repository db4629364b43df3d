"""The chart of what each queue holds over time."""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any

from console.pages import palette, units
from console.rehearsals.gantt import Span
from scheduler.model.result import Series

QUEUES_SHOWN, MAX_POINTS = 8, 1500
_COLOURS = tuple(dict.fromkeys(palette.SCORER_COLOURS.values()))


def resources(usage: Mapping[str, Series]) -> list[str]:
    return units.sorted_resources(
        name for series in usage.values() for name, amounts in series.amounts.items() if any(amounts)
    )


def chart(usage: Mapping[str, Series], resource: str, span: Span) -> dict[str, Any]:
    """Shows the queues whose usage changes most."""
    holding = {queue: series for queue, series in usage.items() if any(series.amounts.get(resource, ()))}
    shown = sorted(holding, key=lambda queue: -_range_of(holding[queue], resource))[:QUEUES_SHOWN]
    seconds, unit = (3600, "Hours") if span.size > 4 * 3600 else (60, "Minutes") if span.size > 180 else (1, "Seconds")
    size, label = (2**30, " (Gi)") if units.is_bytes(resource) else (1, " (cores)" if resource == "cpu" else "")
    series = []
    for colour, queue in zip(_COLOURS, sorted(shown), strict=False):
        points = _points_within(holding[queue], resource, span)
        x, y = [time / seconds for time, _ in points], [amount / size for _, amount in points]
        series.append({"name": queue, "colour": colour, "x": x, "y": y})
    return {
        "series": series,
        "xaxis": f"{unit} from the start",
        "yaxis": units.resource_label(resource) + label,
        "left_out": len(holding) - len(shown),
    }


def _range_of(series: Series, resource: str) -> float:
    amounts = series.amounts[resource] + [0.0] * (series.times[0] > 0)
    return max(amounts) - min(amounts)


def _points_within(series: Series, resource: str, span: Span) -> list[tuple[float, float]]:
    """If there are too many points, each stretch keeps only its highest, its lowest and its last."""
    all_points = list(zip(series.times, series.amounts[resource], strict=True))
    opening = next((amount for time, amount in reversed(all_points) if time <= span.first), 0.0)
    points = [point for point in all_points if span.first < point[0] < span.last]
    if (size := len(points) * 3 // MAX_POINTS) > 3:
        stretches = (points[at : at + size] for at in range(0, len(points), size))
        kept = (
            {min(stretch, key=itemgetter(1)), max(stretch, key=itemgetter(1)), stretch[-1]} for stretch in stretches
        )
        points = [point for extremes in kept for point in sorted(extremes)]
    return [(span.first, opening), *points, (span.last, points[-1][1] if points else opening)]
