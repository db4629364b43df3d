"""Rollouts to Volcano: its ConfigMap, and the Queues that a setup holds."""

import json
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from msgspec import structs

from console.live.connection import Connection
from console.live.targets.base import Target
from console.live.targets.deployment_tools import deployment_tool_of
from console.live.targets.edits import QUEUE, QUEUE_DEFAULTS, Edit, is_blank, owned_fields
from console.live.targets.export_formats import ExportFormat, helm_format
from console.live.targets.load_status import LoadStatus, Observation, Write
from console.live.targets.plan import Plan
from console.live.targets.volcano_log import observe_pod
from console.live.targets.volcano_reload import config_values, plugins_of, unapplied_changes
from scheduler.config.setup import Setup
from scheduler.config.wrappers import find_objects
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest
from scheduler.model.scheduler_names import VOLCANO
from scheduler.snapshot.installed_schedulers import Installed

_MODELLED_KEYS = ("weight", "priority", "parent", "reclaimable", "capability", "guarantee", "deserved", "affinity")
"""A run reads these from the setup's Queue alone, so a key that the setup omits must be removed from the cluster's."""
_WORST_FIRST = (LoadStatus.REFUSED, LoadStatus.WRITTEN, LoadStatus.RELOADED, LoadStatus.LOADED)


class VolcanoTarget(Target):
    name = VOLCANO
    extra_forms = ("cce",)

    def plan(self, cluster: Cluster, setup: Setup, running: Installed, text: str) -> tuple[Edit, tuple[Edit, ...]]:
        config, _ = super().plan(cluster, setup, running, text)
        if running.flavour == "cce":
            config = structs.replace(config, manager="CCE's Volcano add-on")
        live = {queue["metadata"]["name"]: queue for queue in cluster.manifests.get(QUEUE, ())}
        queues = (found.node.plain() for found in find_objects(setup, QUEUE))
        specs = {str(queue["metadata"]["name"]): _without_nulls(queue.get("spec") or {}) for queue in queues}
        return config, tuple(_queue_edit(name, specs[name], live.get(name)) for name in _parents_first(specs))

    def confirm(self, connection: Connection, write: Write) -> Observation:
        """The worst status in the log of any replica, since any of them may be the leader."""
        config = write.plan.config
        if config.writes and write.containers:
            observations = [observe_pod(connection, write, container) for container in write.containers]
            return min(observations, key=lambda observation: _WORST_FIRST.index(observation.load))
        no_pod = f"No pod of Volcano's scheduler is in {config.namespace}, so there is no log to read."
        only_queues = "Volcano reads Queues in every cycle, and reports nothing when one changes."
        return Observation(LoadStatus.WRITTEN, no_pod if config.writes else only_queues)

    def restart_reasons(self, running: Installed, pods: list[Manifest], old: str, new: str, **_: bool) -> list[str]:
        if any(_mounts_by_sub_path(pod, running.config_map) for pod in pods):
            return ["Volcano's pod mounts its config with subPath, and such a file never follows its ConfigMap."]
        return unapplied_changes(config_values(old), config_values(new))

    def exports(self, plan: Plan) -> dict[str, ExportFormat]:
        if plan.flavour == "cce":
            return {"cce": ExportFormat("CCE add-on JSON", "add-on.json", _add_on_json)}
        # With the override, the chart's ConfigMap has only this key, whichever file the scheduler is told to read.
        if plan.config.keys != ("data/volcano-scheduler.conf",):
            return {}
        has_queues = any(edit.kind == QUEUE for edit in plan.written)
        note = "The chart has no values for Queues. Take the change's Queues from its manifests." if has_queues else ""
        return helm_format(plan, "custom", "scheduler_config_override", since=(1, 10), note=note)

    def normalise(self, config: Any) -> Any:
        """CCE's add-on JSON may quote a plugin's `enable` flags, which Volcano refuses in its file."""
        for plugin in plugins_of(config):
            for key, value in plugin.items():
                if key.lower().startswith("enable") and value in ("true", "false"):
                    plugin[key] = value == "true"
        return config


def _queue_edit(name: str, spec: dict[str, Any], live: Manifest | None) -> Edit:
    keys = tuple(f"spec/{key}" for key in dict.fromkeys([*_MODELLED_KEYS, *spec]))
    before = None if live is None else owned_fields(live, keys)
    after = owned_fields({"spec": spec}, keys)
    for key, value in (before or {}).items():
        if key not in after and (key in QUEUE_DEFAULTS or is_blank(value)):
            after[key] = value if is_blank(value) else QUEUE_DEFAULTS[key]
    return Edit(kind=QUEUE, name=name, keys=keys, before=before, after=after, manager=deployment_tool_of(live))


def _parents_first(specs: dict[str, dict[str, Any]]) -> Iterator[str]:
    parents = {name: [spec["parent"]] if spec.get("parent") in specs else [] for name, spec in specs.items()}
    try:
        yield from TopologicalSorter(parents).static_order()
    except CycleError as error:
        raise InputError(f"These queues are their own ancestors: {', '.join(sorted(set(error.args[1])))}.") from None


def _without_nulls(spec: dict[str, Any]) -> dict[str, Any]:
    """The API server drops null values, and so does a run."""
    kept = {key: value for key, value in spec.items() if value is not None}
    return {key: _without_nulls(value) if isinstance(value, dict) else value for key, value in kept.items()}


def _mounts_by_sub_path(pod: Manifest, config_map: str) -> bool:
    spec, name = pod.get("spec", {}), config_map.partition("/")[2]
    volumes = {volume["name"] for volume in spec.get("volumes", ()) if volume.get("configMap", {}).get("name") == name}
    mounts = (mount for container in spec.get("containers", ()) for mount in container.get("volumeMounts", ()))
    return any(mount["name"] in volumes and mount.get("subPath") for mount in mounts)


def _add_on_json(plan: Plan) -> str:
    return json.dumps({"default_scheduler_conf": config_values(plan.config.text("after"))}, indent=2) + "\n"
