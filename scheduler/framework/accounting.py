"""A pod's requests as an older scheduler adds them up."""

from msgspec.structs import replace

from scheduler.model.interning import with_changes
from scheduler.model.pods import Template


def as_counted(pod: Template, *, pod_level: bool, resizing: bool, sidecars: bool = True) -> Template:
    """Drop the fields that the scheduler's version does not read. A template without them is returned as it is."""
    changes: dict[str, object] = {}
    if pod.pod_requests and not pod_level:
        changes["pod_requests"] = {}
    for name in () if resizing and sidecars else ("containers", "init_containers"):
        containers = written = getattr(pod, name)
        if not resizing and any(container.resized is not None for container in containers):
            containers = tuple(replace(container, resized=None) for container in containers)
        if not sidecars and any(container.sidecar for container in containers):
            containers = tuple(replace(container, sidecar=False) for container in containers)
        if containers is not written:
            changes[name] = containers
    return with_changes(pod, changes) if changes else pod
