"""The schedulers' configs that a snapshot's ConfigMaps hold."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from scheduler import limits
from scheduler.errors import InputError
from scheduler.formats.compression import GzipError, unpack
from scheduler.formats.decoding import decode_text, parse_documents
from scheduler.formats.objects.policies import ConfigMapObject
from scheduler.model.scheduler_names import DEFAULT_SCHEDULER
from scheduler.registry import SCHEDULERS, config_for

_KUBE_KIND = "KubeSchedulerConfiguration"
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
    layered: dict[tuple[str, str], list[ConfigMapObject]] = defaultdict(list)
    for config_map in config_maps:
        meta = config_map.metadata
        if (name := config_for(meta.name, "", "")) in SCHEDULERS:
            layered[name, meta.effective_namespace].append(config_map)
            continue
        for key, text in config_map.data.items():
            if entry := SCHEDULERS.get(name := config_for(meta.name, key, text)):
                flavour = entry.flavour_by_key.get(key, "upstream")
                profiles = _profiles_in(text) if entry.is_default else ()
                yield StoredConfig(name, text, meta.key, key, bool(meta.uid), flavour, profiles=profiles)
    for (name, _), layers in layered.items():
        yield from _merged(name, layers)


def without_copies(configs: list[StoredConfig]) -> list[StoredConfig]:
    """OpenShift keeps each revision of `config` as `config-N`. Keep only the original, or else the last revision."""

    def revision(config: StoredConfig) -> tuple[tuple[object, ...], float]:
        found = _NUMBERED.fullmatch(config.config_map) if SCHEDULERS[config.scheduler].is_default else None
        stem, number = found.groups() if found else (config.config_map, None)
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
        except ValueError as error:
            is_gzip = isinstance(error, InputError) and not isinstance(error, GzipError)
            faults[key] = str(error) if is_gzip else "this is not gzip in base64"
    return entries, faults


def _profiles_in(text: str) -> tuple[str, ...]:
    try:
        documents = parse_documents(text, "")
    except InputError:
        return ()
    # A scheduler cannot read a config that is wrapped, as in Helm values.
    configs = (found for found in documents if isinstance(found, dict) and found.get("kind") == _KUBE_KIND)
    return next(map(profile_names, configs), ())


def _merged(scheduler: str, layers: list[ConfigMapObject]) -> Iterator[StoredConfig]:
    """The config in one namespace's ConfigMaps that a scheduler reads by name, each overriding the one before."""
    order, config_key = SCHEDULERS[scheduler].config_maps, SCHEDULERS[scheduler].config_key
    layers = sorted(layers, key=lambda layer: order.index(layer.metadata.name))
    settings: dict[str, str] = {}
    config_map, key, faulty = layers[-1].metadata.key, config_key, False
    for layer in layers:
        texts, faults = unpacked(layer)
        entries, faulty = layer.data | texts, faulty or bool(faults)
        settings |= entries
        if entries.get(config_key):
            config_map, key = layer.metadata.key, config_key if config_key in layer.data else f"{config_key}.gz"
    if settings or not faulty:
        text = settings.pop(config_key, None) or None
        yield StoredConfig(scheduler, text, config_map, key, bool(layers[-1].metadata.uid), settings=settings)
