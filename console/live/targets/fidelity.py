"""Whether a run of a setup is a run of what its rollout would leave on the cluster.

A setup can say more than a rollout writes: a version, flags, keys beside the config, and what-ifs.
"""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any, NamedTuple

from msgspec import structs

from console.live.targets.edits import QUEUE
from console.live.targets.plan import Plan
from scheduler.config.credentials import mask_value
from scheduler.config.rendering import inline
from scheduler.config.setup import Document, Setup
from scheduler.config.wrappers import Found, find_objects, layers
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.setups import effective, read_setup, resolve
from scheduler.snapshot.installed import Installed
from scheduler.snapshot.kinds import YUNIKORN

WHAT_IF = "what-if"
_WHERE_THE_FILE_IS = ("config", "scheduler-conf")
_ADVICE = "A rollout writes only the config and Queues, so save a revision that agrees with the cluster."


class Fidelity(NamedTuple):
    obstacles: list[str]
    """Why the run would mislead. With any, the change cannot be approved."""
    assumed: list[str]
    """What the setup says of the scheduler, and the cluster does not show."""
    unwritten: list[str]
    """What the setup holds and a rollout leaves out."""


def baseline(setup: Setup, running: Installed, live: Setup) -> Setup:
    """The live setup. Where the cluster does not show the version or flags, the setup's are taken for both runs."""
    flags = live.flags if _shows_flags(running) else setup.flags
    return structs.replace(live, version=live.version or setup.version, flags=flags)


def check(cluster: Cluster, setup: Setup, running: Installed, live: Setup, plan: Plan) -> Fidelity:
    document = Document(running.key.removesuffix(".gz"), plan.config.text("after"))
    queues = Document("queues", "\n---\n".join(inline(each.node.plain()) for each in find_objects(setup, QUEUE)))
    documents = (document, queues) if queues.text else (document,)
    written = structs.replace(baseline(setup, running, live), documents=documents)
    what_ifs = [each.message for each in resolve(setup, cluster).findings if each.code == WHAT_IF]
    try:
        obstacles = what_ifs or list(_of_process(cluster, setup, written)) or list(_of_values(cluster, setup, written))
    except InputError as error:
        obstacles = [f"The scheduler would refuse the config as it would be written: {error}"]
    obstacles += _of_replicas(plan)
    unwritten = [] if obstacles else [*_unwritten(cluster, setup, written, running), *_queue_metadata(cluster, setup)]
    return Fidelity(obstacles, list(_assumed(cluster, setup, running)), unwritten)


def _shows_flags(running: Installed) -> bool:
    return bool(running.pod) or running.name == YUNIKORN


def _of_replicas(plan: Plan) -> Iterator[str]:
    if (shown := plan.installation) and len({program.version for program in shown.programs}) > 1:
        yield f"The scheduler's pods run {shown.images}. Request the change again when they all run one version."


def _of_process(cluster: Cluster, setup: Setup, written: Setup) -> Iterator[str]:
    ours, theirs = resolve(setup, cluster), resolve(written, cluster)
    if ours.id != theirs.id:
        both = [f"{each.version} ({each.flavour})" for each in (ours.id, theirs.id)]
        yield f"The revision runs as {ours.id.name} {both[0]}, and the cluster has {both[1]}. {_ADVICE}"
    used, really = _values(cluster, setup), _values(cluster, written)
    for name, value in ours.flags.items():
        same = used[key] == really.get(key) if (key := f"--{name}") in used else theirs.flags.get(name) == value
        if not same and name not in _WHERE_THE_FILE_IS:
            shown = mask_value(name, value)
            yield f"The revision sets --{name}={shown:.80}, and the cluster's scheduler does not. {_ADVICE}"


def _of_values(cluster: Cluster, setup: Setup, written: Setup) -> Iterator[str]:
    used, really = _values(cluster, setup), _values(cluster, written)
    for key in really:
        if repr(used.get(key)) != repr(really[key]):
            ours, theirs = (mask_value(key, values.get(key)) for values in (used, really))
            yield f"{key} is {ours!r:.80} in the run, and would be {theirs!r:.80}. {_ADVICE}"


def _values(cluster: Cluster, setup: Setup) -> dict[str, Any]:
    """The effective config, and the switches that come from beside it."""
    config = resolve(setup, cluster)
    switches = {each.name: getattr(config, each.name) for each in fields(config)}
    rows = {row.key: row.used for row in effective(setup, cluster)}
    return rows | {name: value for name, value in switches.items() if isinstance(value, bool | int | float | str)}


def _assumed(cluster: Cluster, setup: Setup, running: Installed) -> Iterator[str]:
    if not running.version:
        version = resolve(setup, cluster).id.version
        yield f"The cluster does not show which version of {running.name} it runs. Both runs take it to be {version}."
    if setup.flags and not _shows_flags(running):
        shown = mask_value("", dict(setup.flags))
        flags = " ".join(f"--{name.lstrip('-')}={value}" for name, value in sorted(shown.items()))
        yield f"The cluster does not show the flags, and a rollout sets none. Both runs assume {flags:.500}."


def _unwritten(cluster: Cluster, setup: Setup, written: Setup, running: Installed) -> Iterator[str]:
    really = _values(cluster, written)
    keys = [key for key in _values(cluster, setup) if key not in really]
    found = read_setup(setup, cluster).found
    if running.name == YUNIKORN and found.holder:
        beside = {key: node.text for key, node in found.holder.node.value.items() if key != found.key}
        keys += [key for key, text in beside.items() if running.settings.get(key) != text]
    if keys := [*keys, *_other_documents(setup, found)]:
        yield f"These stand beside the config, and are not written: {', '.join(keys):.500}."


def _other_documents(setup: Setup, config: Found) -> Iterator[str]:
    used = {(each.layer.document, each.path[0]) for each in find_objects(setup, QUEUE)}
    used.add((config.layer.document, (*config.layer.strings, config.path)[0][0]))
    for layer in layers(setup):
        for number, root in enumerate(layer.roots()):
            if root.value and (layer.document, number) not in used:
                yield f"the {root.text_of('kind') or 'document'} at {layer.file}:{root.line}"


def _queue_metadata(cluster: Cluster, setup: Setup) -> Iterator[str]:
    live = {each["metadata"]["name"]: each["metadata"] for each in cluster.manifests.get(QUEUE, ())}
    for found in find_objects(setup, QUEUE):
        name, marks = _marks(found)
        now = live.get(name, {})
        there = (now.get("labels") or {}) | (now.get("annotations") or {})
        if keys := [key for key, value in marks.items() if there.get(key) != value and "last-applied" not in key]:
            yield f"Only the spec of Queue {name} is written, not its labels and annotations: {', '.join(keys):.300}."


def _marks(queue: Found) -> tuple[str, dict[str, Any]]:
    metadata = queue.node.plain()["metadata"]
    return metadata["name"], (metadata.get("labels") or {}) | (metadata.get("annotations") or {})
