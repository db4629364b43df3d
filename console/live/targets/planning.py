"""From a setup and a captured cluster to the writes that would put the one on the other."""

import base64
import gzip
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from msgspec import structs

from console.live.targets import installation, restarts
from console.live.targets.edits import CONFIG_MAP, QUEUE, QUEUE_DEFAULTS, Edit, Fields, is_blank, owned
from console.live.targets.managers import manager_of
from console.live.targets.plan import Plan
from console.live.targets.unwrapping import bare_config
from scheduler.config.credentials import MASK
from scheduler.config.setup import Setup
from scheduler.config.wrappers import find_objects
from scheduler.engines import scheduler_names
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest
from scheduler.setups import live_setups, read_setup, resolve
from scheduler.snapshot.installed import SCHEDULER_PODS, Installed, installed
from scheduler.snapshot.kinds import VOLCANO, YUNIKORN

_MODELLED = ("weight", "priority", "parent", "reclaimable", "capability", "guarantee", "deserved", "affinity")
"""A run takes these from the setup's Queue alone, so one that it leaves out must go from the cluster's too."""
_YUNIKORN_KEYS = ("data/queues.yaml", "binaryData/queues.yaml.gz")
_OVERRIDES = "yunikorn-configs"


def find_target(cluster: Cluster, setup: Setup, config_map: str = "") -> tuple[Installed, Setup]:
    """The scheduler that a setup is for, and its live setup. `config_map` chooses among several."""
    pairs = zip(installed(cluster), live_setups(cluster), strict=True)
    alike = [pair for pair in pairs if pair[0].name == setup.scheduler]
    targets = {pair[0].config_map: pair for pair in alike if pair[0].config_map}
    if not alike:
        raise InputError(f"The cluster shows no {setup.scheduler}: neither a pod of it, nor its ConfigMap.")
    if not targets:
        hint = f"Create an empty {_OVERRIDES} beside it." if setup.scheduler == YUNIKORN else "Download the revision."
        raise InputError(f"This cluster's {setup.scheduler} has no config in a ConfigMap to write to. {hint}")
    if config_map in targets:
        return targets[config_map]
    if config_map or len(targets) > 1:
        raise InputError(f"Name the ConfigMap to change. This cluster has: {', '.join(sorted(targets))}.")
    return next(iter(targets.values()))


def make_plan(cluster: Cluster, setup: Setup, running: Installed, live: Setup) -> Plan:
    text = bare_config(read_setup(setup, cluster).found)
    config, others = (
        _yunikorn(cluster, running, text) if running.name == YUNIKORN else (_file(cluster, running, text), ())
    )
    if running.name == VOLCANO:
        others = _queues(cluster, setup)
    if MASK in text or any(MASK in edit.text("after") for edit in others if edit.writes):
        raise InputError(
            f"This config holds {MASK} in place of a credential, as a viewer's download and the file of "
            "`weighbridge snapshot` do. Put the real value back, or import the config from a capture of the cluster."
        )
    plan = Plan(
        scheduler=running.name,
        flavour=running.flavour,
        scheduler_names=tuple(dict.fromkeys([*_names(setup, cluster), *_names(live, cluster)])),
        config=config,
        others=others,
    )
    return with_installation(plan, cluster, setup, running)


def with_installation(plan: Plan, cluster: Cluster, setup: Setup, running: Installed) -> Plan:
    """The plan with all that depends on the scheduler's version and flags."""
    pods = list(cluster.manifests.get(SCHEDULER_PODS, ()))
    running = structs.replace(running, version=running.version or setup.version)
    old, new = plan.config.text("before"), plan.config.text("after")
    return structs.replace(
        plan,
        version=running.version,
        installation=installation.captured(cluster, plan.scheduler, plan.config),
        restart={
            "after": restarts.reasons(running, pods, old, new, is_rollback=False),
            "before": restarts.reasons(running, pods, new, old, is_rollback=True),
        },
    )


def _names(setup: Setup, cluster: Cluster) -> list[str]:
    try:
        return scheduler_names(resolve(setup, cluster))
    except InputError:
        return []


def _config_map(cluster: Cluster, namespace: str, name: str) -> Manifest | None:
    maps = cluster.manifests.get(CONFIG_MAP, ())
    return next((m for m in maps if (m["metadata"].get("namespace"), m["metadata"]["name"]) == (namespace, name)), None)


def _edit(cluster: Cluster, namespace: str, name: str, keys: tuple[str, ...], changed: Fields) -> Edit:
    live = _config_map(cluster, namespace, name)
    before = owned(live or {}, keys)
    place = {"kind": CONFIG_MAP, "namespace": namespace, "name": name, "manager": manager_of(live)}
    return Edit(**place, keys=keys, before=before, after=before | changed)


def _file(cluster: Cluster, running: Installed, text: str) -> Edit:
    namespace, _, name = running.config_map.partition("/")
    key = f"data/{running.key}"
    edit = _edit(cluster, namespace, name, (key,), {key: text})
    return structs.replace(edit, manager="CCE's Volcano add-on") if running.flavour == "cce" else edit


def _yunikorn(cluster: Cluster, running: Installed, text: str) -> tuple[Edit, tuple[Edit, ...]]:
    """The config is written where it is now, and in the form that it has."""
    if (group := running.settings.get("service.policyGroup", "queues")) != "queues":
        raise InputError(f"This YuniKorn reads {group:.60}.yaml. Only queues.yaml can be rolled out.")
    namespace, _, name = running.config_map.partition("/")
    overrides = _edit(cluster, namespace, _OVERRIDES, _YUNIKORN_KEYS, {})
    name = _OVERRIDES if overrides.before else name
    now = _edit(cluster, namespace, name, _YUNIKORN_KEYS, {})
    plain, packed = _YUNIKORN_KEYS
    changed = {plain: text}
    if packed in (now.before or {}):
        changed = {packed: base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()}
    config = now if now.text("before") == text else _edit(cluster, namespace, name, _YUNIKORN_KEYS, changed)
    return config, () if name == _OVERRIDES else (overrides,)


def _queues(cluster: Cluster, setup: Setup) -> tuple[Edit, ...]:
    live = {each["metadata"]["name"]: each for each in cluster.manifests.get(QUEUE, ())}
    manifests = (found.node.plain() for found in find_objects(setup, QUEUE))
    specs = {str(each["metadata"]["name"]): _without_nulls(each.get("spec") or {}) for each in manifests}
    return tuple(_queue(name, specs[name], live.get(name)) for name in _parents_first(specs))


def _queue(name: str, spec: dict[str, Any], live: Manifest | None) -> Edit:
    keys = tuple(f"spec/{key}" for key in dict.fromkeys([*_MODELLED, *spec]))
    before = None if live is None else owned(live, keys)
    after = owned({"spec": spec}, keys)
    for key, value in (before or {}).items():
        if key not in after and (key in QUEUE_DEFAULTS or is_blank(value)):
            after[key] = value if is_blank(value) else QUEUE_DEFAULTS[key]
    return Edit(kind=QUEUE, name=name, keys=keys, before=before, after=after, manager=manager_of(live))


def _parents_first(specs: dict[str, dict[str, Any]]) -> Iterator[str]:
    parents = {name: [spec["parent"]] if spec.get("parent") in specs else [] for name, spec in specs.items()}
    try:
        yield from TopologicalSorter(parents).static_order()
    except CycleError as error:
        raise InputError(f"These queues are their own ancestors: {', '.join(sorted(set(error.args[1])))}.") from None


def _without_nulls(spec: dict[str, Any]) -> dict[str, Any]:
    """The API server drops them, as a run does."""
    kept = {key: value for key, value in spec.items() if value is not None}
    return {key: _without_nulls(value) if isinstance(value, dict) else value for key, value in kept.items()}
