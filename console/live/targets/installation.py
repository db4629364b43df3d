"""Reading the version and flags of a plan's scheduler, from a capture or from the live cluster."""

from collections.abc import Callable, Iterable
from functools import partial

from console.live.connection import Connection, path_of
from console.live.targets import TARGETS
from console.live.targets.edits import captured_config_map
from console.live.targets.plan import Installation, Plan, Program
from scheduler.model.cluster import Cluster, Manifest
from scheduler.registry import SCHEDULERS, flags_in, known_flags, scheduler_of
from scheduler.snapshot.installed_schedulers import SCHEDULER_PODS


def captured(cluster: Cluster, plan: Plan) -> Installation:
    pods = cluster.manifests.get(SCHEDULER_PODS, ())
    return _installation(plan, pods, partial(captured_config_map, cluster, plan.config.namespace))


def live(connection: Connection, plan: Plan) -> Installation:
    namespace = plan.config.namespace
    pods = connection.items(path_of("v1", "pods", namespace))
    return _installation(plan, pods, lambda name: connection.find(path_of("v1", "configmaps", namespace, name)))


def containers(pods: Iterable[Manifest], plan: Plan) -> list[tuple[Manifest, Manifest]]:
    """Each (pod, container) that reads the plan's config. A namespace may hold several schedulers of one kind."""
    found = [
        (pod, container)
        for pod in pods
        if pod["metadata"].get("namespace") == plan.config.namespace
        and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")
        for container in pod["spec"]["containers"]
        if (scheduler_of(container) or ("",))[0] == plan.scheduler
    ]
    mounting = [(pod, container) for pod, container in found if _mounts(pod, plan.config.name)]
    # The control plane runs the default scheduler too, so a pod of that counts only if it mounts the ConfigMap.
    return mounting if mounting or SCHEDULERS[plan.scheduler].is_default else found


def _installation(plan: Plan, pods: Iterable[Manifest], config_map: Callable[[str], Manifest | None]) -> Installation:
    programs: list[Program] = []
    for pod, container in containers(pods, plan):
        program = _program(container, plan.scheduler)
        if program not in programs and not pod["metadata"].get("deletionTimestamp"):
            programs.append(program)
    layers = filter(None, map(config_map, SCHEDULERS[plan.scheduler].config_maps))
    data = {key: value for layer in layers for key, value in (layer.get("data") or {}).items()}
    keys = (*known_flags(plan.scheduler), *TARGETS[plan.scheduler].reload_settings)
    return Installation(tuple(programs), {key: data[key] for key in keys if key in data})


def _program(container: Manifest, scheduler: str) -> Program:
    flags = flags_in(scheduler, [*container.get("command", ()), *container.get("args", ())])
    for variable in container.get("env", ()):
        if variable["name"] in SCHEDULERS[scheduler].variables and variable.get("value"):
            flags[variable["name"]] = variable["value"]
    _, version = scheduler_of(container) or ("", "")
    return Program(container["image"].rpartition("/")[2], version, flags)


def _mounts(pod: Manifest, config_map: str) -> bool:
    return any(volume.get("configMap", {}).get("name") == config_map for volume in pod["spec"].get("volumes", ()))
