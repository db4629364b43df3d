"""Kubernetes Jobs."""

from scheduler.model.cluster import Manifest
from scheduler.model.pods import Owner
from scheduler.model.selectors import Labels
from scheduler.snapshot.builders.metadata import Count, Object, Written
from scheduler.snapshot.builders.templates import PodTemplate
from scheduler.snapshot.validation import typed
from scheduler.snapshot.workloads.plans import INDEX, SUSPENDED, Context, Plan, Role, owner_of


class JobSpec(Written):
    template: PodTemplate
    parallelism: Count = 1
    completions: Count | None = None
    completion_mode: str = "NonIndexed"
    suspend: bool = False


class Job(Object, kw_only=True):
    spec: JobSpec


def plan(manifest: Manifest, context: Context) -> Plan:
    written = typed(manifest, Job)
    meta, spec = written.metadata, written.spec
    if spec.suspend:
        return SUSPENDED
    owner = owner_of(manifest, meta)
    role = Role(
        name=f"{meta.name}-{INDEX}",
        count=spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions),
        template=spec.template,
        owner=owner,
        labels=job_labels(owner),
        numbered={"batch.kubernetes.io/job-completion-index": INDEX} if spec.completion_mode == "Indexed" else {},
    )
    return Plan(roles=[role])


def job_labels(job: Owner) -> Labels:
    labels = {"job-name": job.name, "controller-uid": job.uid}
    return labels | {f"batch.kubernetes.io/{key}": value for key, value in labels.items()}
