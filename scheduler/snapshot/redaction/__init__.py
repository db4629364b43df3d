"""Reducing an object to the fields that bear on scheduling, before it is stored or shown."""

import re
from typing import Any

from scheduler.model.cluster import Manifest
from scheduler.snapshot.kinds import resource_of
from scheduler.snapshot.programs import config_for
from scheduler.snapshot.redaction.filters import drop_nulls
from scheduler.snapshot.redaction.metadata import kind
from scheduler.snapshot.redaction.objects import OBJECTS
from scheduler.snapshot.redaction.workloads import WORKLOADS

__all__ = ["ALLOWED", "drop_nulls", "redact"]

ALLOWED = OBJECTS | WORKLOADS
"""The filter of each kind, by API group and kind."""

_UNKNOWN = kind()
_AUTOSCALER_MAPS = ("cluster-autoscaler-status", "cluster-autoscaler-priority-expander")
# At the top level only: Helm values that wrap it hold much else.
_KUEUE_CONFIG = re.compile(r"""^apiVersion: *["']?config\.kueue\.x-k8s\.io/""", re.MULTILINE)


def redact(manifest: Manifest) -> Manifest | None:
    """Redact an object in place, and drop its nulls. None for a ConfigMap that bears on no scheduling."""
    resource = resource_of(manifest)
    group = resource.group if resource else str(manifest.get("apiVersion")).rpartition("/")[0]
    key = group, str(manifest.get("kind"))
    if key == ("", "ConfigMap") and not _keep_configs(manifest):
        return None
    ALLOWED.get(key, _UNKNOWN)(manifest)
    return manifest


def _keep_configs(manifest: Manifest) -> bool:
    meta = manifest.get("metadata")
    name = str(meta.get("name")) if isinstance(meta, dict) else ""
    for field in ("data", "binaryData"):
        entries = manifest.pop(field, None)
        pairs = entries.items() if isinstance(entries, dict) else ()
        if kept := {key: text for key, text in pairs if _is_config(name, key, text)}:
            manifest[field] = kept
    return "data" in manifest or "binaryData" in manifest or bool(config_for(name, "", ""))


def _is_config(config_map: str, key: str, text: Any) -> bool:
    if text is None:
        return False
    return (
        bool(config_for(config_map, key, str(text)) or _KUEUE_CONFIG.search(str(text)))
        or config_map in _AUTOSCALER_MAPS
    )
