"""Which pods a run counts, and which it leaves to other schedulers."""

from collections.abc import Sequence

from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.framework.scheduler import Demand
from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod
from scheduler.registry import SCHEDULERS
from scheduler.setups import resolve
from scheduler.snapshot.installed_schedulers import Installed, families_by_flag, installed
from scheduler.snapshot.scheduler_choice import matching_scheduler

UNSERVED = "Its schedulerName is"


def demand_on(cluster: Cluster, setup: Setup, config: Resolved, compared: Sequence[Setup] = ()) -> Demand:
    """The run's demand. `compared` are the sides of its comparison, if any, with the baseline first.

    A pod that any side counts is counted on all, and new workloads get the baseline's `schedulerName`.
    """
    sides = [(side, config if side == setup else resolve(side, cluster)) for side in compared]
    sides.append((setup, config))
    family, own = config.id.name, config.scheduler_names
    baseline = next(resolved for _, resolved in sides if resolved.id.name == family)
    foreign = {name for _, resolved in sides if resolved.id.name != family for name in resolved.scheduler_names}
    # A bound pod, or a scheduling message, shows that the pod's scheduler is running.
    seen = {pod.template.scheduler for pod in cluster.pods if pod.node or pod.message}
    schedulers = installed(cluster)
    return Demand(
        default_name=baseline.scheduler_names[0],
        elsewhere=frozenset.intersection(*(_left_to_others(cluster, schedulers, seen, *side) for side in sides)),
        adopted=frozenset(foreign.difference(own)),
    )


def differing_sides(cluster: Cluster, *sides: Setup) -> tuple[Setup, ...]:
    """The value for `compared`: empty if the sides have the same demand anyway."""
    configs = [resolve(side, cluster) for side in sides]
    return sides if len({(config.id.name, *config.scheduler_names) for config in configs}) > 1 else ()


def abandoned_names(cluster: Cluster, baseline: Setup, setup: Setup) -> list[str]:
    """The `schedulerName`s in use that a scheduler stops serving, if its config changes from the baseline to this."""
    if setup == baseline:
        return []
    before, after = resolve(baseline, cluster), resolve(setup, cluster)
    dropped = set(before.scheduler_names).difference(after.scheduler_names)
    if not dropped or before.id.name != after.id.name:
        return []
    return sorted(dropped & cluster.scheduler_names)


def unserved_reason(pod: Pod, config: Resolved) -> str:
    """Why a pod that names another scheduler is pending."""
    return f"{UNSERVED} {pod.template.scheduler}, and this config serves only {', '.join(config.scheduler_names)}."


def _left_to_others(
    cluster: Cluster, schedulers: Sequence[Installed], seen: set[str], setup: Setup, config: Resolved
) -> frozenset[str]:
    """The `schedulerName`s that other schedulers would serve once this config replaces the installed one."""
    family, own = config.id.name, config.scheduler_names
    replaced = matching_scheduler(cluster, schedulers, family, {document.name for document in setup.documents}, own)
    # The hidden kube-scheduler of a managed cluster takes no config, so it may well run beside this one.
    given_up = _served_names(replaced) if replaced.pod or replaced.config_map else set()
    others = {name for scheduler in schedulers if scheduler != replaced for name in _served_names(scheduler)}
    stock = {entry.scheduler_name for name, entry in SCHEDULERS.items() if name != family}
    return frozenset(((seen | stock) - given_up | others).difference(own))


def _served_names(scheduler: Installed) -> set[str]:
    entry = SCHEDULERS[scheduler.name]
    return set(scheduler.profiles if entry.is_default else families_by_flag([scheduler]) or [entry.scheduler_name])
