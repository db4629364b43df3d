"""The schedulers installed in a snapshot: their versions, flags and configs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from posixpath import basename, dirname
from typing import NamedTuple

from msgspec import Struct, field, structs

from scheduler import registry
from scheduler.formats.objects.metadata import ApiStruct, Object
from scheduler.formats.objects.policies import ConfigMapObject
from scheduler.formats.validation import errors_at, object_title, parse_as
from scheduler.model.cluster import Cluster, Manifest, Unmodelled
from scheduler.model.scheduler_names import DEFAULT_SCHEDULER
from scheduler.registry import SCHEDULERS, default_family, pod_group_family
from scheduler.snapshot.draft import ClusterDraft
from scheduler.snapshot.notes import SERVER_VERSION
from scheduler.snapshot.scheduler_configs import StoredConfig, stored_configs, unpacked, without_copies
from scheduler.workloads.plans import Context

SCHEDULER_PODS = "SchedulerPod"
"""The key in `Cluster.manifests` of the pods that run a scheduler."""

_CONTROL_PLANE = ("kube-system", "openshift-kube-scheduler")


class Installed(Struct, frozen=True, kw_only=True):
    name: str
    """Its key in `registry.SCHEDULERS`, such as `volcano`."""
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
    """The other keys of the ConfigMaps that it reads by name, as YuniKorn does."""
    profiles: tuple[str, ...] = ()
    """The `schedulerName`s that a kube-scheduler is known to serve."""
    version_from_nodes: bool = False
    """Whether `version` is the newest kubelet's, because no image gives one."""

    @property
    def config_file(self) -> str:
        """The path that its flags give for its config, if any."""
        return self.flags.get(SCHEDULERS[self.name].config_flag, "")

    @property
    def uses_defaults(self) -> bool:
        """Whether it is known to run with no config of its own."""
        if self.config is not None:
            return False
        if SCHEDULERS[self.name].config_maps:
            return bool(self.config_map)
        return bool(self.pod) and not self.config_file

    @property
    def is_secondary(self) -> bool:
        """Whether it is a kube-scheduler that runs beside the cluster's own."""
        return self.is_default and DEFAULT_SCHEDULER not in self.profiles

    @property
    def is_default(self) -> bool:
        """Whether it is a kube-scheduler, the cluster's own or not."""
        return self.name == default_family()


class _NameValue(ApiStruct):
    name: str = ""
    value: str = ""


class _Container(ApiStruct):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[_NameValue, ...] = ()


class _Source(ApiStruct):
    config_map: _NameValue = field(default_factory=_NameValue)


class _Projection(ApiStruct):
    sources: tuple[_Source, ...] = ()


class _Volume(_Source):
    projected: _Projection = field(default_factory=_Projection)


class _Spec(ApiStruct):
    containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()


class _Pod(Object):
    spec: _Spec = field(default_factory=_Spec)


class _SchedulerContainer(NamedTuple):
    scheduler: Installed
    mounted: set[str]
    """The keys of the ConfigMaps that its pod may take a config from."""
    controlled: bool
    """Whether a controller made its pod. A control plane's own pods are static."""


def installed(cluster: Cluster) -> list[Installed]:
    """Each scheduler that has a pod or a config in the snapshot. Replicas of one count once.

    A managed cluster hides its control plane. Then the schedulers that its pods name are listed, with no pod or config.
    """
    configs = list(stored_configs(_config_maps(cluster)))
    found: dict[tuple[str, str, bool], Installed] = {}
    # A cluster's own kube-scheduler is a static pod. One with a controller may be a hosted cluster's.
    containers = _scheduler_containers(cluster.manifests.get(SCHEDULER_PODS, ()))
    for container in sorted(containers, key=lambda container: container.scheduler.is_default and container.controlled):
        running = _with_config(container, configs)
        found.setdefault((running.name, running.config_map, running.is_secondary), running)
    schedulers = list(found.values())
    names = {running.name for running in schedulers}
    served = {name for running in schedulers if running.config_map for name in running.profiles}
    taken = {running.config_map for running in schedulers}
    for config in without_copies(configs):
        # A managed kube-scheduler has no pod in the cluster, yet a second one's config may be there.
        is_served = config.profiles and served.issuperset(config.profiles)
        unserved = config.scheduler == default_family() and not is_served
        if config.config_map not in taken and (config.scheduler not in names or unserved):
            taken.add(config.config_map)
            schedulers.append(_configured(Installed(name=config.scheduler), _unmounted(config)))
    if cluster.nodes and all(scheduler.is_secondary for scheduler in schedulers):
        schedulers += _inferred(cluster)
    schedulers.sort(key=lambda scheduler: scheduler.is_secondary)
    return [with_version(scheduler, cluster) for scheduler in schedulers]


def with_version(scheduler: Installed, cluster: Cluster) -> Installed:
    """Fill in a kube-scheduler's version from the API server's, or else from the newest kubelet, a lower bound."""
    if not scheduler.is_default or scheduler.version:
        return scheduler
    notes = cluster.manifests.get(SERVER_VERSION)
    if notes and (version := registry.kubernetes_version(notes[-1]["metadata"]["name"])):
        return structs.replace(scheduler, version=version)
    versions = filter(None, map(registry.kubernetes_version, {node.kubelet_version for node in cluster.nodes}))
    newest = max(versions, key=lambda version: tuple(map(int, version.split("."))), default="")
    return structs.replace(scheduler, version=newest, version_from_nodes=bool(newest))


def unreadable_configs(cluster: Cluster, scheduler: str = "") -> Iterator[Unmodelled]:
    """An entry for each ConfigMap that a scheduler reads by name and that has a key which cannot be unpacked."""
    for config_map in _config_maps(cluster):
        meta = config_map.metadata
        reader = registry.config_for(meta.name, "", "")
        if reader not in SCHEDULERS or not (faults := unpacked(config_map)[1]):
            continue
        # A scheduler reads only the ConfigMaps of its own namespace.
        instances = [found.pod or found.config_map for found in installed(cluster) if found.name == reader]
        namespaces = {key.partition("/")[0] for key in instances if key}
        is_read = meta.effective_namespace in namespaces or (scheduler == reader and not namespaces)
        key, cause = next(iter(faults.items()))
        feature = f"{key:.253} of ConfigMap {meta.key} cannot be read, and is set aside: {cause}"
        yield Unmodelled(feature, (), is_read and scheduler in ("", reader))


def with_installed(context: Context, draft: ClusterDraft) -> Context:
    """The context, with the `schedulerName`s that the installed schedulers' flags give them."""
    if not (pods := draft.manifests(SCHEDULER_PODS)):
        return context
    running = (container.scheduler for container in _scheduler_containers(pods.values()))
    return replace(context, families={**families_by_flag(running), **context.families})


def families_by_flag(schedulers: Iterable[Installed]) -> dict[str, str]:
    """The scheduler that serves each `schedulerName` which a flag lists, such as Volcano's `--scheduler-name`."""
    listed = ((found.name, found.flags.get(SCHEDULERS[found.name].name_flag, "")) for found in schedulers)
    return {name: family for family, names in listed for name in names.split(",") if name}


def _config_maps(cluster: Cluster) -> list[ConfigMapObject]:
    return [parse_as(manifest, ConfigMapObject) for manifest in cluster.manifests.get("ConfigMap", ())]


def _unmounted(config: StoredConfig) -> StoredConfig:
    """Anyone can store a config for `default-scheduler`. With no pod to read it, only the control plane's counts."""
    if not config.live or config.namespace in _CONTROL_PLANE:
        return config
    return config._replace(profiles=tuple(name for name in config.profiles if name != DEFAULT_SCHEDULER))


def _inferred(cluster: Cluster) -> list[Installed]:
    """The schedulers that the cluster's pods, PodGroups and Queues imply, and then its own."""
    named = set(map(registry.family_of, cluster.scheduler_names))
    named |= {pod_group_family()} if cluster.groups or cluster.queues else set()
    batch = [Installed(name=name) for name, entry in SCHEDULERS.items() if name in named and not entry.is_default]
    return [*batch, Installed(name=default_family(), profiles=(DEFAULT_SCHEDULER,))]


def _scheduler_containers(pods: Iterable[Manifest]) -> Iterator[_SchedulerContainer]:
    for manifest in pods:
        with errors_at(object_title(manifest)):
            pod = parse_as(manifest, _Pod)
        meta, namespace = pod.metadata, pod.metadata.effective_namespace
        sources = [source for volume in pod.spec.volumes for source in (volume, *volume.projected.sources)]
        mounted = {f"{namespace}/{source.config_map.name}" for source in sources if source.config_map.name}
        for container, written in zip(pod.spec.containers, manifest["spec"]["containers"], strict=True):
            if found := registry.scheduler_of(written):
                name, version = found
                flags = registry.flags_in(name, (*container.command, *container.args))
                flags |= {variable.name: variable.value for variable in container.env if SCHEDULERS[name].variables}
                # OpenShift copies a ConfigMap to each host, as the folder configmaps/NAME.
                folder = dirname(flags.get("config", ""))
                copied = {f"{namespace}/{basename(folder)}"} if basename(dirname(folder)) == "configmaps" else set()
                yield _SchedulerContainer(
                    Installed(name=name, version=version, flags=flags, image=container.image, pod=meta.key),
                    mounted | copied,
                    controlled=bool(mounted or (meta.owner and meta.owner.kind != "Node")),
                )


def _with_config(container: _SchedulerContainer, configs: list[StoredConfig]) -> Installed:
    scheduler, mounted = container.scheduler, container.mounted
    namespace = scheduler.pod.partition("/")[0]
    own = [config for config in configs if config.scheduler == scheduler.name]
    if scheduler.is_default:
        own = [config for config in own if config.config_map in mounted]
    else:
        # Anyone can make a ConfigMap of the same name in another namespace. A manifest may omit its namespace.
        own = [config for config in own if config.namespace == namespace or not config.live]
    file = basename(scheduler.config_file)
    if own:
        best = max(
            own, key=lambda config: (config.config_map in mounted, config.namespace == namespace, config.key == file)
        )
        scheduler = _configured(scheduler, best)
    if scheduler.is_default and not scheduler.profiles and (not file or not container.controlled):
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
