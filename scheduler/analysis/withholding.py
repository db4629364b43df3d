"""When no verdict may be given, because something that the engine does not model could change it."""

from collections.abc import Collection

from scheduler.model.result import Result


def reasons_to_withhold(*results: Result, about: Collection[str] | None = None) -> list[str]:
    """What could make these runs wrong in a way that decides an answer. Empty if nothing could.

    What is not modelled of a pod can only hold it back, so it counts where the run placed the pod. With `about`, the
    answer is taken to rest on those pods alone; without it, on every pod, since each takes room from the others.
    """
    reasons: dict[str, None] = {}
    for result in results:
        for entry in result.unmodelled:
            placed = (key for key in entry.pods if result.placements.get(key) and (about is None or key in about))
            if entry.decisive and (not entry.pods or any(placed)):
                reasons[entry.feature] = None
    return list(reasons)
