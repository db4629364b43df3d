"""Reducing an object to the fields that bear on scheduling, before it is stored or shown."""

import re

from scheduler.allow_lists.metadata import object_with
from scheduler.allow_lists.objects import OBJECTS
from scheduler.allow_lists.workloads import OTHER_WORKLOADS
from scheduler.formats.validation import mapping_at
from scheduler.model.cluster import Manifest
from scheduler.registry import config_for
from scheduler.snapshot.resources import resource_of
from scheduler.workloads.registry import KINDS

ALLOWED = OBJECTS | OTHER_WORKLOADS | {key: kind.allow_list for key, kind in KINDS.items()}
"""The allow-list of each kind, by API group and kind."""

_UNKNOWN = object_with()
_AUTOSCALER_MAPS = ("cluster-autoscaler-status", "cluster-autoscaler-priority-expander")
# Matches at the top level only, since Helm values that wrap a Kueue config hold much else.
_KUEUE_CONFIG = re.compile(r"""^apiVersion: *["']?config\.kueue\.x-k8s\.io/""", re.MULTILINE)


def redact(manifest: Manifest) -> Manifest | None:
    """Redact an object in place, and drop its nulls. None for a ConfigMap that bears on no scheduling."""
    resource = resource_of(manifest)
    group = resource.group if resource else str(manifest.get("apiVersion")).rpartition("/")[0]
    return redact_as(manifest, group)


def redact_as(manifest: Manifest, group: str) -> Manifest | None:
    """`redact`, for an object that is known to be of this API group."""
    key = group, str(manifest.get("kind"))
    if key == ("", "ConfigMap") and not _keep_configs(manifest):
        return None
    ALLOWED.get(key, _UNKNOWN)(manifest)
    return manifest


def _keep_configs(manifest: Manifest) -> bool:
    name = str(mapping_at(manifest, "metadata").get("name"))
    for field in ("data", "binaryData"):
        entries = {key: text for key, text in mapping_at(manifest, field).items() if text is not None}
        manifest.pop(field, None)
        if kept := {key: text for key, text in entries.items() if _is_config(name, key, str(text))}:
            manifest[field] = kept
    return "data" in manifest or "binaryData" in manifest or bool(config_for(name, "", ""))


def _is_config(config_map: str, key: str, text: str) -> bool:
    return config_map in _AUTOSCALER_MAPS or bool(config_for(config_map, key, text) or _KUEUE_CONFIG.search(text))
