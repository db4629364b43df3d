"""The numbers by which a cure is judged: a run's metrics, and a few that its placements and events give."""

from collections import Counter
from collections.abc import Iterable, Mapping

from scheduler.model.result import Event, NodeReport
from scheduler.simulation.metrics import METRICS, Metric

MEASURES: Mapping[str, Metric] = {
    **METRICS,
    "most_on_one_node": Metric("Most pods placed on one node", "pods", "lower", 0.5),
    "hottest_node": Metric("Load of the hottest node", "share", "lower", 0.01),
    "last_placed_at": Metric("Seconds until the last pod is placed", "checks", "lower", 1),
}


def measures(
    metrics: Mapping[str, float],
    placements: Mapping[str, str | None],
    nodes: Mapping[str, NodeReport],
    events: Iterable[Event],
) -> dict[str, float]:
    """From those parts of a result. A measure that does not apply is left out."""
    found = {**metrics, "most_on_one_node": max(Counter(filter(None, placements.values())).values(), default=0)}
    if loads := [max(each.usage.values()) for each in nodes.values() if each.usage]:
        found["hottest_node"] = max(loads)
    if times := [each.at for each in events if each.kind == "placed"]:
        found["last_placed_at"] = max(times)
    return found
