"""A RayCluster, and the RayJob that may take it down."""

from scheduler.snapshot.builders.metadata import Count, Object, Seconds, Time, Written
from scheduler.snapshot.validation import title, typed, within
from scheduler.timeline.workloads.replicated import Replicated


class _Spec(Written):
    active_deadline_seconds: Seconds | None = None
    shutdown_after_job_finishes: bool = False
    ttl_seconds_after_finished: Count = 0


class _Status(Written):
    start_time: Time | None = None
    end_time: Time | None = None


class _RayJob(Written):
    spec: _Spec | None = None
    status: _Status | None = None


class Ray(Replicated):
    def start(self) -> None:
        """The cluster outlasts its job by the job's TTL, or for ever."""
        job = self._job()
        spec, status = job.spec or _Spec(), job.status or _Status()
        if not spec.shutdown_after_job_finishes:
            return
        if status.end_time:
            self.at(status.end_time.timestamp() + spec.ttl_seconds_after_finished, lambda: self.end("finished"))
        elif spec.active_deadline_seconds is not None:
            seconds = spec.active_deadline_seconds + spec.ttl_seconds_after_finished
            self.fail_after(seconds, status.start_time, "The RayJob has passed its activeDeadlineSeconds")

    def _job(self) -> _RayJob:
        manifest = self.manifest
        if manifest and self.owner.kind == "RayCluster":
            meta = typed(manifest, Object).metadata
            name = meta.owner.name if meta.owner and meta.owner.kind == "RayJob" else ""
            manifest = self.timeline.submissions.manifest("RayJob", "ray.io", meta.space, name)
        if manifest is None:
            return _RayJob()
        with within(title(manifest)):
            return typed(manifest, _RayJob)
