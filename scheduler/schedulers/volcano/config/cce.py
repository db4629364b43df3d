"""Huawei CCE's Volcano add-on, which is closed source: all of this is from the vendor's documents."""

import json
from typing import Any

from scheduler.config.reader import ConfigCursor, ConfigFinding, ConfigReader
from scheduler.config.setup import Document
from scheduler.config.wrappers import Located

_CONFIG_KEY = "default_scheduler_conf"
_CONFIG_MAP_KEY = "default-scheduler.conf"
_DESCHEDULER_KEYS = ("descheduler_enable", "deschedulingInterval", "deschedulerPolicy")
_TIERS = (
    ("priority", "gang", "conformance"),
    ("drf", "predicates", "nodeorder"),
    ("cce-gpu-topology-predicate", "cce-gpu-topology-priority", "xgpu"),
    ("nodelocalvolume", "nodeemptydirvolume", "nodeCSIscheduling", "networkresource"),
)
_SHIPPED_FLAGS = {"gang": {"enablePreemptable": False, "enableJobStarving": False}, "drf": {"enablePreemptable": False}}


def flavour_of(found: Located) -> str:
    return "cce" if found.key in (_CONFIG_KEY, _CONFIG_MAP_KEY) else ""


def default_document() -> Document:
    tiers = [{"plugins": [{"name": name, **_SHIPPED_FLAGS.get(name, {})} for name in tier]} for tier in _TIERS]
    values = {_CONFIG_KEY: {"actions": "allocate, backfill, preempt", "tiers": tiers}}
    return Document("volcano-add-on.json", json.dumps(values, indent=2) + "\n")


def add_on(reader: ConfigReader) -> ConfigCursor | None:
    """The add-on's values, which hold the scheduler's config. None if the config is not in an add-on."""
    found = reader.found
    return reader.cursor(found.holder) if found.holder and found.key == _CONFIG_KEY else None


def read_add_on(reader: ConfigReader) -> dict[str, Any]:
    """Note that CCE's defaults are assumed, and return the descheduler's keys as written."""
    if reader.release.flavour == "cce":
        cause = (
            "CCE's add-on is closed source. Its defaults are from the vendor's documents, and it is taken to decide "
            f"as Volcano {reader.release} does."
        )
        reader.findings.append(ConfigFinding("vendor-defaults", "note", cause))
    values = add_on(reader)
    written = {key: values[key] for key in _DESCHEDULER_KEYS if values and values[key].written}
    for cursor in written.values():
        cursor.record(cursor.value)
    return {key: cursor.value for key, cursor in written.items()}
