"""Watching a cluster after a rollout. Each look is a row of its own, so that no worker is held in between."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from console.audit import services as audit
from console.clusters.connections import check_identity, connection_to
from console.live.connection import Connection
from console.live.errors import ClusterError
from console.live.targets import confirming
from console.live.targets.confirming import Process
from console.live.targets.statuses import Load, Sign
from console.rollouts import validity
from console.rollouts.models import Check, Rollout
from console.runs import outcomes, results
from console.runs.models import Run
from console.work import queueing
from console.work.claims import Claim
from console.work.models import ACTIVE, State

CHECKS = 20
LEAST_SECONDS = 5
PODS_NAMED = 20
_SEEN = (Load.LOADED, Load.RELOADED, Load.REFUSED)


def begin(rollout: Rollout) -> None:
    """One check at once, and the rest spread over the watch time. Any earlier watch of the target ends."""
    queueing.cancel(Check.objects.filter(rollout__target=rollout.target, state__in=ACTIVE))
    now, count = timezone.now(), min(CHECKS, int(settings.WATCH_SECONDS // LEAST_SECONDS))
    times = [now + timedelta(seconds=settings.WATCH_SECONDS * (step + 1) / count) for step in range(count)]
    queueing.send(Check.objects.create(rollout=rollout))
    Check.objects.bulk_create(Check(rollout=rollout, due=time) for time in times)


def is_current(rollout: Rollout) -> bool:
    return Rollout.objects.filter(target=rollout.target, state=State.DONE).first() == rollout


def predicted_by(rollout: Rollout) -> Run | None:
    """The run that says what the cluster should do now, if there is one."""
    change = rollout.change
    if not rollout.is_rollback:
        return change.forecast
    return change.live_run if change.live_run and not change.live_run.scenario_text else None


def _placements(run: Run | None) -> Mapping[str, str | None]:
    return outcomes.placements(results.outcome_of(run)) if run else {}


def sample(connection: Connection, rollout: Rollout) -> dict[str, Any] | None:
    """For `Rollout.before`. To miss it is no reason to hold up a rollback."""
    plan, placements = rollout.change.plan, _placements(predicted_by(rollout))
    pauses = connection.pauses
    connection.pauses = () if rollout.is_rollback else pauses
    try:
        restarts = {_key(each): each.restarts for each in confirming.processes(connection, plan)}
        return {"restarts": restarts, "pending": len(confirming.waiting_pods(connection, plan, placements))}
    except ClusterError:
        return None
    finally:
        connection.pauses = pauses


def check(claim: Claim[Check]) -> None:
    rollout = claim.row.rollout
    plan, cluster = validity.plan_of(rollout.change), rollout.change.cluster
    if not cluster:
        raise ClusterError(f"{rollout.change.cluster_name} has been removed from the console.")
    run = predicted_by(rollout)
    placements = _placements(run)
    with connection_to(cluster) as connection:
        connection.pauses = ()
        check_identity(cluster, connection)
        running = confirming.processes(connection, plan)
        waiting = confirming.waiting_pods(connection, plan, placements)
        sign = confirming.overwritten(connection, plan, rollout.side) or confirming.confirm(
            connection, plan, rollout.side, _written(rollout), running
        )
    if sign.load in (Load.LOADED, Load.RELOADED) and (earlier_one := _awaiting_restart(rollout, running)):
        left = f"An earlier {earlier_one.noun}, of {earlier_one.change}, still needs a restart."
        sign = Sign(Load.NEEDS_RESTART, f"{left} {sign.evidence}")
    unexpected = sorted(pod for pod in waiting if placements.get(pod))
    earlier = rollout.before["restarts"] if rollout.before else None
    with transaction.atomic():
        sign = _note(rollout, sign)
        claim.finish(
            load=sign.load,
            scheduler_pods=len(running),
            ready=sum(each.ready for each in running),
            restarts=None if earlier is None else sum(max(0, p.restarts - earlier.get(_key(p), 0)) for p in running),
            pending=len(waiting),
            unexpected=unexpected[:PODS_NAMED],
            unexpected_count=len(unexpected) if run else None,
        )


def _written(rollout: Rollout) -> datetime:
    config = rollout.journal.objects.get(rollout.change.plan.config.title)
    return (config and config.written) or rollout.created


def _awaiting_restart(rollout: Rollout, running: list[Process]) -> Rollout | None:
    """A reload does not make up for what an earlier one left undone. A rollout and its rollback cancel out."""
    standing: dict[UUID, Rollout] = {}
    done = Rollout.objects.filter(target=rollout.target, state=State.DONE, created__lte=rollout.created)
    for earlier in done.select_related("change").order_by("-created").iterator():
        if all(process.began_after(_written(earlier)) for process in running):
            break
        if not standing.pop(earlier.change_id, None):
            standing[earlier.change_id] = earlier
    return next((earlier for earlier in standing.values() if earlier.change.plan.restart[earlier.side]), None)


def _note(rollout: Rollout, sign: Sign) -> Sign:
    rollout = Rollout.objects.select_for_update(no_key=True).get(pk=rollout.pk)
    # What was seen stays seen when a log is rotated, or a pod is away for a moment.
    if rollout.load in _SEEN and sign.load in (Load.WRITTEN, Load.NEEDS_RESTART):
        return Sign(Load(rollout.load), rollout.evidence)
    queueing.same_row(rollout).update(load=sign.load, evidence=sign.evidence.replace("\0", ""))
    if sign.load != rollout.load:
        audit.record(rollout.started_by, f"{rollout.noun}.observed", rollout, status=sign.load)
    return sign


def _key(process: Process) -> str:
    return f"{process.uid}/{process.container}"
