"""What a cluster shows after a write: whether the scheduler has loaded it, its restarts, and the pods that wait."""

import hashlib
import re
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from console.live.connection import Connection, path_of
from console.live.errors import ClusterError
from console.live.targets import restarts, writing
from console.live.targets.edits import Side
from console.live.targets.plan import Plan
from scheduler.model.cluster import Manifest
from scheduler.snapshot.kinds import KUBE, YUNIKORN
from scheduler.snapshot.programs import scheduler_in

LOG_BYTES = 2**25
FILE_DELAY = timedelta(minutes=2)
"""How long the kubelet may take to bring a mounted file up to date."""
YUNIKORN_SERVICE = ("yunikorn-service", 9080)

_VOLCANO_LOG = re.compile(
    r"(?P<refused> is invalid: .*|Failed to read (?:the )?[Ss]cheduler config.*)"
    r"|(?:Successfully loaded [Ss]cheduler conf, |Finished loading scheduler config\. Final state: )"
    r"actions[:=] ?\[(?P<actions>[^\]]*)\], plugins[:=] ?\[(?P<plugins>[^\]]*)\]"
)
_CHECKSUM = re.compile(r'(?:"Checksum": ?"|^checksum: "?)([0-9A-F]{64})', re.MULTILINE)


class Load(StrEnum):
    WRITTEN = "written"
    NEEDS_RESTART = "needs a restart"
    RELOADED = "reloaded, weights unconfirmed"
    LOADED = "loaded"
    REFUSED = "refused by the scheduler"
    CRASHING = "scheduler is crashing"
    OVERWRITTEN = "overwritten"


class Sign(NamedTuple):
    load: Load
    evidence: str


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
    found = []
    for pod in connection.items(path_of("v1", "pods", plan.config.namespace)):
        metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
        mounts = any(each.get("configMap", {}).get("name") == plan.config.name for each in spec.get("volumes", ()))
        if status.get("phase") in ("Succeeded", "Failed") or (plan.scheduler == KUBE and not mounts):
            continue
        states = {each["name"]: each for each in status.get("containerStatuses", ())}
        for container in spec["containers"]:
            if (scheduler_in(container["image"]) or ("",))[0] == plan.scheduler:
                found.append(_process(metadata, container["name"], states.get(container["name"], {})))
    return found


def waiting_pods(connection: Connection, plan: Plan) -> list[str]:
    """The scheduler's pods that have no node, as `namespace/name`."""
    return connection.gather(
        "/api/v1/pods",
        lambda page: [
            f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
            for pod in page.get("items") or ()
            if pod["spec"].get("schedulerName") in plan.scheduler_names
        ],
        fieldSelector="spec.nodeName=,status.phase=Pending",
    )


def overwritten(connection: Connection, plan: Plan, side: Side) -> Sign | None:
    for edit in plan.written:
        if not edit.holds(writing.read(connection, edit), side):
            suspect = f" It belongs to {edit.manager}." if edit.manager else ""
            return Sign(Load.OVERWRITTEN, f"{edit.title} no longer holds what was written.{suspect}")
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


def read_volcano_log(log: str, config: str) -> Sign | None:
    """What its last reload came to. Volcano logs its line of success after a failure too."""
    sign, refusal = None, ""
    for line in _VOLCANO_LOG.finditer(log):
        if line["refused"]:
            refusal = line["refused"].strip()
            sign = Sign(Load.REFUSED, f"logged “{refusal:.300}”, so it does not run this config.")
        elif refusal:
            refusal = ""
        else:
            sign = _compare_names(line["actions"].split(), line["plugins"].split(), config)
    return sign


def _compare_names(actions: list[str], plugins: list[str], config: str) -> Sign:
    values = restarts.plain(config)
    listed = [name.strip() for name in str(values.get("actions", "")).split(",")]
    names = f"the actions [{' '.join(actions)}] and plugins [{' '.join(plugins)}]"
    if (actions, plugins) != (listed, [str(each.get("name")) for each in restarts.volcano_plugins(values)]):
        return Sign(Load.WRITTEN, f"logged a load with {names}, which are not this config's.")
    return Sign(
        Load.RELOADED, f"logged a load after the write, with no error, listing {names}. It never reports weights."
    )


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
    order = (Load.REFUSED, Load.WRITTEN, Load.RELOADED)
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


def _process(metadata: Manifest, container: str, status: Manifest) -> Process:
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
