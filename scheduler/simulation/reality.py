"""Holding the engine against the snapshot's own cluster, which has already decided."""

import math
import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.quantities import format_quantity, to_amounts
from scheduler.model.result import Result, SchedulerId
from scheduler.setups import live_setups
from scheduler.simulation.demand import UNSERVED
from scheduler.simulation.running import simulate

_USUAL_NAMES = {"default-scheduler": "kube-scheduler", "volcano": "volcano", "yunikorn": "yunikorn"}
_NODE_COUNTS = re.compile(r"nodes are (?:un)?available: (.*?)\.(?: |$)")


class Disagreement(Struct):
    kind: Literal["placed", "reason", "admission", "queue"]
    subject: str
    cluster_says: str
    we_say: str


class RealityCheck(Struct, kw_only=True):
    scheduler: SchedulerId
    pods_checked: int = 0
    queues_checked: int = 0
    notes: list[str] = []
    disagreements: list[Disagreement] = []


def reality_check(cluster: Cluster) -> list[RealityCheck]:
    """For each scheduler: under its config, do we leave pending what it did, and do our queues add up as its do?"""
    live = live_setups(cluster)
    used = {_USUAL_NAMES.get(pod.template.scheduler) for pod in cluster.pods} - {each.scheduler for each in live}
    assumed = [Setup(scheduler=name) for name in _USUAL_NAMES.values() if name in used]
    note = "The snapshot does not hold this scheduler's config, so its defaults stand in."
    return [_check(cluster, setup, [] if setup.documents else [note]) for setup in (*live, *assumed)]


def _check(cluster: Cluster, setup: Setup, notes: list[str]) -> RealityCheck:
    try:
        result = simulate(cluster, setup).result
    except InputError as error:
        who = SchedulerId(setup.scheduler, setup.flavour, setup.version)
        return RealityCheck(scheduler=who, notes=[f"Its config cannot be run: {error}"])
    unserved = {key for key, reason in result.pending.items() if reason.startswith(UNSERVED)}
    pending = [pod for pod in cluster.pods if not pod.node and pod.key in result.placements and pod.key not in unserved]
    # A pod that the cluster has said nothing of may be a moment old, and says nothing of us.
    judged = [pod for pod in pending if pod.message]
    if len(pending) > len(judged):
        notes = [
            *notes,
            f"The cluster has given no reason for {len(pending) - len(judged)} pending pod(s); not checked.",
        ]
    disagreements = []
    for pod in judged:
        if node := result.placements[pod.key]:
            disagreements.append(Disagreement("placed", pod.key, pod.message, f"It lands on {node}."))
        elif result.scheduler.name != "yunikorn" and not _same_reasons(pod.message, result.pending[pod.key]):
            disagreements.append(Disagreement("reason", pod.key, pod.message, result.pending[pod.key]))
    queues = []
    if result.scheduler.name == "volcano":
        queues = [each for each in cluster.queues if each.allocated is not None and each.name in result.queues]
        disagreements += _admissions(cluster, result)
    for queue in queues:
        ours, theirs = result.queues[queue.name].before, to_amounts(queue.allocated or {})
        # Volcano's status counts shared cards by their memory and cores, which no request states.
        names = [name for name in {**ours, **theirs} if not name.startswith(("volcano.sh/", "attachable-volumes-"))]
        if differing := [name for name in names if not math.isclose(ours.get(name, 0), theirs.get(name, 0))]:
            disagreements.append(
                Disagreement("queue", queue.name, _listed(theirs, differing), _listed(ours, differing))
            )
    return RealityCheck(
        scheduler=result.scheduler,
        pods_checked=len(judged),
        queues_checked=len(queues),
        notes=notes,
        disagreements=disagreements,
    )


def _admissions(cluster: Cluster, result: Result) -> Iterator[Disagreement]:
    for group in cluster.groups:
        if group.phase == "Pending" and group.message and result.jobs[group.key].state != "waiting":
            yield Disagreement("admission", group.key, f"Not admitted: {group.message}", "It is admitted.")


def _same_reasons(theirs: str, ours: str) -> bool:
    """Which pod of a gang failed first, and which node it might have had, fall by chance. The nodes' reasons do not."""
    found = [_NODE_COUNTS.search(each) for each in (theirs, ours)]
    if found[0] and found[1]:
        return found[0][1] == found[1][1]
    in_gang = ("Pod ", "Task ")
    return theirs.startswith(in_gang) or ours.startswith(in_gang) or theirs.split(";")[0] == ours.split(";")[0]


def _listed(amounts: dict[str, float], names: list[str]) -> str:
    whole = {name: round(amounts.get(name, 0) * (1000 if name == "cpu" else 1)) for name in names}
    return ", ".join(f"{format_quantity(name, amount)} {name}" for name, amount in whole.items())
