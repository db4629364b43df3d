"""The schedulers' configs that a snapshot's ConfigMaps hold."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from scheduler import limits
from scheduler.errors import InputError
from scheduler.snapshot.builders.policies import ConfigMapObject
from scheduler.snapshot.decoding import decode_text, parse_documents
from scheduler.snapshot.kinds import KUBE, VOLCANO, YUNIKORN
from scheduler.snapshot.programs import config_for
from scheduler.snapshot.unpacking import DamagedError, unpack

DEFAULT_SCHEDULER = "default-scheduler"

_QUEUES = "queues.yaml"
_KUBE_KIND = "KubeSchedulerConfiguration"
_NOT_GZIP = "this is not gzip in base64"
_NUMBERED = re.compile(r"(.*?)(?:-([0-9]{1,9}))?")


class StoredConfig(NamedTuple):
    scheduler: str
    text: str | None
    config_map: str
    key: str
    live: bool
    flavour: str = "upstream"
    settings: Mapping[str, str] = {}
    profiles: tuple[str, ...] = ()
    """The `schedulerName`s of a kube-scheduler's config."""

    @property
    def namespace(self) -> str:
        return self.config_map.partition("/")[0]


def stored_configs(config_maps: list[ConfigMapObject]) -> Iterator[StoredConfig]:
    yunikorn: dict[str, list[ConfigMapObject]] = defaultdict(list)
    for config_map in config_maps:
        meta = config_map.metadata
        if config_for(meta.name, "", "") == YUNIKORN:
            yunikorn[meta.space].append(config_map)
            continue
        for key, text in config_map.data.items():
            if (name := config_for(meta.name, key, text)) == KUBE:
                yield StoredConfig(KUBE, text, meta.key, key, bool(meta.uid), profiles=_profiles_in(text))
            elif name == VOLCANO:
                flavour = "cce" if key == "default-scheduler.conf" else "upstream"
                yield StoredConfig(VOLCANO, text, meta.key, key, bool(meta.uid), flavour)
    for layers in yunikorn.values():
        yield from _yunikorn(sorted(layers, key=lambda layer: layer.metadata.name == "yunikorn-configs"))


def without_copies(configs: list[StoredConfig]) -> list[StoredConfig]:
    """OpenShift keeps each revision of `config` as `config-N`. The original stands for all, or else the last."""

    def revision(config: StoredConfig) -> tuple[tuple[object, ...], float]:
        found = _NUMBERED.fullmatch(config.config_map)
        stem, number = found.groups() if found and config.scheduler == KUBE else (config.config_map, None)
        return (stem, config.key, config.profiles), float(number or "inf")

    latest = {revision(config)[0]: config for config in sorted(configs, key=lambda config: revision(config)[1])}
    return [config for config in configs if latest[revision(config)[0]] is config]


def profile_names(config: object) -> tuple[str, ...]:
    """The `schedulerName`s that a decoded KubeSchedulerConfiguration serves."""
    profiles = config.get("profiles") if isinstance(config, dict) else None
    listed = [profile for profile in profiles if isinstance(profile, dict)] if isinstance(profiles, list) else []
    return tuple(str(profile.get("schedulerName") or DEFAULT_SCHEDULER) for profile in listed) or (DEFAULT_SCHEDULER,)


def unpacked(config_map: ConfigMapObject) -> tuple[dict[str, str], dict[str, str]]:
    """The text of each gzipped key, and why each of the others cannot be read."""
    entries, faults = {}, {}
    size = 0
    for key, text in config_map.binary_data.items():
        if not key.endswith(".gz"):
            continue
        try:
            data = bytearray()
            for piece in unpack([base64.b64decode(text)], limits.DOCUMENT_BYTES, ""):
                limits.DOCUMENT_BYTES.check(size := size + len(piece))
                data += piece
            entries[key.removesuffix(".gz")] = decode_text(bytes(data), "")
        except DamagedError:
            faults[key] = _NOT_GZIP
        except InputError as error:
            faults[key] = error.cause
        except ValueError:
            faults[key] = _NOT_GZIP
    return entries, faults


def _profiles_in(text: str) -> tuple[str, ...]:
    try:
        documents = parse_documents(text, "")
    except InputError:
        return ()
    # A scheduler cannot read a config that is wrapped, as in Helm values.
    configs = (found for found in documents if isinstance(found, dict) and found.get("kind") == _KUBE_KIND)
    return next(map(profile_names, configs), ())


def _yunikorn(layers: list[ConfigMapObject]) -> Iterator[StoredConfig]:
    settings: dict[str, str] = {}
    home, key, faulty = layers[-1].metadata.key, _QUEUES, False
    for layer in layers:
        texts, faults = unpacked(layer)
        entries, faulty = layer.data | texts, faulty or bool(faults)
        settings |= entries
        if entries.get(_QUEUES):
            home, key = layer.metadata.key, _QUEUES if _QUEUES in layer.data else f"{_QUEUES}.gz"
    if settings or not faulty:
        text = settings.pop(_QUEUES, None) or None
        yield StoredConfig(YUNIKORN, text, home, key, bool(layers[-1].metadata.uid), settings=settings)
