"""A run's pods as they first appeared."""

from scheduler.model.pods import Pod
from scheduler.model.state import State


def arrivals(state: State) -> list[Pod]:
    """Every pod that was unfinished when it appeared, deleted ones too. Those with no `node` had to be scheduled."""
    pods = {pod.key: pod for pod in state.cluster.pods} | state.created
    return [pod for pod in pods.values() if not pod.finished]
