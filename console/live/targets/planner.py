"""Working out the writes that would put a setup on a captured cluster."""

from collections.abc import Sequence

from msgspec import structs

from console.live.targets import TARGETS, installation
from console.live.targets.edits import Side
from console.live.targets.plan import Plan
from scheduler.config.credentials import MASK
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.setups import live_setups, read_setup, resolve
from scheduler.snapshot.installed_schedulers import SCHEDULER_PODS, Installed, installed


def find_scheduler(cluster: Cluster, setup: Setup, config_map: str = "") -> tuple[Installed, Setup]:
    """The installed scheduler that a setup is for, and its live setup. `config_map` chooses among several."""
    if setup.scheduler not in TARGETS:
        raise InputError(f"Weighbridge cannot roll a config out to {setup.scheduler}. Download the revision.")
    pairs = zip(installed(cluster), live_setups(cluster), strict=True)
    alike = [(running, live) for running, live in pairs if running.name == setup.scheduler]
    by_config_map = {running.config_map: (running, live) for running, live in alike if running.config_map}
    if not alike:
        raise InputError(f"The cluster shows no {setup.scheduler}: neither a pod of it, nor its ConfigMap.")
    if not by_config_map:
        hint = TARGETS[setup.scheduler].no_config_map_hint
        raise InputError(f"This cluster's {setup.scheduler} has no config in a ConfigMap to write to. {hint}")
    if config_map in by_config_map:
        return by_config_map[config_map]
    if config_map or len(by_config_map) > 1:
        raise InputError(f"Name the ConfigMap to change. This cluster has: {', '.join(sorted(by_config_map))}.")
    return next(iter(by_config_map.values()))


def make_plan(cluster: Cluster, setup: Setup, running: Installed, live: Setup) -> Plan:
    target = TARGETS[running.name]
    text = target.config_text(read_setup(setup, cluster).found)
    config, others = target.plan(cluster, setup, running, text)
    if MASK in text or any(MASK in edit.text("after") for edit in others if edit.writes):
        raise InputError(
            f"This config holds {MASK} in place of a credential, as a viewer's download and the file of "
            "`weighbridge snapshot` do. Put the real value back, or import the config from a capture of the cluster."
        )
    names = tuple(dict.fromkeys([*_scheduler_names(setup, cluster), *_scheduler_names(live, cluster)]))
    plan = Plan(scheduler=running.name, flavour=running.flavour, scheduler_names=names, config=config, others=others)
    return with_installation(plan, cluster, setup, running)


def with_installation(plan: Plan, cluster: Cluster, setup: Setup, running: Installed) -> Plan:
    """The plan with the fields that depend on the scheduler's version and flags."""
    target, pods = TARGETS[plan.scheduler], list(cluster.manifests.get(SCHEDULER_PODS, ()))
    running = structs.replace(running, version=running.version or setup.version)
    old, new = plan.config.text("before"), plan.config.text("after")
    restart: dict[Side, list[str]] = {
        "after": [] if old == new else target.restart_reasons(running, pods, old, new, is_rollback=False),
        "before": [] if old == new else target.restart_reasons(running, pods, new, old, is_rollback=True),
    }
    captured = installation.captured(cluster, plan)
    return structs.replace(plan, version=running.version, installation=captured, restart=restart)


def _scheduler_names(setup: Setup, cluster: Cluster) -> Sequence[str]:
    try:
        return resolve(setup, cluster).scheduler_names
    except InputError:
        return ()
