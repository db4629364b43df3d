"""Listing all that a snapshot holds, redacted as it arrives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from console.live.connection import METRICS, Connection
from console.live.errors import ClusterError, ForbiddenError, NotFoundError, UnreachableError
from console.live.prometheus import Prometheus
from console.packing import pack, unpack
from scheduler.model.cluster import Manifest
from scheduler.snapshot.kinds import RESOURCES, SERVER_VERSION, Resource, note
from scheduler.snapshot.reading import read_objects

# Of any other kind that is missing, the engine says what it assumes.
ESSENTIAL = frozenset({"Node", "Pod", "Queue", "PodGroup"})


@dataclass
class Capture:
    version: str
    """The API server's."""
    began: datetime = field(default_factory=lambda: datetime.now(UTC))
    notes: list[str] = field(default_factory=list)
    """What was left out, and why."""
    pages: dict[Resource, list[bytes]] = field(default_factory=dict)
    """Packed, since a large cluster's decoded objects would take gigabytes."""

    def manifests(self, resources: Iterable[Resource] = RESOURCES) -> Iterator[Manifest]:
        if self.version:
            yield note(SERVER_VERSION, self.version)
        for resource in resources:
            for page in self.pages.get(resource, ()):
                yield from unpack(page, list[Manifest])


def capture(
    connection: Connection, prometheus: Prometheus | None = None, progress: Callable[[int, int], None] | None = None
) -> Capture:
    """Each kind is of one moment. Pods come first, so that the nodes, groups and claims that they name are there."""
    number = 0

    def report() -> None:
        if progress:
            progress(number, len(RESOURCES))

    def keep(page: Manifest) -> list[bytes]:
        report()
        return [_packed(page)]

    connection.retries.on_wait = report
    if prometheus:
        prometheus.retries = connection.retries
    taken = Capture(connection.version())
    refusals: list[str] = []
    for number, resource in enumerate(sorted(RESOURCES, key=lambda each: each.kind != "Pod")):  # noqa: B007
        if resource.kind == "NodeMetrics" and prometheus and _take_load(taken, prometheus, resource):
            continue
        try:
            if not resource.optional or _is_served(connection, resource):
                taken.pages[resource] = connection.gather(resource.path, keep)
        except ForbiddenError as error:
            (refusals if resource.kind in ESSENTIAL else taken.notes).append(str(error))
        except UnreachableError as error:
            if resource.group != METRICS or error.status is None:
                raise
            taken.notes.append(f"The metrics API is down, so there are no {resource.kind}. {error}")
    if refusals:
        raise ClusterError(" ".join([*refusals, *taken.notes]))
    return taken


def _packed(page: Manifest) -> bytes:
    return pack(list(read_objects(page)))


def _is_served(connection: Connection, resource: Resource) -> bool:
    """Discovery is asked, because a list that no role allows is forbidden even if there is no such resource."""
    try:
        served = connection.get(f"/apis/{resource.api_version}").get("resources") or ()
    except NotFoundError:
        return False
    return any(each.get("name") == resource.plural for each in served)


def _take_load(taken: Capture, prometheus: Prometheus, resource: Resource) -> bool:
    listed = taken.manifests(each for each in RESOURCES if each.kind == "Node")
    try:
        items, notes = prometheus.node_metrics([each for each in listed if each["kind"] == "Node"], taken.began)
    except ClusterError as error:
        taken.notes.append(f"{error} Node load is from the metrics API, if the cluster has it.")
        return False
    taken.pages[resource] = [_packed({"apiVersion": resource.api_version, "kind": "NodeMetricsList", "items": items})]
    taken.notes += notes
    return True
