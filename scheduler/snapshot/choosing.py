"""Which of a snapshot's schedulers is meant, where the user has not said."""

from collections.abc import Collection, Sequence

from scheduler.model.cluster import Cluster
from scheduler.snapshot.installed import Installed, volcano_names, with_version
from scheduler.snapshot.kinds import KUBE, VOLCANO
from scheduler.snapshot.scheduler_configs import DEFAULT_SCHEDULER
from scheduler.snapshot.workloads.plans import Context


def main_scheduler(cluster: Cluster, schedulers: Sequence[Installed]) -> str:
    """Every cluster has kube-scheduler, so another is there because it is wanted.

    One that shows no pod of its own may be gone, or its ConfigMap a stray. Then the pods that wait decide.
    """
    batch = [scheduler for scheduler in schedulers if scheduler.name != KUBE]
    if sure := [scheduler for scheduler in batch if scheduler.pod or scheduler.flavour == "cce"]:
        batch = sure
    family = Context(families=volcano_names(batch)).family
    named = {(pod.template.scheduler, bool(pod.node)) for pod in cluster.pods if not pod.finished}
    used = {family(name) for name, _ in named} | ({VOLCANO} if cluster.groups or cluster.queues else set())
    awaited = {family(name) for name, bound in named if not bound}
    awaited |= {VOLCANO for group in cluster.groups if group.unborn}
    best = max(batch, key=lambda scheduler: (scheduler.name in awaited, scheduler.name in used), default=None)
    if best is None:
        return KUBE
    is_stray = KUBE in used and best.name not in used and not _is_at_home(best)
    is_in_use = bool(best.config_map) and best.name in used
    is_wanted = sure or best.name in awaited or is_in_use or (KUBE not in awaited and not is_stray)
    return best.name if is_wanted else KUBE


def counterpart(
    cluster: Cluster, schedulers: Sequence[Installed], name: str, files: Collection[str], profiles: Collection[str]
) -> Installed:
    """The scheduler that fills in what a setup leaves out. `files` and `profiles` are the setup's, if it has any."""
    alike = [scheduler for scheduler in schedulers if scheduler.name == name]
    if name == KUBE:
        wanted = set(profiles) or _wanted_profiles(cluster, alike)
        serving = [scheduler for scheduler in alike if wanted.intersection(scheduler.profiles)]
        alike = serving or [scheduler for scheduler in alike if not scheduler.is_second]
    return max(
        alike,
        key=lambda scheduler: (bool(scheduler.pod), scheduler.key.removesuffix(".gz") in files),
        default=with_version(Installed(name=name), cluster),
    )


def _is_at_home(scheduler: Installed) -> bool:
    """Whether its ConfigMap is in a namespace where such a scheduler is usually installed."""
    namespace = scheduler.config_map.partition("/")[0]
    return namespace == "kube-system" or scheduler.name in namespace


def _wanted_profiles(cluster: Cluster, schedulers: Sequence[Installed]) -> set[str]:
    """A second kube-scheduler is meant only if it has pods and the cluster's own has none."""
    if not any(scheduler.is_second for scheduler in schedulers):
        return {DEFAULT_SCHEDULER}
    own = {scheduler.pod for scheduler in schedulers}
    named = {pod.template.scheduler for pod in cluster.pods if not pod.finished and pod.key not in own}
    return {DEFAULT_SCHEDULER} if DEFAULT_SCHEDULER in named else named
