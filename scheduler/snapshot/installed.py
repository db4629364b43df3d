"""The schedulers of a snapshot: their versions, flags and configs."""

from collections.abc import Iterable, Iterator, Mapping
from posixpath import basename, dirname
from typing import NamedTuple

from msgspec import Struct, field, structs

from scheduler.model.cluster import Cluster, Manifest, Unmodelled
from scheduler.snapshot.builders.metadata import Object, Written
from scheduler.snapshot.builders.policies import ConfigMapObject
from scheduler.snapshot.draft import Draft
from scheduler.snapshot.kinds import KUBE, SERVER_VERSION, VOLCANO, YUNIKORN
from scheduler.snapshot.programs import config_for, flags_in, kubernetes_version, scheduler_of
from scheduler.snapshot.scheduler_configs import (
    DEFAULT_SCHEDULER,
    StoredConfig,
    stored_configs,
    unpacked,
    without_copies,
)
from scheduler.snapshot.validation import title, typed, within
from scheduler.snapshot.workloads.plans import Context

SCHEDULER_PODS = "SchedulerPod"
"""The key in `Cluster.manifests` of the pods that run a scheduler."""

_CONTROL_PLANE = ("kube-system", "openshift-kube-scheduler")


class Installed(Struct, frozen=True, kw_only=True):
    name: str
    """`volcano`, `kube-scheduler` or `yunikorn`."""
    version: str = ""
    flavour: str = "upstream"
    flags: Mapping[str, str] = {}
    """Without their dashes. A repeated flag's values are joined by commas."""
    image: str = ""
    pod: str = ""
    """`namespace/name` of a pod that runs it; empty if none is in the snapshot."""
    config: str | None = None
    """None if the snapshot lacks it. A scheduler that `uses_defaults` has none."""
    config_map: str = ""
    """`namespace/name` of the ConfigMap that holds the config, under `key`."""
    key: str = ""
    settings: Mapping[str, str] = {}
    """YuniKorn's other keys, with `yunikorn-configs` laid over `yunikorn-defaults`."""
    profiles: tuple[str, ...] = ()
    """The `schedulerName`s that a kube-scheduler is known to serve."""
    version_from_nodes: bool = False
    """Whether `version` is the newest kubelet's, since no image tells."""

    @property
    def config_file(self) -> str:
        """The path that its flags give for its config, if any."""
        return self.flags.get("scheduler-conf") or self.flags.get("config", "")

    @property
    def uses_defaults(self) -> bool:
        """Whether it is known to run with no config of its own."""
        if self.config is not None:
            return False
        if self.name == YUNIKORN:
            return bool(self.config_map)
        return bool(self.pod) and not self.config_file

    @property
    def is_second(self) -> bool:
        """Whether it is a kube-scheduler that runs beside the cluster's own."""
        return self.name == KUBE and DEFAULT_SCHEDULER not in self.profiles


class _Variable(Written):
    name: str = ""
    value: str = ""


class _Container(Written):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()


class _Source(Written):
    config_map: _Variable = field(default_factory=_Variable)


class _Projection(Written):
    sources: tuple[_Source, ...] = ()


class _Volume(_Source):
    projected: _Projection = field(default_factory=_Projection)


class _Spec(Written):
    containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()


class _Pod(Object):
    spec: _Spec = field(default_factory=_Spec)


class _Program(NamedTuple):
    scheduler: Installed
    mounted: set[str]
    """The keys of the ConfigMaps that its pod may take a config from."""
    controlled: bool
    """Whether a controller made its pod. A control plane's own pods are static."""


def installed(cluster: Cluster) -> list[Installed]:
    """Each scheduler that has a pod or a config in the snapshot. Replicas of one count once.

    A managed cluster shows none of its own. Then those that its pods name are listed, with neither pod nor config.
    """
    configs = list(stored_configs(_config_maps(cluster)))
    found: dict[tuple[str, str, bool], Installed] = {}
    # A cluster's own kube-scheduler is a static pod. One with a controller may be a hosted cluster's.
    for program in sorted(_programs(cluster.manifests.get(SCHEDULER_PODS, ())), key=_may_be_hosted):
        running = _with_config(program, configs)
        found.setdefault((running.name, running.config_map, running.is_second), running)
    schedulers = list(found.values())
    names = {running.name for running in schedulers}
    served = {name for running in schedulers if running.config_map for name in running.profiles}
    taken = {running.config_map for running in schedulers}
    for config in without_copies(configs):
        # A managed kube-scheduler has no pod in the cluster, yet a second one's config may be there.
        unserved = config.scheduler == KUBE and not (config.profiles and served.issuperset(config.profiles))
        if config.config_map not in taken and (config.scheduler not in names or unserved):
            taken.add(config.config_map)
            schedulers.append(_configured(Installed(name=config.scheduler), _unmounted(config)))
    if cluster.nodes and all(scheduler.is_second for scheduler in schedulers):
        schedulers += _hidden(cluster)
    return [with_version(scheduler, cluster) for scheduler in sorted(schedulers, key=lambda one: one.is_second)]


def with_version(scheduler: Installed, cluster: Cluster) -> Installed:
    """A hidden kube-scheduler has the API server's version. No kubelet may be newer, so the newest is next best."""
    if scheduler.name != KUBE or scheduler.version:
        return scheduler
    notes = cluster.manifests.get(SERVER_VERSION)
    if notes and (version := kubernetes_version(notes[-1]["metadata"]["name"])):
        return structs.replace(scheduler, version=version)
    versions = filter(None, map(kubernetes_version, {node.kubelet_version for node in cluster.nodes}))
    newest = max(versions, key=lambda version: tuple(map(int, version.split("."))), default="")
    return structs.replace(scheduler, version=newest, version_from_nodes=bool(newest))


def unreadable_configs(cluster: Cluster, scheduler: str = "") -> Iterator[Unmodelled]:
    """An entry for each key of YuniKorn's ConfigMaps that cannot be unpacked. It reads only its own namespace's."""
    for config_map in _config_maps(cluster):
        meta = config_map.metadata
        faults = unpacked(config_map)[1] if config_for(meta.name, "", "") == YUNIKORN else {}
        if not faults:
            continue
        homes = {(one.pod or one.config_map).partition("/")[0] for one in installed(cluster) if one.name == YUNIKORN}
        homes.discard("")
        decisive = scheduler in ("", YUNIKORN) and (meta.space in homes or (scheduler == YUNIKORN and not homes))
        key, cause = next(iter(faults.items()))
        yield Unmodelled(f"{key:.253} of ConfigMap {meta.key} cannot be read, and is set aside: {cause}", (), decisive)


def families(draft: Draft) -> dict[str, str]:
    """The `schedulerName`s that Volcano's flags give it."""
    return volcano_names(program.scheduler for program in _programs(draft.manifests(SCHEDULER_PODS).values()))


def volcano_names(schedulers: Iterable[Installed]) -> dict[str, str]:
    return {name: VOLCANO for one in schedulers for name in one.flags.get("scheduler-name", "").split(",") if name}


def _config_maps(cluster: Cluster) -> list[ConfigMapObject]:
    return [typed(manifest, ConfigMapObject) for manifest in cluster.manifests.get("ConfigMap", ())]


def _may_be_hosted(program: _Program) -> bool:
    return program.scheduler.name == KUBE and program.controlled


def _unmounted(config: StoredConfig) -> StoredConfig:
    """Anyone can store a config for `default-scheduler`. With no pod to read it, only the control plane's counts."""
    if not config.live or config.namespace in _CONTROL_PLANE:
        return config
    return config._replace(profiles=tuple(name for name in config.profiles if name != DEFAULT_SCHEDULER))


def _hidden(cluster: Cluster) -> list[Installed]:
    named = set(map(Context().family, {pod.template.scheduler for pod in cluster.pods if not pod.finished}))
    named |= {VOLCANO} if cluster.groups or cluster.queues else set()
    batch = [Installed(name=name) for name in (VOLCANO, YUNIKORN) if name in named]
    return [*batch, Installed(name=KUBE, profiles=(DEFAULT_SCHEDULER,))]


def _programs(pods: Iterable[Manifest]) -> Iterator[_Program]:
    for manifest in pods:
        with within(title(manifest)):
            pod = typed(manifest, _Pod)
        meta = pod.metadata
        sources = [source for volume in pod.spec.volumes for source in (volume, *volume.projected.sources)]
        mounted = {f"{meta.space}/{source.config_map.name}" for source in sources if source.config_map.name}
        for container, written in zip(pod.spec.containers, manifest["spec"]["containers"], strict=True):
            if seen := scheduler_of(written):
                name, version = seen
                flags = flags_in(name, (*container.command, *container.args))
                flags |= {variable.name: variable.value for variable in container.env if name == YUNIKORN}
                # OpenShift copies a ConfigMap to each host, as the folder configmaps/NAME.
                folder = dirname(flags.get("config", ""))
                copied = {f"{meta.space}/{basename(folder)}"} if basename(dirname(folder)) == "configmaps" else set()
                yield _Program(
                    Installed(name=name, version=version, flags=flags, image=container.image, pod=meta.key),
                    mounted | copied,
                    controlled=bool(mounted or (meta.owner and meta.owner.kind != "Node")),
                )


def _with_config(program: _Program, configs: list[StoredConfig]) -> Installed:
    scheduler, mounted = program.scheduler, program.mounted
    namespace = scheduler.pod.partition("/")[0]
    own = [config for config in configs if config.scheduler == scheduler.name]
    if scheduler.name == KUBE:
        own = [config for config in own if config.config_map in mounted]
    else:
        # Anyone can make a ConfigMap of the same name in another namespace. A manifest may just leave that out.
        own = [config for config in own if config.namespace == namespace or not config.live]
    file = basename(scheduler.config_file)
    if own:
        best = max(own, key=lambda one: (one.config_map in mounted, one.namespace == namespace, one.key == file))
        scheduler = _configured(scheduler, best)
    if scheduler.name == KUBE and not scheduler.profiles and (not file or not program.controlled):
        return structs.replace(scheduler, profiles=(DEFAULT_SCHEDULER,))
    return scheduler


def _configured(scheduler: Installed, config: StoredConfig) -> Installed:
    return structs.replace(
        scheduler,
        flavour=config.flavour,
        config=config.text,
        config_map=config.config_map,
        key=config.key,
        settings=config.settings,
        profiles=config.profiles,
    )
