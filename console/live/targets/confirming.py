"""What a cluster shows after a write: whether the scheduler has loaded it, its restarts, and the pods that wait."""

import hashlib
import re
from collections.abc import Container
from datetime import datetime, timedelta
from typing import NamedTuple

from console.live.connection import Connection, path_of
from console.live.errors import ClusterError
from console.live.targets import installation, writing
from console.live.targets.edits import Side
from console.live.targets.plan import Plan
from console.live.targets.statuses import Load, Sign
from console.live.targets.volcano_log import read_volcano_log
from scheduler.model.cluster import Manifest
from scheduler.snapshot.kinds import KUBE, YUNIKORN

LOG_BYTES = 2**25
FILE_DELAY = timedelta(minutes=2)
"""How long the kubelet may take to bring a mounted file up to date."""
YUNIKORN_SERVICE = ("yunikorn-service", 9080)

_CHECKSUM = re.compile(r'(?:"Checksum": ?"|^checksum: "?)([0-9A-F]{64})', re.MULTILINE)


class Process(NamedTuple):
    """A scheduler's container."""

    pod: str
    container: str
    uid: str
    created: datetime
    started: datetime | None
    ready: bool
    restarts: int
    trouble: str
    """Why it is not running, such as `CrashLoopBackOff`."""

    def began_after(self, written: datetime) -> bool:
        """A container that restarts in its old pod may still find the old file there."""
        return self.created > written or bool(self.started and self.started > written + FILE_DELAY)


def first_sign(plan: Plan, side: Side) -> Sign:
    if reasons := plan.restart[side]:
        return Sign(Load.NEEDS_RESTART, " ".join(reasons))
    return Sign(Load.WRITTEN, "The API server has stored it. Nothing has been seen of the scheduler yet.")


def processes(connection: Connection, plan: Plan) -> list[Process]:
    pods = connection.items(path_of("v1", "pods", plan.config.namespace))
    return [
        _process(pod, container["name"])
        for pod, container in installation.containers(pods, plan.scheduler, plan.config)
    ]


def waiting_pods(connection: Connection, plan: Plan, counted: Container[str]) -> list[str]:
    """The pods with no node, as `namespace/name`: the scheduler's, and any others that a run has `counted`."""
    return connection.gather(
        "/api/v1/pods",
        lambda page: [
            key
            for pod in page.get("items") or ()
            if (key := f"{pod['metadata']['namespace']}/{pod['metadata']['name']}") in counted
            or pod["spec"].get("schedulerName") in plan.scheduler_names
        ],
        fieldSelector="spec.nodeName=,status.phase=Pending",
    )


def overwritten(connection: Connection, plan: Plan, side: Side) -> Sign | None:
    # YuniKorn's other ConfigMap is not written, but a config in it would override ours.
    for edit in plan.edits if plan.scheduler == YUNIKORN else plan.written:
        if not edit.holds(writing.read(connection, edit), side):
            suspect = f" It belongs to {edit.manager}." if edit.manager else ""
            what = "no longer holds what was written" if edit.writes else "holds a config that overrides this one"
            return Sign(Load.OVERWRITTEN, f"{edit.title} {what}.{suspect}")
    return None


def confirm(connection: Connection, plan: Plan, side: Side, written: datetime, running: list[Process]) -> Sign:
    """Never more than the scheduler itself has shown."""
    if not plan.config.writes:
        return Sign(Load.WRITTEN, "Volcano reads Queues in every cycle, and reports nothing when one changes.")
    if failing := [each for each in running if each.trouble == "CrashLoopBackOff"]:
        return Sign(Load.CRASHING, f"Pod {failing[0].pod} is in CrashLoopBackOff. Its log tells why.")
    restarted = bool(running) and all(each.ready and each.began_after(written) for each in running)
    if plan.scheduler == KUBE:
        if not restarted:
            return first_sign(plan, side)
        pods = ", ".join(each.pod for each in running)
        said = "kube-scheduler does not start on a config that it refuses, and reports no checksum."
        return Sign(Load.LOADED, f"Every pod of the scheduler started after the write, and is ready: {pods}. {said}")
    text = plan.config.text(side)
    try:
        if plan.scheduler == YUNIKORN:
            sign = _yunikorn(connection, plan.config.namespace, text)
        else:
            sign = _volcano(connection, plan.config.namespace, text, written, running)
    except ClusterError as error:
        sign = Sign(Load.WRITTEN, f"The scheduler could not be asked. {error}")
    if plan.restart[side] and not restarted and sign.load != Load.REFUSED:
        return Sign(Load.NEEDS_RESTART, f"{first_sign(plan, side).evidence} {sign.evidence}")
    return sign


def checksum(config: str) -> str:
    """YuniKorn's: of the text without the first `checksum: ` and up to 64 characters after it."""
    key = "checksum: "
    if key in config:
        config = config.replace((key + config.split(key)[1]).rstrip("\n")[: len(key) + 64], "")
    return hashlib.sha256(config.encode()).hexdigest().upper()


def _volcano(connection: Connection, namespace: str, config: str, written: datetime, running: list[Process]) -> Sign:
    """The least that any replica has shown, since any may be the leader."""
    signs = []
    for each in running:
        since = written.strftime("%Y-%m-%dT%H:%M:%SZ")
        log = connection.pod_log(namespace, each.pod, container=each.container, sinceTime=since, limitBytes=LOG_BYTES)
        where = f"in the first {LOG_BYTES >> 20} MiB " if len(log.encode()) >= LOG_BYTES else ""
        hint = "A load takes up to two minutes, and is logged only at verbosity 2 or more."
        silent = Sign(Load.WRITTEN, f"has logged no load {where}since the write. {hint}")
        sign = read_volcano_log(log, config) or silent
        signs.append(Sign(sign.load, f"Pod {each.pod} {sign.evidence}"))
    order = (Load.REFUSED, Load.WRITTEN, Load.RELOADED, Load.LOADED)
    unseen = Sign(Load.WRITTEN, f"No pod of Volcano's scheduler is in {namespace}, so there is no log to read.")
    return min(signs, key=lambda sign: order.index(sign.load), default=unseen)


def _yunikorn(connection: Connection, namespace: str, config: str) -> Sign:
    answer = connection.service_proxy(namespace, *YUNIKORN_SERVICE, "ws/v1/config").decode(errors="replace")
    if not (found := _CHECKSUM.search(answer)):
        return Sign(Load.WRITTEN, "YuniKorn's /ws/v1/config gave no checksum.")
    if not config:
        return Sign(
            Load.WRITTEN, f"YuniKorn reports the checksum {found[1]}. That of its built-in config is not known."
        )
    if found[1] == checksum(config):
        return Sign(Load.LOADED, f"YuniKorn reports the checksum of this very text: {found[1]}.")
    return Sign(Load.WRITTEN, f"YuniKorn reports the checksum {found[1]}, and this text's is {checksum(config)}.")


def _process(pod: Manifest, container: str) -> Process:
    metadata, statuses = pod["metadata"], pod.get("status", {}).get("containerStatuses", ())
    status: Manifest = next((status for status in statuses if status["name"] == container), {})
    state = status.get("state", {})
    started = state.get("running", {}).get("startedAt")
    return Process(
        pod=metadata["name"],
        container=container,
        uid=metadata["uid"],
        created=datetime.fromisoformat(metadata["creationTimestamp"]),
        started=datetime.fromisoformat(started) if started else None,
        ready=bool(status.get("ready")),
        restarts=status.get("restartCount", 0),
        trouble=(state.get("waiting") or state.get("terminated") or {}).get("reason", ""),
    )
