"""Watches a cluster after a rollout. Each check is a job of its own, so that no worker is held in between."""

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
from console.live.targets import observation
from console.live.targets.load_status import LoadStatus, Observation, SchedulerContainer, Write
from console.rollouts import validity
from console.rollouts.models import Check, Rollout
from console.runs import outcomes, results
from console.runs.models import Run
from console.work import dispatch
from console.work.claims import Claim
from console.work.models import ACTIVE, State

MAX_CHECKS = 20
MIN_INTERVAL_SECONDS = 5
PODS_NAMED = 20
_LOADED = (LoadStatus.LOADED, LoadStatus.RELOADED)
_CONFIRMED = (*_LOADED, LoadStatus.REFUSED)


def start_watch(rollout: Rollout) -> None:
    """Queue one check now and spread the rest over the watch time. This ends any earlier watch of the same target."""
    dispatch.cancel(Check.objects.filter(rollout__target=rollout.target, state__in=ACTIVE))
    now, count = timezone.now(), min(MAX_CHECKS, int(settings.WATCH_SECONDS // MIN_INTERVAL_SECONDS))
    times = [now + timedelta(seconds=settings.WATCH_SECONDS * (step + 1) / count) for step in range(count)]
    dispatch.enqueue(Check.objects.create(rollout=rollout))
    Check.objects.bulk_create(Check(rollout=rollout, due=time) for time in times)


def is_current(rollout: Rollout) -> bool:
    return Rollout.objects.filter(target=rollout.target, state=State.DONE).first() == rollout


def predicted_by(rollout: Rollout) -> Run | None:
    """The run that predicts what the cluster should do now, if there is one."""
    change = rollout.change
    if not rollout.is_rollback:
        return change.forecast
    return change.live_run if change.live_run and not change.live_run.scenario_text else None


def _placements(run: Run | None) -> Mapping[str, str | None]:
    return outcomes.placements(results.outcome_of(run)) if run else {}


def sample_before_write(connection: Connection, rollout: Rollout) -> dict[str, Any] | None:
    """The value of `Rollout.before`. A rollback does not wait to retry it."""
    plan, placements = rollout.change.plan, _placements(predicted_by(rollout))
    pauses = connection.pauses
    connection.pauses = () if rollout.is_rollback else pauses
    try:
        containers = observation.scheduler_containers(connection, plan)
        restarts = {container.key: container.restarts for container in containers}
        return {"restarts": restarts, "pending": len(observation.pending_pods(connection, plan, placements))}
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
    with connection_to(cluster, retry=False) as connection:
        check_identity(cluster, connection)
        containers = observation.scheduler_containers(connection, plan)
        pending = observation.pending_pods(connection, plan, placements)
        observed = observation.observe(connection, Write(plan, rollout.side, _write_time(rollout), containers))
    if observed.load in _LOADED and (unloaded := _awaiting_restart(rollout, containers)):
        left = f"An earlier {unloaded.noun}, of {unloaded.change}, still needs a restart."
        observed = Observation(LoadStatus.NEEDS_RESTART, f"{left} {observed.evidence}")
    unexpected = sorted(pod for pod in pending if placements.get(pod))
    earlier = rollout.before["restarts"] if rollout.before else {}
    restarts = sum(max(0, container.restarts - earlier.get(container.key, 0)) for container in containers)
    with transaction.atomic():
        observed = _record_observation(rollout, observed)
        claim.finish(
            load=observed.load,
            scheduler_pods=len(containers),
            ready=sum(container.ready for container in containers),
            restarts=restarts if rollout.before else None,
            pending=len(pending),
            unexpected=unexpected[:PODS_NAMED],
            unexpected_count=len(unexpected) if run else None,
        )


def _write_time(rollout: Rollout) -> datetime:
    config = rollout.journal.objects.get(rollout.change.plan.config.title)
    return (config and config.written) or rollout.created


def _awaiting_restart(rollout: Rollout, containers: list[SchedulerContainer]) -> Rollout | None:
    """An earlier rollout that still needs a restart, despite later reloads. A rollout and its rollback cancel out."""
    in_force: dict[UUID, Rollout] = {}
    done = Rollout.objects.filter(target=rollout.target, state=State.DONE, created__lte=rollout.created)
    for earlier in done.select_related("change").order_by("-created").iterator():
        if all(container.started_after(_write_time(earlier)) for container in containers):
            break
        if not in_force.pop(earlier.change_id, None):
            in_force[earlier.change_id] = earlier
    return next((earlier for earlier in in_force.values() if earlier.change.plan.restart[earlier.side]), None)


def _record_observation(rollout: Rollout, observed: Observation) -> Observation:
    rollout = Rollout.objects.select_for_update(no_key=True).get(pk=rollout.pk)
    # A confirmed status is kept when a log is rotated, or a pod is briefly away.
    if rollout.load in _CONFIRMED and observed.load in (LoadStatus.WRITTEN, LoadStatus.NEEDS_RESTART):
        return Observation(LoadStatus(rollout.load), rollout.evidence)
    dispatch.same_row(rollout).update(load=observed.load, evidence=observed.evidence.replace("\0", ""))
    if observed.load != rollout.load:
        audit.record(rollout.started_by, f"{rollout.noun}.observed", rollout, status=observed.load)
    return observed
