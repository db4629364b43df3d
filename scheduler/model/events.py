"""A scenario's timed events."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta, Struct

from scheduler.model.cluster import Manifest
from scheduler.model.nodes import Usage

NodeAction = Literal["fail", "recover", "cordon", "uncordon", "drain", "out_of_service"]
PodAction = Literal["delete", "finish", "crash"]
Action = Literal["submit", NodeAction, "fault", "restart", "usage", PodAction, "scale"]

Level = Literal["unhealthy", "subhealthy"]
DeviceNumbers = Annotated[tuple[Annotated[int, Meta(ge=0, le=9999)], ...], Meta(min_length=1)]


class Fault(Struct, frozen=True, kw_only=True, omit_defaults=True):
    devices: DeviceNumbers = (0,)
    resource: str = ""
    """Needed only on a node with several kinds of accelerator."""
    level: Level = "unhealthy"
    """A subhealthy device goes on working. Only Ascend's rescheduling reacts to it."""


class TimedEvent(Struct, frozen=True, kw_only=True):
    at: float
    """Seconds from the start."""
    action: Action
    target: str = ""
    """A node, nodes as `label=value,label=value`, a pod or workload as `namespace/name`, or `scheduler`."""
    manifests: tuple[Manifest, ...] = ()
    duration: float | None = None
    """For how long each submitted pod runs, if not for ever."""
    usage: Mapping[str, Usage] = {}
    replicas: int = 0
    fault: Fault | None = None
