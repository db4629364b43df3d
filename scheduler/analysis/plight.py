"""A pod or gang that a run left pending, with what is needed to think of changes for it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import structs

from scheduler.config.setup import Setup
from scheduler.diagnosis.gangs import Role, roles_of
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Columns, Nodes, Vector
from scheduler.model.pods import Pod
from scheduler.model.result import Result
from scheduler.simulation.preparing import prepare
from scheduler.snapshot.controllers import workload_name
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.validation import suggest
from scheduler.yunikorn.metadata import application_id


@dataclass(frozen=True, kw_only=True)
class Plight:
    cluster: Cluster
    """With the scenario's changes, and all that it submits."""
    setup: Setup
    result: Result
    subject: str
    job: str
    """Its key among the result's jobs, if it has one."""
    pods: list[Pod]
    """Those that must be placed together."""
    relatives: list[Pod]
    """Every pod of its job or workload."""

    def is_over(self, result: Result) -> bool:
        if self.subject in self.result.placements:
            if self._is_victim_of(self.result) and self.subject not in result.placements:
                # It ran at the start, so it needs no other node if it is spared.
                return not self._is_victim_of(result)
            # In a timed run, it may have been placed and have ended.
            ran = any(each.kind == "placed" and each.pod == self.subject for each in result.events)
            return bool(result.placements.get(self.subject)) or (ran and self.subject not in result.pending)
        job = result.jobs.get(self.subject)
        return job is not None and job.state in ("running", "finished")

    def _is_victim_of(self, result: Result) -> bool:
        return any(eviction.pod == self.subject for eviction in result.evictions)

    @cached_property
    def roles(self) -> list[Role]:
        return roles_of(self.pods)

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self.cluster.nodes)

    @cached_property
    def free(self) -> Columns:
        """As the run left the nodes."""

        def column(name: str) -> Vector:
            used = np.array([self.result.nodes[node].requested.get(name, 0) for node in self.nodes.names], float)
            return self.nodes.allocatable[name] - np.round(used * (1000 if name == "cpu" else 1))

        return Columns(column)


def plight_of(cluster: Cluster, setup: Setup, scenario: Scenario | None, result: Result, subject: str) -> Plight:
    job = result.jobs.get(subject)
    if subject not in result.pending and (job is None or job.state in ("running", "finished")):
        known = subject in result.placements or job is not None
        cause = "is not pending" if known else f"is no pod or job of this run{suggest(subject, result.pending)}"
        raise InputError(f"{subject:.300} {cause}", place="pod")
    cluster = _with_submissions(cluster, setup, scenario)
    everyone = [pod for pod in _pods(cluster) if not pod.finished]
    if subject in result.pending:
        pod = _pod_named(subject, everyone, result)
        key = _job_of(pod, result)
        relatives = [
            each for each in everyone if (_job_of(each, result) == key if key else each.workload == pod.workload)
        ]
        asked = [pod]
    else:
        key, asked = subject, []
        relatives = [each for each in everyone if _job_of(each, result) == key]
    job = result.jobs.get(key)
    others = [each for each in relatives if each.key in result.pending and each.key != subject]
    pods = [*asked, *others][: max(job.minimum - job.placed, 1) if job else 1]
    if not pods:
        raise InputError(f"{subject:.300} has no pods to place", place="pod")
    return Plight(cluster=cluster, setup=setup, result=result, subject=subject, job=key, pods=pods, relatives=relatives)


def _with_submissions(cluster: Cluster, setup: Setup, scenario: Scenario | None) -> Cluster:
    if scenario and (later := tuple(each for event in scenario.events for each in event.manifests)):
        # A workload that is deleted and submitted again cannot be added at once.
        with suppress(InputError):
            return prepare(cluster, setup, structs.replace(scenario, add=scenario.add + later, events=()))[0]
    return prepare(cluster, setup, scenario)[0]


def _pods(cluster: Cluster) -> Iterator[Pod]:
    yield from cluster.pods
    yield from (pod for group in cluster.groups for pod in group.unborn)


def _pod_named(key: str, pods: list[Pod], result: Result) -> Pod:
    """One that a controller made during the run is like the others of its workload."""
    workload = next((name for name, keys in result.workloads.items() if key in keys), "")
    found = [pod for pod in pods if pod.key == key] or [pod for pod in pods if workload_name(pod) == workload]
    if not found:
        raise InputError(f"{key:.300} was made by the scheduler; ask about a pod of its job", place="pod")
    return found[0]


def _job_of(pod: Pod, result: Result) -> str:
    if result.scheduler.name != "yunikorn":
        return group_key(pod) if group_key(pod) in result.jobs else ""
    keys = (f"{pod.template.namespace}/{application_id(pod, unique)}" for unique in (False, True))
    return next((key for key in keys if key in result.jobs), "")
