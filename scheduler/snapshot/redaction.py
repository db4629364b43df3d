"""Dropping whatever may be secret from an object, before it is stored."""

import re
from typing import Any

from scheduler import limits
from scheduler.model.cluster import Manifest
from scheduler.snapshot.kinds import YUNIKORN
from scheduler.snapshot.programs import YUNIKORN_SWITCHES, config_for, flags_in, scheduler_in

_DROPPED = frozenset(
    {
        *("env", "envFrom", "command", "args", "managedFields"),
        *("livenessProbe", "readinessProbe", "startupProbe", "lifecycle"),
        # A container's last words, and the options of volume drivers.
        *("terminated", "lastState", "volumeAttributes", "options", "mountOptions", "parameters", "gitRepo"),
        # What Spark's and Ray's operators make commands and variables from.
        *("arguments", "envVars", "envSecretKeyRefs", "javaOptions", "hadoopConf", "deps", "mainApplicationFile"),
        *("entrypoint", "runtimeEnv", "runtimeEnvYAML", "rayStartParams", "serveConfigV2", "gcsFaultToleranceOptions"),
        "rdzvConf",
    }
)
# Users choose the keys of these, and `env: prod` is a common label.
_LABEL_MAPS = frozenset({"labels", "matchLabels", "nodeSelector", "selector", "minTaskMember", "annotations"})
_SPECIAL = _DROPPED | {"annotations", "sparkConf"}

_COPY_KEY = re.compile(r"last-?applied|/applied$|/original", re.IGNORECASE)
_COPY_VALUE = re.compile(r'"(?:env|command|args|stringData)\\*"\s*:\s*[\[{]|^ *(?:env|command|args):', re.MULTILINE)
_SPARK_SCHEDULING = re.compile(
    r"spark\.(?:(?:driver|executor)\.(?:cores|instances|memory|memoryOverhead|memoryOverheadFactor|pyspark\.memory"
    r"|resource\.gpu\.(?:amount|vendor))|memory\.offHeap\.(?:enabled|size)"
    r"|dynamicAllocation\.(?:enabled|(?:initial|min|max)Executors)"
    r"|kubernetes\.(?:memoryOverheadFactor|(?:(?:driver|executor)\.)?"
    r"(?:request\.cores|limit\.cores|scheduler\.name|node\.selector\..+|label\..+"
    r"|annotation\.(?:yunikorn\.apache\.org|(?:scheduling\.)?volcano\.sh|scheduling\.k8s\.io)/.+)))"
)


def redact(manifest: Manifest) -> Manifest | None:
    """Redact an object in place, and drop its nulls. None for a ConfigMap that is not a scheduler's."""
    if manifest.get("kind") == "ConfigMap" and not _keep_configs(manifest):
        return None
    _scrub(manifest, "", 1)
    return manifest


def _scrub(mapping: dict[str, Any], parent: str, depth: int) -> None:
    if depth > limits.NESTING.most:
        raise limits.NESTING.error()
    if not _SPECIAL.isdisjoint(mapping):
        _drop(mapping, parent)
    nulls = False
    for key, value in mapping.items():
        kind = type(value)
        if kind is str:
            continue
        if kind is dict:
            _scrub(value, key, depth + 1)
        elif kind is list:
            _scrub_list(value, depth + 1)
        elif value is None:
            nulls = True
    if nulls:
        for key in [key for key, value in mapping.items() if value is None]:
            del mapping[key]


def _scrub_list(values: list[Any], depth: int) -> None:
    if depth > limits.NESTING.most:
        raise limits.NESTING.error()
    for value in values:
        if type(value) is dict:
            _scrub(value, "", depth + 1)
        elif type(value) is list:
            _scrub_list(value, depth + 1)


def _drop(mapping: dict[str, Any], parent: str) -> None:
    kept = _scheduler_settings(mapping)
    for key in _DROPPED.intersection(mapping):
        if parent not in _LABEL_MAPS or isinstance(mapping[key], dict | list):
            del mapping[key]
    mapping.update(kept)
    if isinstance(annotations := mapping.get("annotations"), dict):
        for key in [key for key, value in annotations.items() if _is_copy(key, value)]:
            del annotations[key]
    if isinstance(conf := mapping.get("sparkConf"), dict):
        mapping["sparkConf"] = {key: value for key, value in conf.items() if _SPARK_SCHEDULING.fullmatch(key)}


def _is_copy(key: str, value: object) -> bool:
    """Whether an annotation holds a copy of a manifest, as kubectl and other deployment tools leave."""
    if key.startswith("yunikorn.apache.org/"):
        return False
    return bool(_COPY_KEY.search(key) or (isinstance(value, str) and ":" in value and _COPY_VALUE.search(value)))


def _scheduler_settings(container: dict[str, Any]) -> dict[str, Any]:
    image = container.get("image")
    if not isinstance(image, str) or not (found := scheduler_in(image)):
        return {}
    if found[0] == YUNIKORN:
        variables = [each for each in _listed(container, "env") if isinstance(each, dict)]
        return {"env": [each for each in variables if each.get("name") in YUNIKORN_SWITCHES]}
    flags = flags_in(found[0], map(str, [*_listed(container, "command"), *_listed(container, "args")]))
    return {"args": [f"--{name}={value}" for name, value in flags.items()]}


def _listed(mapping: dict[str, Any], key: str) -> list[Any]:
    return value if isinstance(value := mapping.get(key), list) else []


def _keep_configs(manifest: Manifest) -> bool:
    meta = manifest.get("metadata")
    name = str(meta.get("name")) if isinstance(meta, dict) else ""
    for field in ("data", "binaryData"):
        entries = manifest.pop(field, None)
        pairs = entries.items() if isinstance(entries, dict) else ()
        if kept := {key: text for key, text in pairs if text is not None and config_for(name, key, str(text))}:
            manifest[field] = kept
    return "data" in manifest or "binaryData" in manifest or bool(config_for(name, "", ""))
