"""The version and flags of the scheduler that a change is for, as captured and as they are now."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from console.live.connection import Connection, path_of
from console.live.errors import NotFoundError
from console.live.targets.edits import CONFIG_MAP, Edit
from scheduler.model.cluster import Cluster, Manifest
from scheduler.snapshot.installed import SCHEDULER_PODS
from scheduler.snapshot.kinds import KUBE, YUNIKORN
from scheduler.snapshot.programs import YUNIKORN_SWITCHES, flags_in, known_flags, scheduler_of
from scheduler.yunikorn.settings import LAYERS

_YUNIKORN_SETTINGS = (*known_flags(YUNIKORN), "service.enableConfigHotRefresh", "service.policyGroup")


class Program(Struct, frozen=True):
    """What a scheduler's container runs."""

    image: str
    """Without its registry and path, so that a move to a mirror is no change."""
    version: str
    flags: dict[str, str]
    """Those that bear on placement, or say where the config is."""


class Installation(Struct, frozen=True):
    programs: tuple[Program, ...]
    """Replicas that are alike count once. Empty if the cluster shows no pod of the scheduler."""
    settings: dict[str, str]
    """The switches beside YuniKorn's config."""

    @property
    def images(self) -> str:
        return " and ".join(sorted({program.image for program in self.programs}))

    def change_since(self, earlier: "Installation") -> str:
        """How it differs, in a sentence. Empty if it does not, or has no pod to tell by."""
        if self.programs and not earlier.programs:
            return f"The scheduler runs {self.images}, and showed no pod when the change was requested."
        if self.programs and self.images != earlier.images:
            return f"The scheduler runs {self.images}, and ran {earlier.images} when the change was requested."
        names = set(_differing(earlier.settings, self.settings))
        for ours, theirs in ((self, earlier), (earlier, self)) if self.programs else ():
            for program in ours.programs:
                nearest = min((_differing(program.flags, other.flags) for other in theirs.programs), key=len)
                names.update(nearest)
        return f"The scheduler's {', '.join(sorted(names))} changed after the change was requested." if names else ""


def captured(cluster: Cluster, scheduler: str, config: Edit) -> Installation:
    maps = {
        manifest["metadata"]["name"]: manifest
        for manifest in cluster.manifests.get(CONFIG_MAP, ())
        if manifest["metadata"].get("namespace") == config.namespace
    }
    layers = [maps.get(name, {}) for name in LAYERS if scheduler == YUNIKORN]
    return _installation(cluster.manifests.get(SCHEDULER_PODS, ()), layers, scheduler, config)


def live(connection: Connection, scheduler: str, config: Edit) -> Installation:
    layers = [_config_map(connection, config.namespace, name) for name in LAYERS if scheduler == YUNIKORN]
    return _installation(connection.items(path_of("v1", "pods", config.namespace)), layers, scheduler, config)


def containers(pods: Iterable[Manifest], scheduler: str, config: Edit) -> list[tuple[Manifest, Manifest]]:
    """The containers that read this config, each after its pod. A namespace may hold several schedulers of a kind."""
    found = [
        (pod, container)
        for pod in pods
        if pod["metadata"].get("namespace") == config.namespace
        and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")
        for container in pod["spec"]["containers"]
        if (scheduler_of(container) or ("",))[0] == scheduler
    ]
    mounting = [(pod, container) for pod, container in found if config.name in _mounted(pod)]
    return mounting if mounting or scheduler == KUBE else found


def _installation(pods: Iterable[Manifest], layers: list[Manifest], scheduler: str, config: Edit) -> Installation:
    programs: list[Program] = []
    for pod, container in containers(pods, scheduler, config):
        program = _program(container, scheduler)
        if program not in programs and not pod["metadata"].get("deletionTimestamp"):
            programs.append(program)
    data = {key: value for layer in layers for key, value in (layer.get("data") or {}).items()}
    return Installation(tuple(programs), {key: data[key] for key in _YUNIKORN_SETTINGS if key in data})


def _program(container: Manifest, scheduler: str) -> Program:
    flags = flags_in(scheduler, [*container.get("command", ()), *container.get("args", ())])
    for variable in container.get("env", ()):
        if scheduler == YUNIKORN and variable["name"] in YUNIKORN_SWITCHES and variable.get("value"):
            flags[variable["name"]] = variable["value"]
    _, version = scheduler_of(container) or ("", "")
    return Program(container["image"].rpartition("/")[2], version, flags)


def _mounted(pod: Manifest) -> Iterator[str]:
    return (volume.get("configMap", {}).get("name") for volume in pod["spec"].get("volumes", ()))


def _config_map(connection: Connection, namespace: str, name: str) -> Manifest:
    try:
        return connection.get(path_of("v1", "configmaps", namespace, name))
    except NotFoundError:
        return {}


def _differing(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    return [name for name in first.keys() | second.keys() if first.get(name) != second.get(name)]
