"""A pod's requests as an older scheduler adds them up."""

import dataclasses

from msgspec.structs import replace

from scheduler.model.pods import Template


def as_counted(pod: Template, *, pod_level: bool, resizing: bool, sidecars: bool = True) -> Template:
    """Drop what the version does not read. A template that has none of it is returned as it is."""
    changes: dict[str, object] = {}
    if pod.pod_requests and not pod_level:
        changes["pod_requests"] = {}
    for field in ("containers", "init_containers"):
        written = getattr(pod, field)
        if any((each.resized is not None and not resizing) or (each.sidecar and not sidecars) for each in written):
            changes[field] = tuple(
                replace(each, resized=each.resized if resizing else None, sidecar=each.sidecar and sidecars)
                for each in written
            )
    return dataclasses.replace(pod, **changes) if changes else pod  # type: ignore[arg-type]
