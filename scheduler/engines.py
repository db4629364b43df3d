"""Starting whichever scheduler a config is for."""

from importlib import import_module

from scheduler.config.resolved import Resolved
from scheduler.kube.profiles import KubeConfig
from scheduler.model.cluster import Cluster
from scheduler.model.state import State
from scheduler.placement.engine import Engine, Options
from scheduler.volcano.tiers import VolcanoConfig

# Imported when needed, which keeps a small command quick.
_ENGINES = {
    "kube-scheduler": ("scheduler.kube.engine", "KubeEngine"),
    "volcano": ("scheduler.volcano.engine", "VolcanoEngine"),
    "yunikorn": ("scheduler.yunikorn.engine", "YuniKornEngine"),
}


def start_engine(cluster: Cluster, config: Resolved, options: Options, state: State | None = None) -> Engine:
    """With a `state`, the scheduler restarts over it, and remembers nothing else."""
    module, name = _ENGINES[config.id.name]
    engine: Engine = getattr(import_module(module), name)(cluster, config, options, state=state)
    return engine


def scheduler_names(config: Resolved) -> list[str]:
    """The `schedulerName`s that it serves. New workloads that name none get the first."""
    if isinstance(config, KubeConfig):
        return sorted(config.profiles, key=lambda name: name != "default-scheduler")
    return list(config.scheduler_names) if isinstance(config, VolcanoConfig) else [config.id.name]
