"""CronJobs, as pkg/controller/cronjob of Kubernetes 1.35 runs them. They start Jobs only in a timed run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from math import ceil, inf
from typing import Literal, get_args

import msgspec

from scheduler.allow_lists.filters import only
from scheduler.allow_lists.metadata import object_with
from scheduler.allow_lists.workloads import JOB_TEMPLATE, SCHEDULE
from scheduler.errors import InputError
from scheduler.formats.api_resources import Resource
from scheduler.formats.objects.metadata import ApiStruct, Condition, Metadata, Object, Seconds, Time, namespaced_key
from scheduler.formats.validation import errors_at, object_title, parse_as
from scheduler.framework.clock import Timer
from scheduler.framework.controller import Controller, Workload
from scheduler.framework.handle import Handle
from scheduler.framework.scheduler import Demand
from scheduler.model.cluster import Manifest, Unmodelled, object_key
from scheduler.model.durations import format_duration
from scheduler.model.events import PodAction, TimedEvent
from scheduler.model.pods import Pod
from scheduler.model.words import listed
from scheduler.workloads import job
from scheduler.workloads.base import WorkloadKind, is_active, parse_part
from scheduler.workloads.common import UnknownController
from scheduler.workloads.cron import Crontab, Schedule, latest_due, load_zone, parse_schedule
from scheduler.workloads.plans import SUSPENDED, Context, Plan, owned_by

_MAX_NAME_LENGTH = 52
# Kubernetes did not exist before this, so an earlier clock only counts seconds: no object gave it a date.
EARLIEST_DATE = datetime(2014, 1, 1, tzinfo=UTC).timestamp()

# What a result says about CronJobs. `{}` takes their names.
_NO_DATE = (
    "The snapshot has no date, so the schedule of CronJob {} is read as if the run began at 00:00 UTC on Thursday "
    "1 January 1970. Give any object a creationTimestamp to set the clock"
)
_NO_ZONE = "With no timeZone, the schedule of CronJob {} is read in UTC. The real zone is kube-controller-manager's"
_NO_UNTIL = "With no `until`, CronJob {} starts no Job after the scenario's last event"
_NOT_DUE = "CronJob {} is next due after `until`, so it starts no Job"
_NO_DURATION = (
    "Nothing shows how long the Jobs of CronJob {} run, so their pods never finish by themselves. Submit a CronJob in "
    "an event with a `duration`"
)
_BLOCKED = "CronJob {} skips Jobs while one from the snapshot runs, whose end is unknown. Give that a `finish` event"
_MISSING = "The snapshot has Jobs of CronJob {}, but not the CronJob itself, so it starts no more"


class JobTemplate(ApiStruct):
    spec: job.JobSpec
    metadata: Metadata = msgspec.field(default_factory=Metadata)


class CronJobSpec(ApiStruct):
    schedule: str
    job_template: JobTemplate
    time_zone: str | None = None
    suspend: bool = False
    concurrency_policy: Literal["", "Allow", "Forbid", "Replace"] = "Allow"
    starting_deadline_seconds: Seconds | None = None

    def parse_schedule(self) -> Schedule:
        with errors_at("spec.timeZone"):
            zone = load_zone(self.time_zone)
        with errors_at("spec.schedule"):
            return parse_schedule(self.schedule, zone)


class JobReference(ApiStruct):
    name: str = ""


class CronJobStatus(ApiStruct):
    active: tuple[JobReference, ...] = ()
    last_schedule_time: Time | None = None
    last_successful_time: Time | None = None


class CronJob(Object, kw_only=True):
    spec: CronJobSpec
    status: CronJobStatus = msgspec.field(default_factory=CronJobStatus)


class _JobStatus(ApiStruct):
    start_time: Time | None = None
    completion_time: Time | None = None
    conditions: tuple[Condition, ...] = ()


def plan(manifest: Manifest, context: Context) -> Plan:
    """A new CronJob has no pods. This refuses the schedules and names that `ValidateCronJobCreate` does."""
    cron_job = parse_as(manifest, CronJob)
    if len(cron_job.metadata.name) > _MAX_NAME_LENGTH:
        raise InputError(f"a CronJob's name has at most {_MAX_NAME_LENGTH} characters", place="metadata.name")
    if "TZ" in cron_job.spec.schedule:
        raise InputError("the API server refuses TZ and CRON_TZ here; use timeZone", place="spec.schedule")
    cron_job.spec.parse_schedule()
    return SUSPENDED if cron_job.spec.suspend else Plan()


@dataclass(eq=False)
class _Entry:
    """One CronJob during a run. Times are seconds since 1970, and Jobs are named by `namespace/name`."""

    manifest: Manifest
    cron_job: CronJob
    schedule: Schedule
    last_scheduled: float
    duration: float | None
    """How long each pod of its Jobs runs, if that is known."""
    is_measured: bool = False
    """Whether `duration` comes from the snapshot."""
    active: list[str] = field(default_factory=list)
    started: set[str] = field(default_factory=set)
    """The Jobs that it started during the run."""
    is_broken: bool = False
    last_skipped: float | None = None
    timer: Timer | None = None


_ON_WORKLOADS = (*get_args(PodAction), "scale")


class CronJobController(Controller):
    """Starts the Jobs of all CronJobs. With no `until` it stops at the scenario's last event, so that the run ends."""

    order = 910

    def __init__(self, handle: Handle, events: Sequence[TimedEvent], until: float | None) -> None:
        self._handle, self._until = handle, inf if until is None else until
        self._scripted = {namespaced_key(event.target) for event in events if event.action in _ON_WORKLOADS}
        """What the scenario's events name. The scenario decides when those Jobs end."""
        self._durations: dict[str, float] = {}
        """The CronJobs whose duration was taken from the snapshot and has been used."""
        self._by_job: dict[str, _Entry] = {}
        self._notes: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)
        """For each message, and whether it is decisive, the CronJobs that it is about."""
        self._endless: dict[str, None] = {}
        """The running Jobs that have no duration."""
        self._affected: dict[str, None] = {}
        """Their pods, and the pods that were pending meanwhile, which might have had their resources."""

    def start(self) -> None:
        owned: dict[str, list[str]] = defaultdict(list)
        for (group, namespace, name), manifest in self._handle.submissions.manifests("Job").items():
            for owner in manifest["metadata"].get("ownerReferences") or ():
                if group == "batch" and owner["kind"] == "CronJob":
                    owned[f"{namespace}/{owner['name']}"].append(name)
        for (_, namespace, name), manifest in self._handle.submissions.manifests("CronJob").items():
            self._add(manifest, owned.pop(f"{namespace}/{name}", []), None)
        for key in owned:
            self._notes[_MISSING, False][key] = None

    def submitted(self, manifests: Sequence[Manifest], pods: Sequence[Pod], duration: float | None) -> None:
        cron_jobs = self._handle.submissions.manifests("CronJob")
        for manifest in manifests:
            if manifest["kind"] == "CronJob" and (created := cron_jobs.get(object_key(manifest))):
                self._add(created, [], duration)

    def workload_ended(self, workload: Workload) -> None:
        """A time that `Forbid` skipped is made up for when the Job ends, unless its starting deadline has passed."""
        self._endless.pop(workload.key, None)
        if (entry := self._by_job.pop(workload.key, None)) and workload.key in entry.active:
            entry.active.remove(workload.key)
            if entry.started.issuperset(entry.active):
                # The run has shown when the snapshot's Jobs end, so the skipped times were no assumption.
                self._notes[_BLOCKED, True].pop(entry.cron_job.metadata.key, None)
            self._sync_at(entry, self._handle.now)

    def cycled(self) -> None:
        if self._endless:
            self._affected.update(dict.fromkeys(self._handle.state.unbound))

    def unmodelled(self) -> Iterator[Unmodelled]:
        for (message, decisive), keys in self._notes.items():
            pods = tuple(self._affected) if message in (_NO_DURATION, _BLOCKED) else ()
            if keys:
                yield Unmodelled(message.format(listed(list(keys))), pods, decisive)
        if measured := [f"{format_duration(seconds)} for {key}" for key, seconds in self._durations.items()]:
            yield Unmodelled(f"A CronJob's pods are taken to run as long as its last did: {listed(measured)}")

    def _add(self, manifest: Manifest, job_names: Sequence[str], duration: float | None) -> None:
        try:
            cron_job = parse_as(manifest, CronJob)
            schedule = cron_job.spec.parse_schedule()
        except InputError as error:
            self._handle.assume(f"{object_title(manifest)} cannot be read, so it starts no Job: {error}")
            return
        meta, spec, last = cron_job.metadata, cron_job.spec, cron_job.status.last_schedule_time
        if spec.suspend or meta.deletion_timestamp:
            return
        last_scheduled = max(last.timestamp() if last else meta.created(self._handle.now), 0)
        entry = _Entry(manifest, cron_job, schedule, last_scheduled, duration)
        if last and (succeeded := cron_job.status.last_successful_time) and succeeded > last:
            # The status outlasts the Jobs, which a TTL or a history limit of 0 deletes.
            entry.duration, entry.is_measured = (succeeded - last).total_seconds() / _waves(spec), True
        self._restore_jobs(entry, job_names)
        for key in entry.active:
            self._finish_as_last_did(entry, key)
        if isinstance(schedule, Crontab):
            if self._handle.now < EARLIEST_DATE:
                self._note(entry, _NO_DATE, decisive=schedule.reads_calendar)
            if schedule.reads_calendar and spec.time_zone is None and "TZ" not in spec.schedule:
                self._note(entry, _NO_ZONE)
        self._sync_at(entry, self._handle.now)

    def _restore_jobs(self, entry: _Entry, names: Sequence[str]) -> None:
        """Take over the snapshot's Jobs. One from `kubectl create job --from` has no time in its name, and is left."""
        meta, listed_active = entry.cron_job.metadata, [active.name for active in entry.cron_job.status.active]
        for name in sorted({*names, *listed_active}):
            prefix, _, minutes = name.rpartition("-")
            if prefix == meta.name and minutes.isdecimal() and len(minutes) < 11:
                if not entry.cron_job.status.last_schedule_time:
                    entry.last_scheduled = max(entry.last_scheduled, int(minutes) * 60)
            elif name not in listed_active:
                continue
            key = f"{meta.effective_namespace}/{name}"
            manifest = self._handle.submissions.manifests("Job").get(("batch", meta.effective_namespace, name))
            status, pods = _JobStatus(), self._pods_of(key)
            # An unreadable status counts as none. The Job's own controller reports it.
            with suppress(InputError):
                status = parse_part(manifest or {}, "status", _JobStatus)
            if _is_running(manifest, status, pods):
                entry.active.append(key)
                self._by_job[key] = entry
            elif duration := _measured_duration(status, pods, _waves(entry.cron_job.spec)):
                entry.duration, entry.is_measured = duration, True

    def _finish_as_last_did(self, entry: _Entry, key: str) -> None:
        """End the pods of a snapshot's running Job. One that has already outrun the last may hang, so it is left."""
        handle = self._handle
        for pod in self._pods_of(key):
            if entry.duration and pod.started and is_active(pod) and self._scripted.isdisjoint((key, pod.key)):
                left = pod.started + entry.duration - handle.now
                if 0 <= left <= min(handle.horizon, self._until):
                    handle.pods.after_on_kubelet(left, pod, pod.node, handle.pods.finish)
                    self._durations[entry.cron_job.metadata.key] = entry.duration

    def _sync(self, entry: _Entry) -> None:
        """Start the Job that is due, if there is one, and wait for the next time, as `syncCronJob` does."""
        self._handle.reset_step_limit()
        # Rounded, because the sum of two floats can fall just short of the scheduled time.
        now, spec, schedule = round(self._handle.now, 3), entry.cron_job.spec, entry.schedule
        deadline = inf if spec.starting_deadline_seconds is None else spec.starting_deadline_seconds
        due = latest_due(schedule, max(entry.last_scheduled, now - deadline), now)
        if due is not None and entry.active and spec.concurrency_policy == "Forbid":
            self._skip(entry, due)
        elif due is not None:
            self._start_job(entry, due)
        following = schedule.next(latest_due(schedule, entry.last_scheduled, now) or entry.last_scheduled)
        self._sync_at(entry, following if following > now else schedule.next(now))

    def _sync_at(self, entry: _Entry, time: float) -> None:
        handle = self._handle
        if entry.timer:
            entry.timer.cancel()
        if time == inf or entry.is_broken:
            return
        at = round(handle.clock.now + time - handle.now, 6)
        if at > self._until and not entry.started:
            # A timer would keep a run that has settled from saying so.
            self._note(entry, _NOT_DUE)
        elif at <= handle.horizon:
            entry.timer = handle.clock.after(time - handle.now, partial(self._sync, entry))
        else:
            # A user who adds a CronJob asks about its Jobs, so a run without any is no answer.
            self._note(entry, _NO_UNTIL, decisive=not entry.cron_job.metadata.uid and not entry.started)

    def _skip(self, entry: _Entry, due: float) -> None:
        if due != entry.last_skipped:
            entry.last_skipped = due
            cause = f"{entry.active[0]} is still running, and concurrencyPolicy is Forbid"
            self._handle.record_event("job-skipped", detail=f"{entry.cron_job.metadata.key}: {cause}")
        for key in entry.active:
            if key not in entry.started:
                self._mark_endless(entry, key, _BLOCKED)

    def _start_job(self, entry: _Entry, due: float) -> None:
        handle, meta = self._handle, entry.cron_job.metadata
        manifest = _job_manifest(entry, due, handle.options.demand)
        key, jobs = "/".join(object_key(manifest)[1:]), handle.submissions.manifests("Job")
        entry.last_scheduled = due
        # A Job's name holds its minute, so that no time is started twice.
        if object_key(manifest) in jobs or key in entry.started or self._pods_of(key):
            return
        while entry.active and entry.cron_job.spec.concurrency_policy == "Replace":
            replaced = entry.active.pop(0)
            handle.workloads.delete(replaced)
            jobs.pop(("batch", meta.effective_namespace, replaced.partition("/")[2]), None)
        if meta.uid:
            handle.background_jobs.add(key)
        try:
            with errors_at(object_title(entry.manifest)):
                handle.submissions.submit([manifest], entry.duration)
        except InputError as error:
            if not meta.uid:
                raise
            # One CronJob of a real cluster must not fail the whole run.
            handle.assume(f"A Job cannot be created, so its CronJob starts no more: {error}", decisive=True)
            entry.is_broken = True
            return
        if entry.duration is None:
            self._mark_endless(entry, key, _NO_DURATION)
        elif entry.is_measured:
            self._durations[meta.key] = entry.duration
        entry.started.add(key)
        entry.active.append(key)
        self._by_job[key] = entry

    def _mark_endless(self, entry: _Entry, key: str, message: str) -> None:
        """A pod that is left to another scheduler takes no resources here, so its duration decides nothing."""
        pods = [pod for pod in self._pods_of(key) if pod.node or self._handle.options.demand.wants(pod)]
        self._note(entry, message, decisive=bool(pods))
        if pods:
            self._endless[key] = None
            self._affected.update((pod.key, None) for pod in pods)

    def _pods_of(self, key: str) -> list[Pod]:
        return [pod for workload in self._handle.workloads.named(key) for pod in workload.live()]

    def _note(self, entry: _Entry, message: str, *, decisive: bool = False) -> None:
        self._notes[message, decisive][entry.cron_job.metadata.key] = None


def _job_manifest(entry: _Entry, due: float, demand: Demand) -> Manifest:
    """The Job for a scheduled time, as `getJobFromTemplate2` names and builds it."""
    meta, template = entry.cron_job.metadata, entry.cron_job.spec.job_template.metadata
    metadata = {"name": f"{meta.name}-{int(due // 60)}", "labels": template.labels, "annotations": template.annotations}
    spec = deepcopy(entry.manifest["spec"]["jobTemplate"]["spec"])
    if meta.uid and spec["template"]["spec"].get("schedulerName") in demand.adopted:
        # When two schedulers are compared, a cluster's own Jobs must be the same load for both.
        spec["template"]["spec"]["schedulerName"] = demand.default_name
    owned = owned_by("batch/v1", "CronJob", meta)
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata | owned, "spec": spec}


def _is_running(manifest: Manifest | None, status: _JobStatus, pods: Sequence[Pod]) -> bool:
    if any(condition.type in ("Complete", "Failed") and condition.status == "True" for condition in status.conditions):
        return False
    if manifest is None:
        return any(map(is_active, pods))
    return not pods or any(pod.phase != "Succeeded" for pod in pods)


def _waves(spec: CronJobSpec) -> int:
    """How many of a Job's pods run one after another."""
    return ceil((spec.job_template.spec.completions or 1) / (spec.job_template.spec.parallelism or 1))


def _measured_duration(status: _JobStatus, pods: Sequence[Pod], waves: int) -> float | None:
    """How long a finished Job's slowest successful pod ran or, if no pod shows that, each wave of its pods."""
    succeeded = (pod for pod in pods if pod.phase == "Succeeded")
    spans = (pod.ready_changed - pod.started for pod in succeeded if pod.ready_changed and pod.started)
    if (longest := max(spans, default=0)) > 0:
        return longest
    if status.start_time and status.completion_time:
        return max((status.completion_time - status.start_time).total_seconds() / waves, 1)
    return None


_RESOURCE = Resource("CronJob", "batch/v1", "cronjobs")
_ALLOW_LIST = object_with(
    spec=only(SCHEDULE, jobTemplate=JOB_TEMPLATE),
    status=only("lastScheduleTime lastSuccessfulTime", active=only("name")),
)
# Pods belong to its Jobs, so no pod's owner leads to this kind's `controller`. `CronJobController` starts the Jobs.
KIND = WorkloadKind(_RESOURCE, plan, UnknownController, _ALLOW_LIST, made_by_operators=True, is_periodic=True)
