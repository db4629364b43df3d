"""Checks that a run of a setup predicts what its rollout would leave on the cluster.

A setup can hold more than a rollout writes: a version, flags, keys beside the config, and what-ifs.
"""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any, NamedTuple

from msgspec import structs

from console.live.targets import TARGETS
from console.live.targets.deployment_tools import labels_and_annotations
from console.live.targets.edits import QUEUE
from console.live.targets.plan import Plan
from scheduler.config.credentials import mask_value
from scheduler.config.serializer import inline
from scheduler.config.setup import Document, Setup
from scheduler.config.wrappers import Located, find_objects, layers
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.setups import effective, read_setup, resolve
from scheduler.snapshot.installed_schedulers import Installed

_CONFIG_PATH_FLAGS = ("config", "scheduler-conf")
_ADVICE = "A rollout writes only the config and Queues, so save a revision that agrees with the cluster."


class Fidelity(NamedTuple):
    obstacles: list[str]
    """Why the run would mislead. A change with an obstacle cannot be approved."""
    assumed: list[str]
    """What the setup states about the scheduler and the cluster cannot confirm."""
    unwritten: list[str]
    """What the setup holds and a rollout leaves out."""


def baseline(setup: Setup, running: Installed, live: Setup) -> Setup:
    """The live setup. Where the cluster does not show the version or flags, the setup's are taken for both runs."""
    flags = live.flags if _shows_flags(running) else setup.flags
    return structs.replace(live, version=live.version or setup.version, flags=flags)


def check(cluster: Cluster, setup: Setup, running: Installed, live: Setup, plan: Plan) -> Fidelity:
    document = Document(running.key.removesuffix(".gz"), plan.config.text("after"))
    queues = Document("queues", "\n---\n".join(inline(located.node.plain()) for located in find_objects(setup, QUEUE)))
    documents = (document, queues) if queues.text else (document,)
    written = structs.replace(baseline(setup, running, live), documents=documents)
    obstacles = [finding.message for finding in resolve(setup, cluster).findings if finding.code == "what-if"]
    try:
        for find_obstacles in (_version_and_flag_obstacles, _value_obstacles):
            obstacles = obstacles or list(find_obstacles(cluster, setup, written))
    except InputError as error:
        obstacles = [f"The scheduler would refuse the config as it would be written: {error}"]
    obstacles += _replica_obstacles(plan)
    unwritten = [] if obstacles else [*_unwritten(cluster, setup, written, running), *_queue_metadata(cluster, setup)]
    return Fidelity(obstacles, list(_assumptions(cluster, setup, running)), unwritten)


def _shows_flags(running: Installed) -> bool:
    return bool(running.pod) or TARGETS[running.name].flags_in_config_map


def _replica_obstacles(plan: Plan) -> Iterator[str]:
    if (shown := plan.installation) and len({program.version for program in shown.programs}) > 1:
        yield f"The scheduler's pods run {shown.images}. Request the change again when they all run one version."


def _version_and_flag_obstacles(cluster: Cluster, setup: Setup, written: Setup) -> Iterator[str]:
    ours, theirs = resolve(setup, cluster), resolve(written, cluster)
    if ours.id != theirs.id:
        both = [f"{scheduler_id.version} ({scheduler_id.flavour})" for scheduler_id in (ours.id, theirs.id)]
        yield f"The revision runs as {ours.id.name} {both[0]}, and the cluster has {both[1]}. {_ADVICE}"
    simulated, deployed = _effective_values(cluster, setup), _effective_values(cluster, written)
    for name, value in ours.flags.items():
        same = (
            simulated[key] == deployed.get(key)
            if (key := f"--{name}") in simulated
            else theirs.flags.get(name) == value
        )
        if not same and name not in _CONFIG_PATH_FLAGS:
            shown = mask_value(name, value)
            yield f"The revision sets --{name}={shown:.80}, and the cluster's scheduler does not. {_ADVICE}"


def _value_obstacles(cluster: Cluster, setup: Setup, written: Setup) -> Iterator[str]:
    simulated, deployed = _effective_values(cluster, setup), _effective_values(cluster, written)
    for key in deployed:
        if repr(simulated.get(key)) != repr(deployed[key]):
            ours, theirs = (mask_value(key, values.get(key)) for values in (simulated, deployed))
            yield f"{key} is {ours!r:.80} in the run, and would be {theirs!r:.80}. {_ADVICE}"


def _effective_values(cluster: Cluster, setup: Setup) -> dict[str, Any]:
    """The effective config, and the switches that flags and other ConfigMap keys set."""
    config = resolve(setup, cluster)
    switches = {field.name: getattr(config, field.name) for field in fields(config)}
    rows = {row.key: row.used for row in effective(setup, cluster)}
    return rows | {name: value for name, value in switches.items() if isinstance(value, bool | int | float | str)}


def _assumptions(cluster: Cluster, setup: Setup, running: Installed) -> Iterator[str]:
    if not running.version:
        version = resolve(setup, cluster).id.version
        yield f"The cluster does not show which version of {running.name} it runs. Both runs take it to be {version}."
    if setup.flags and not _shows_flags(running):
        shown = mask_value("", dict(setup.flags))
        flags = " ".join(f"--{name.lstrip('-')}={value}" for name, value in sorted(shown.items()))
        yield f"The cluster does not show the flags, and a rollout sets none. Both runs assume {flags:.500}."


def _unwritten(cluster: Cluster, setup: Setup, written: Setup, running: Installed) -> Iterator[str]:
    deployed = _effective_values(cluster, written)
    keys = [key for key in _effective_values(cluster, setup) if key not in deployed]
    found = read_setup(setup, cluster).found
    if keys := [*keys, *TARGETS[running.name].unwritten_keys(found, running), *_other_documents(setup, found)]:
        yield f"These stand beside the config, and are not written: {', '.join(keys):.500}."


def _other_documents(setup: Setup, config: Located) -> Iterator[str]:
    simulated = {(located.layer.document, located.path[0]) for located in find_objects(setup, QUEUE)}
    simulated.add((config.layer.document, (*config.layer.strings, config.path)[0][0]))
    for layer in layers(setup):
        for number, root in enumerate(layer.roots()):
            if root.value and (layer.document, number) not in simulated:
                yield f"the {root.text_of('kind') or 'document'} at {layer.file}:{root.line}"


def _queue_metadata(cluster: Cluster, setup: Setup) -> Iterator[str]:
    live = {queue["metadata"]["name"]: queue for queue in cluster.manifests.get(QUEUE, ())}
    for found in find_objects(setup, QUEUE):
        queue = found.node.plain()
        name = queue["metadata"]["name"]
        marks, there = labels_and_annotations(queue), labels_and_annotations(live.get(name, {}))
        if keys := [key for key, value in marks.items() if there.get(key) != value and "last-applied" not in key]:
            yield f"Only the spec of Queue {name} is written, not its labels and annotations: {', '.join(keys):.300}."
