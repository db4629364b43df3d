"""Telling the pods that a run must answer for from those of another scheduler."""

from collections.abc import Sequence

from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.engines import scheduler_names
from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod
from scheduler.placement.demand import Demand
from scheduler.setups import resolve
from scheduler.snapshot.choosing import counterpart
from scheduler.snapshot.installed import Installed, installed, volcano_names
from scheduler.snapshot.kinds import KUBE, VOLCANO, YUNIKORN
from scheduler.snapshot.scheduler_configs import DEFAULT_SCHEDULER

UNSERVED = "Its schedulerName is"
_STOCK_NAMES = {KUBE: DEFAULT_SCHEDULER, VOLCANO: "volcano", YUNIKORN: "yunikorn"}


def demand_on(cluster: Cluster, setup: Setup, config: Resolved, compared: Sequence[Setup] = ()) -> Demand:
    """`compared` are the sides of the comparison that the run is part of, the baseline first.

    A pod that any side wants is wanted on all, and new workloads name what they would under the baseline.
    """
    sides = [(side, config if side == setup else resolve(side, cluster)) for side in compared]
    sides.append((setup, config))
    family, own = config.id.name, scheduler_names(config)
    baseline = next(resolved for _, resolved in sides if resolved.id.name == family)
    foreign = {name for _, resolved in sides if resolved.id.name != family for name in scheduler_names(resolved)}
    # Only a scheduler that runs binds a pod, or says why it cannot.
    seen = {pod.template.scheduler for pod in cluster.pods if pod.node or pod.message}
    schedulers = installed(cluster)
    return Demand(
        default_name=scheduler_names(baseline)[0],
        elsewhere=frozenset.intersection(*(_left_to_others(cluster, schedulers, seen, *side) for side in sides)),
        adopted=frozenset(foreign.difference(own)),
    )


def unlike_sides(cluster: Cluster, *sides: Setup) -> tuple[Setup, ...]:
    """What to give as `compared`: nothing where each side's own demand is already that of the others."""
    configs = [resolve(side, cluster) for side in sides]
    return sides if len({(config.id.name, *scheduler_names(config)) for config in configs}) > 1 else ()


def abandoned_names(cluster: Cluster, baseline: Setup, setup: Setup) -> list[str]:
    """The `schedulerName`s in use that a scheduler stops serving, if its config changes from the baseline to this."""
    if setup == baseline:
        return []
    before, after = resolve(baseline, cluster), resolve(setup, cluster)
    dropped = set(scheduler_names(before)).difference(scheduler_names(after))
    if not dropped or before.id.name != after.id.name:
        return []
    return sorted(dropped.intersection(pod.template.scheduler for pod in cluster.pods if not pod.finished))


def unserved(pod: Pod, config: Resolved) -> str:
    """Why a pod that names another scheduler is pending."""
    return f"{UNSERVED} {pod.template.scheduler}, and this config serves only {', '.join(scheduler_names(config))}."


def _left_to_others(
    cluster: Cluster, schedulers: Sequence[Installed], seen: set[str], setup: Setup, config: Resolved
) -> frozenset[str]:
    """The names that other schedulers would serve, once this config has taken the place of its counterpart's."""
    family, own = config.id.name, scheduler_names(config)
    replaced = counterpart(cluster, schedulers, family, {document.name for document in setup.documents}, own)
    # The hidden kube-scheduler of a managed cluster takes no config, so it may well run beside this one.
    given_up = _names(replaced) if replaced.pod or replaced.config_map else set()
    others = {name for scheduler in schedulers if scheduler != replaced for name in _names(scheduler)}
    stock = {name for kind, name in _STOCK_NAMES.items() if kind != family}
    return frozenset(((seen | stock) - given_up | others).difference(own))


def _names(scheduler: Installed) -> set[str]:
    if scheduler.name == KUBE:
        return set(scheduler.profiles)
    return set(volcano_names([scheduler])) or {_STOCK_NAMES[scheduler.name]}
