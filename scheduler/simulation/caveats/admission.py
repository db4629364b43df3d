"""Telling the pods that have yet to pass admission from those that the cluster already has."""

from scheduler.model.pods import Pod
from scheduler.model.state import State
from scheduler.snapshot.builders.metadata import made_uid


def is_new(pod: Pod, state: State) -> bool:
    return pod.key in state.created or pod.uid == made_uid("Pod", pod.key)
