"""Checking a cluster after a write: whether the scheduler has loaded it, its restarts, and the pending pods."""

from collections.abc import Container
from datetime import datetime

from console.live.connection import Connection, path_of
from console.live.errors import ClusterError
from console.live.targets import TARGETS, installation
from console.live.targets.edits import Side
from console.live.targets.load_status import LoadStatus, Observation, SchedulerContainer, Write
from console.live.targets.plan import Plan
from scheduler.model.cluster import Manifest


def initial_observation(plan: Plan, side: Side) -> Observation:
    if reasons := plan.restart[side]:
        return Observation(LoadStatus.NEEDS_RESTART, " ".join(reasons))
    return Observation(LoadStatus.WRITTEN, "The API server has stored it. Nothing has been seen of the scheduler yet.")


def scheduler_containers(connection: Connection, plan: Plan) -> list[SchedulerContainer]:
    pods = connection.items(path_of("v1", "pods", plan.config.namespace))
    return [_container(pod, container["name"]) for pod, container in installation.containers(pods, plan)]


def pending_pods(connection: Connection, plan: Plan, counted: Container[str]) -> list[str]:
    """The pods with no node, as `namespace/name`: the scheduler's, and any others that a run has `counted`."""
    return connection.list_pages(
        "/api/v1/pods",
        lambda page: [
            key
            for pod in page.get("items") or ()
            if (key := f"{pod['metadata']['namespace']}/{pod['metadata']['name']}") in counted
            or pod["spec"].get("schedulerName") in plan.scheduler_names
        ],
        fieldSelector="spec.nodeName=,status.phase=Pending",
    )


def observe(connection: Connection, write: Write) -> Observation:
    plan, side, written, containers = write
    target = TARGETS[plan.scheduler]
    for edit in target.watched_edits(plan):
        if not edit.holds(connection.find(edit.path), side):
            owner = f" It belongs to {edit.manager}." if edit.manager else ""
            what = "no longer holds what was written" if edit.writes else "holds a config that overrides this one"
            return Observation(LoadStatus.OVERWRITTEN, f"{edit.title} {what}.{owner}")
    if plan.config.writes and (crashing := [container.pod for container in containers if container.is_crashing]):
        return Observation(LoadStatus.CRASHING, f"Pod {crashing[0]} is in CrashLoopBackOff. Its log tells why.")
    initial = initial_observation(plan, side)
    restarted = containers and all(container.ready and container.started_after(written) for container in containers)
    if not target.reloads and not restarted:
        return initial
    try:
        observed = target.confirm(connection, write)
    except ClusterError as error:
        observed = Observation(LoadStatus.WRITTEN, f"The scheduler could not be asked. {error}")
    if plan.restart[side] and not restarted and observed.load != LoadStatus.REFUSED:
        return Observation(LoadStatus.NEEDS_RESTART, f"{initial.evidence} {observed.evidence}")
    return observed


def _container(pod: Manifest, name: str) -> SchedulerContainer:
    metadata, statuses = pod["metadata"], pod.get("status", {}).get("containerStatuses", ())
    status: Manifest = next((status for status in statuses if status["name"] == name), {})
    state = status.get("state", {})
    started = state.get("running", {}).get("startedAt")
    return SchedulerContainer(
        pod=metadata["name"],
        name=name,
        key=f"{metadata['uid']}/{name}",
        created=datetime.fromisoformat(metadata["creationTimestamp"]),
        started=datetime.fromisoformat(started) if started else None,
        ready=bool(status.get("ready")),
        restarts=status.get("restartCount", 0),
        is_crashing=(state.get("waiting") or state.get("terminated") or {}).get("reason") == "CrashLoopBackOff",
    )
