"""The schedulers that a snapshot shows: their versions, flags and configs."""

import base64
import gzip
import zlib
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from posixpath import basename

from msgspec import Struct, field, structs

from scheduler import limits
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest
from scheduler.snapshot.builders.metadata import Object, Written
from scheduler.snapshot.builders.policies import ConfigMapObject
from scheduler.snapshot.decoding import decode_text
from scheduler.snapshot.draft import Draft
from scheduler.snapshot.kinds import KUBE, VOLCANO, YUNIKORN
from scheduler.snapshot.programs import config_for, flags_in, scheduler_in
from scheduler.snapshot.validation import title, typed, within

SCHEDULER_PODS = "SchedulerPod"
"""The key in `Cluster.manifests` of the pods that run a scheduler."""

_QUEUES = "queues.yaml"


class Installed(Struct, frozen=True, kw_only=True):
    name: str
    """`volcano`, `kube-scheduler` or `yunikorn`."""
    version: str = ""
    flavour: str = "upstream"
    flags: Mapping[str, str] = {}
    """Without their dashes. A repeated flag's values are joined by commas."""
    image: str = ""
    pod: str = ""
    """`namespace/name` of a pod that runs it; empty if only its config is in the snapshot."""
    config: str | None = None
    """None if the snapshot lacks it. A scheduler that `uses_defaults` has none."""
    config_map: str = ""
    """`namespace/name` of the ConfigMap that holds the config, under `key`."""
    key: str = ""
    settings: Mapping[str, str] = {}
    """YuniKorn's other keys, with `yunikorn-configs` laid over `yunikorn-defaults`."""

    @property
    def uses_defaults(self) -> bool:
        """Whether it is known to run with no config of its own."""
        if self.config is not None:
            return False
        if self.name == YUNIKORN:
            return bool(self.config_map)
        return bool(self.pod) and not self.flags.keys() & {"config", "scheduler-conf"}


class _Variable(Written):
    name: str = ""
    value: str = ""


class _Container(Written):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()


class _Volume(Written):
    config_map: _Variable = field(default_factory=_Variable)


class _Spec(Written):
    containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()


class _Pod(Object):
    spec: _Spec = field(default_factory=_Spec)


def installed(cluster: Cluster) -> list[Installed]:
    """Each scheduler that has a pod or a config in the snapshot. Replicas of one count once."""
    configs = list(_configs([typed(each, ConfigMapObject) for each in cluster.manifests.get("ConfigMap", ())]))
    found: dict[tuple[str, str], Installed] = {}
    for program, mounted in _programs(cluster.manifests.get(SCHEDULER_PODS, ())):
        if config := _config_of(program, mounted, configs):
            program = structs.replace(
                config, **{key: getattr(program, key) for key in ("version", "flags", "image", "pod")}
            )
        found.setdefault((program.name, program.config_map), program)
    running = {name for name, _ in found}
    for config in configs:
        # A managed kube-scheduler has no pod in the cluster, yet a second one's config may be there.
        if config.name not in running or config.name == KUBE:
            found.setdefault((config.name, config.config_map), config)
    return list(found.values())


def families(draft: Draft) -> dict[str, str]:
    """The `schedulerName`s that Volcano's flags give it."""
    programs = _programs(draft.manifests(SCHEDULER_PODS).values())
    return {name: VOLCANO for each, _ in programs for name in each.flags.get("scheduler-name", "").split(",") if name}


def _programs(pods: Iterable[Manifest]) -> Iterator[tuple[Installed, set[str]]]:
    for manifest in pods:
        with within(title(manifest)):
            pod = typed(manifest, _Pod)
        mounted = {f"{pod.metadata.space}/{each.config_map.name}" for each in pod.spec.volumes if each.config_map.name}
        for container in pod.spec.containers:
            if seen := scheduler_in(container.image):
                name, version = seen
                flags = flags_in(name, (*container.command, *container.args))
                flags |= {each.name: each.value for each in container.env if name == YUNIKORN}
                yield (
                    Installed(name=name, version=version, flags=flags, image=container.image, pod=pod.metadata.key),
                    mounted,
                )


def _config_of(program: Installed, mounted: set[str], configs: list[Installed]) -> Installed | None:
    own = [each for each in configs if each.name == program.name]
    if program.name == KUBE:
        own = [each for each in own if each.config_map in mounted]
    file = basename(program.flags.get("scheduler-conf") or program.flags.get("config", ""))
    namespace = program.pod.partition("/")[0]
    return max(
        own,
        key=lambda each: (each.config_map in mounted, each.config_map.startswith(f"{namespace}/"), each.key == file),
        default=None,
    )


def _configs(config_maps: list[ConfigMapObject]) -> Iterator[Installed]:
    yunikorn: dict[str, list[ConfigMapObject]] = {}
    for each in config_maps:
        meta = each.metadata
        if config_for(meta.name, "", "") == YUNIKORN:
            yunikorn.setdefault(meta.space, []).append(each)
            continue
        for key, text in each.data.items():
            if (name := config_for(meta.name, key, text)) in (VOLCANO, KUBE):
                flavour = "cce" if (name, key) == (VOLCANO, "default-scheduler.conf") else "upstream"
                yield Installed(name=name, flavour=flavour, config=text, config_map=meta.key, key=key)
    for layers in yunikorn.values():
        layers.sort(key=lambda each: each.metadata.name == "yunikorn-configs")
        settings: dict[str, str] = {}
        home, key = layers[-1].metadata.key, _QUEUES
        for each in layers:
            entries = each.data | _unpacked(each)
            settings |= entries
            if entries.get(_QUEUES):
                home, key = each.metadata.key, _QUEUES if _QUEUES in each.data else f"{_QUEUES}.gz"
        config = settings.pop(_QUEUES, None) or None
        yield Installed(name=YUNIKORN, config=config, config_map=home, key=key, settings=settings)


def _unpacked(config_map: ConfigMapObject) -> dict[str, str]:
    entries = {}
    for key, text in config_map.binary_data.items():
        if key.endswith(".gz"):
            place = f"ConfigMap {config_map.metadata.key}, {key}"
            try:
                with gzip.open(BytesIO(base64.b64decode(text))) as stream:
                    data = stream.read(limits.DOCUMENT_BYTES.most + 1)
            except (OSError, EOFError, ValueError, zlib.error) as error:
                raise InputError("this is not gzip in base64", place=place) from error
            with within(place):
                entries[key.removesuffix(".gz")] = decode_text(data, "")
    return entries
