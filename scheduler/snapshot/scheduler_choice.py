"""Choosing among a snapshot's schedulers when the user has not named one."""

from collections.abc import Collection, Sequence

from scheduler.model.cluster import Cluster
from scheduler.model.scheduler_names import DEFAULT_SCHEDULER
from scheduler.registry import default_family, pod_group_family
from scheduler.snapshot.installed_schedulers import Installed, families_by_flag, with_version
from scheduler.workloads.plans import Context


def main_scheduler(cluster: Cluster, schedulers: Sequence[Installed]) -> str:
    """The scheduler to simulate. Every cluster has kube-scheduler, so any other that is installed is preferred.

    One with no pod in the snapshot may have been uninstalled, and left its ConfigMap. Then the pending pods decide.
    """
    default, for_groups = default_family(), pod_group_family()
    batch = [scheduler for scheduler in schedulers if not scheduler.is_default]
    if certain := [scheduler for scheduler in batch if scheduler.pod or scheduler.flavour == "cce"]:
        batch = certain
    family = Context(families=families_by_flag(batch)).family
    named = {(pod.template.scheduler, bool(pod.node)) for pod in cluster.pods if not pod.finished}
    used = {family(name) for name, _ in named} | ({for_groups} if cluster.groups or cluster.queues else set())
    awaited = {family(name) for name, bound in named if not bound}
    awaited |= {for_groups for group in cluster.groups if group.uncreated_pods}
    best = max(batch, key=lambda scheduler: (scheduler.name in awaited, scheduler.name in used), default=None)
    if best is None:
        return default
    namespace = best.config_map.partition("/")[0]
    is_stray = default in used and best.name not in used and namespace != "kube-system" and best.name not in namespace
    is_in_use = bool(best.config_map) and best.name in used
    is_wanted = certain or best.name in awaited or is_in_use or (default not in awaited and not is_stray)
    return best.name if is_wanted else default


def matching_scheduler(
    cluster: Cluster, schedulers: Sequence[Installed], name: str, files: Collection[str], profiles: Collection[str]
) -> Installed:
    """The scheduler that fills in what a setup leaves out. `files` and `profiles` are the setup's, if it has any."""
    alike = [scheduler for scheduler in schedulers if scheduler.name == name]
    if name == default_family():
        wanted = set(profiles) or _wanted_profiles(cluster, alike)
        serving = [scheduler for scheduler in alike if wanted.intersection(scheduler.profiles)]
        alike = serving or [scheduler for scheduler in alike if not scheduler.is_secondary]
    return max(
        alike,
        key=lambda scheduler: (bool(scheduler.pod), scheduler.key.removesuffix(".gz") in files),
        default=with_version(Installed(name=name), cluster),
    )


def _wanted_profiles(cluster: Cluster, schedulers: Sequence[Installed]) -> set[str]:
    """A secondary kube-scheduler is chosen only if it has pods and the cluster's own has none."""
    if not any(scheduler.is_secondary for scheduler in schedulers):
        return {DEFAULT_SCHEDULER}
    own = {scheduler.pod for scheduler in schedulers}
    named = {pod.template.scheduler for pod in cluster.pods if not pod.finished and pod.key not in own}
    return {DEFAULT_SCHEDULER} if DEFAULT_SCHEDULER in named else named
