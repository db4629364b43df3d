"""The sum behind "Insufficient": what a pod asks for, beside what the nodes have free."""

import numpy as np

from scheduler.model.columns import Mask
from scheduler.model.pods import Template
from scheduler.model.quantities import format_quantity
from scheduler.model.state import State


def shortfall(pod: Template, state: State, allowed: Mask) -> str:
    """`allowed` are the nodes that the pod could use if they were empty."""
    count = int(np.count_nonzero(allowed))
    if not count:
        return "No node passes its selectors, tolerations and volumes, however empty."
    sentences = []
    fits = allowed
    for resource, amount in pod.demand.items():
        free = state.nodes.allocatable[resource] - state.lasting[resource]
        enough = (free >= amount) & allowed
        fits = fits & enough
        if not np.count_nonzero(enough):
            free = np.maximum(free[allowed], 0)
            asked, most, total = (format_quantity(resource, int(each)) for each in (amount, free.max(), free.sum()))
            room = (
                f"The one node that it may use has {most} free."
                if count == 1
                else f"The {count:,} nodes that it may use have {total} free in all, and none has more than {most}."
            )
            sentences.append(f"It asks for {asked} {resource}. {room}")
    if not sentences and not fits.any():
        return f"Each resource that it asks for is free on one of the {count} nodes that it may use, but none has all."
    return " ".join(sentences)
