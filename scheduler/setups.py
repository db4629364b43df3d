"""Setups, whichever scheduler they are for: reading, checking and changing them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from itertools import islice

from msgspec import structs

from scheduler import limits
from scheduler.config import editing
from scheduler.config.controls import Control, Preset, Setting, Value
from scheduler.config.dialect import Dialect
from scheduler.config.edit_log import EditLog
from scheduler.config.reading import FATAL, Reading, Remark
from scheduler.config.resolved import Resolved
from scheduler.config.setup import Document, Setup
from scheduler.config.undoing import UndoingEditor, with_removed
from scheduler.config.versions import Release, format_version, nearest
from scheduler.config.wrappers import Found, Signature, find_configs, find_objects
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.result import SEVERITIES, Finding
from scheduler.snapshot.choosing import counterpart, main_scheduler
from scheduler.snapshot.installed import Installed, installed, unreadable_configs
from scheduler.snapshot.kinds import KUBE
from scheduler.snapshot.programs import known_flags
from scheduler.snapshot.scheduler_configs import profile_names
from scheduler.snapshot.set_aside import set_aside_entries

# Each module has a `DIALECT`, and is imported when a config of its kind turns up.
_DIALECTS = {
    "scheduler.volcano.dialect": Signature(
        "volcano",
        ("volcano-scheduler.conf", "default-scheduler.conf", "scheduler_config_override", "default_scheduler_conf"),
        r"\btiers\"?\s*:",
        lambda node: (
            "allocate" in node.text_of("actions")
            or bool(node.get("tiers") and "plugins" in str(node.value["tiers"].plain()))
        ),
    ),
    "scheduler.kube.dialect": Signature(
        "kube-scheduler",
        (),
        r"kubescheduler\.config\.k8s\.io/",
        lambda node: (
            node.text_of("kind") == "KubeSchedulerConfiguration"
            or node.text_of("apiVersion").startswith("kubescheduler.config.k8s.io/")
        ),
    ),
    "scheduler.yunikorn.dialect": Signature(
        "yunikorn",
        ("queues.yaml",),
        r"\bpartitions\"?\s*:",
        lambda node: bool(node.get("partitions") and isinstance(node.value["partitions"].value, list)),
    ),
}
_MODULES = {signature.scheduler: module for module, signature in _DIALECTS.items()}
_MOST_CURES = 50


def dialect(scheduler: str) -> Dialect:
    if scheduler not in _MODULES:
        raise InputError(f"{scheduler!r:.60} is not a scheduler that is modelled; choose from {', '.join(_MODULES)}")
    found: Dialect = import_module(_MODULES[scheduler]).DIALECT
    return found


class _Versions(Mapping[str, list[str]]):
    """The modelled versions of each scheduler, newest first."""

    def __getitem__(self, scheduler: str) -> list[str]:
        if scheduler not in _MODULES:
            raise KeyError(scheduler)
        return [format_version(each) for each in sorted(dialect(scheduler).versions, reverse=True)]

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


VERSIONS: Mapping[str, list[str]] = _Versions()


def resolve(setup: Setup, cluster: Cluster | None = None) -> Resolved:
    """Read a setup as its scheduler would. One that the scheduler refuses raises InputError."""
    reading, resolved = _read(setup, cluster)
    for remark in reading.remarks:
        if remark.code == FATAL and not remark.runs_anyway:
            raise InputError(remark.cause, remark.file, f"line {remark.line}" if remark.line else "")
    unmodelled = (
        *resolved.unmodelled,
        *reading.entries(),
        *set_aside_entries(reading.cluster, resolved.id.name),
        *unreadable_configs(reading.cluster, resolved.id.name),
    )
    return replace(resolved, findings=tuple(_findings(reading)), unmodelled=unmodelled)


def lint_config(setup: Setup, cluster: Cluster | None = None) -> list[Finding]:
    """The findings of the config alone, the worst first. Text in which no config can be found raises InputError."""
    return _findings(read_setup(setup, cluster))


def effective(setup: Setup, cluster: Cluster | None = None) -> list[Setting]:
    """What this version will really use, key by key."""
    # A trap can strike out a key that has been read, so the last word on each counts.
    return list({(each.key, each.line): each for each in read_setup(setup, cluster).settings}.values())


def controls(setup: Setup, cluster: Cluster | None = None, *, log: EditLog | None = None) -> list[Control]:
    """With a log, also those that a move took out of the text, so that they can be moved back."""
    offered = read_setup(setup, cluster).controls
    return list((with_removed(offered, log.edits) if log and setup != log.saved else offered).values())


def edit(
    setup: Setup, changes: Mapping[str, Value], cluster: Cluster | None = None, *, log: EditLog | None = None
) -> Setup:
    """Set controls by their ids, changing no more of the text than that takes.

    With a log, which this updates, a control that is moved back leaves the text as if it had never been moved.
    """
    with _editor(setup, cluster, log) as editor:
        editor.set_all(changes)
    return editor.setup


def presets(setup: Setup) -> list[Preset]:
    return [recipe.preset for recipe in dialect(read_setup(setup).found.scheduler).recipes]


def apply_preset(setup: Setup, id: str, cluster: Cluster | None = None, *, log: EditLog | None = None) -> Setup:
    """With a cluster, a preset that favours GPUs favours the accelerators that it has."""
    with _editor(setup, cluster, log) as editor:
        recipes = {recipe.preset.id: recipe for recipe in dialect(editor.reading.found.scheduler).recipes}
        if id not in recipes:
            raise InputError(f"there is no preset {id!r:.60}; choose from {', '.join(recipes)}")
        editor.apply_recipe(recipes[id])
    return editor.setup


@contextmanager
def _editor(setup: Setup, cluster: Cluster | None, log: EditLog | None) -> Iterator[editing.Editor]:
    """The log is left as it was if the block raises."""
    read = partial(read_setup, cluster=cluster)
    if log is None:
        yield editing.Editor(setup, read)
        return
    editor = UndoingEditor(setup, read, log)
    yield editor
    editor.write_log()


def default_setup(scheduler: str, flavour: str = "upstream", version: str = "") -> Setup:
    """The config that the scheduler ships with."""
    release, _ = _release(dialect(scheduler), flavour, version)
    documents = (dialect(scheduler).default(release),)
    return Setup(documents=documents, scheduler=scheduler, flavour=release.flavour, version=version)


def live_setups(cluster: Cluster) -> list[Setup]:
    """The setup of each of the snapshot's `installed` schedulers. One whose config it lacks has no documents."""
    return [_setup_of(running) for running in installed(cluster)]


def _setup_of(running: Installed) -> Setup:
    return Setup(
        documents=_documents_of(running),
        scheduler=running.name,
        flavour=running.flavour,
        # CCE numbers its add-on apart from upstream.
        version=running.version if running.flavour == "upstream" else "",
        flags=running.flags,
    )


def _documents_of(running: Installed) -> tuple[Document, ...]:
    if running.config is not None:
        return (Document(running.key.removesuffix(".gz"), running.config),)
    if not running.uses_defaults:
        return ()
    speaks = dialect(running.name)
    return ((speaks.built_in or speaks.default)(_release(speaks, running.flavour, running.version)[0]),)


def read_setup(setup: Setup, cluster: Cluster | None = None) -> Reading:
    """One pass over a setup, whose `found` is the config that counts."""
    return _read(setup, cluster)[0]


def _read(setup: Setup, cluster: Cluster | None) -> tuple[Reading, Resolved]:
    cluster = cluster or Cluster()
    schedulers = installed(cluster)
    found = _configs(setup)
    scheduler = found[0].scheduler if found else _scheduler_without_config(setup, cluster, schedulers)
    speaks = dialect(scheduler)
    profiles = profile_names(speaks.choose(found).node.plain()) if found and scheduler == KUBE else ()
    running = counterpart(cluster, schedulers, scheduler, {document.name for document in setup.documents}, profiles)
    live = _setup_of(running)
    version, notes = setup.version or live.version, [] if setup.version else _version_notes(speaks, running)
    unmodelled = []
    if not found:
        stock = default_setup(scheduler, setup.flavour or live.flavour or "upstream", version)
        if not live.documents and cluster.nodes:
            lacking = f"{speaks.title}'s own config, which is not in the snapshot: the stock config is assumed"
            if file := running.config_file:
                unmodelled.append(f"{lacking}, though its pod reads {file:.200}. Give that file as the config")
            else:
                notes.append(lacking)
        notes += [
            f"The second kube-scheduler in {other.config_map or other.pod}, which is not simulated"
            for other in schedulers
            if scheduler == KUBE and other.is_second and other != running
        ]
        setup = structs.replace(setup, documents=(*(live.documents or stock.documents), *setup.documents))
        found = _configs(structs.replace(setup, scheduler=scheduler))
        if not found:
            raise _no_config(setup.documents[0], scheduler)
    config = speaks.choose(found)
    release, exact = _release(speaks, setup.flavour or speaks.flavour_of(config) or live.flavour, version)
    flags = {name.lstrip("-"): value for name, value in (*live.flags.items(), *setup.flags.items())}
    reading = Reading(setup=setup, cluster=cluster, title=speaks.title, release=release, flags=flags, found=config)
    reading.assumed += notes
    reading.unmodelled += unmodelled
    if not exact:
        reading.assumed.append(f"{speaks.title} {version}, which runs as {release}, the nearest modelled version")
        cause = f"{speaks.title} {version} is not modelled, so it runs as {release}, the nearest version that is."
        reading.remarks.append(Remark("version-unmodelled", "note", cause))
    reading.remarks += _unread_flags(flags, known_flags(scheduler))
    return reading, speaks.read(reading)


def _version_notes(speaks: Dialect, running: Installed) -> list[str]:
    unknown = f"{speaks.title}'s version, which the snapshot does not show"
    if running.version_from_nodes:
        return [f"{unknown}: that of the newest kubelet, {running.version}, is assumed"]
    if running.pod and not running.version and running.flavour == "upstream":
        return [f"{unknown}: the newest modelled is assumed"]
    return []


def _unread_flags(flags: Iterable[str], known: Collection[str]) -> Iterator[Remark]:
    for name in islice((each for each in flags if each not in known), limits.LISTED_NAMES.most):
        near = get_close_matches(name[:100], known, n=1, cutoff=0.8)
        cause = f"The flag {name:.100} changes nothing in a run." + (f" Did you mean {near[0]}?" if near else "")
        yield Remark("flag-ignored", "warning" if near else "note", cause)


def _configs(setup: Setup) -> list[Found]:
    found = find_configs(setup, list(_DIALECTS.values()))
    wanted = [each for each in found if setup.scheduler in ("", each.scheduler)]
    for each in found:
        where = each.layer.file, f"line {each.layer.line(each.node.line)}"
        if not wanted:
            raise InputError(f"this is a config for {each.scheduler}, not for {setup.scheduler}", *where)
        if not setup.scheduler and each.scheduler != found[0].scheduler:
            raise InputError(f"there are configs for {found[0].scheduler} and {each.scheduler}; give one", *where)
    return wanted


def _scheduler_without_config(setup: Setup, cluster: Cluster, schedulers: list[Installed]) -> str:
    with_queues = {each.layer.document for each in find_objects(setup, "Queue")}
    for number, document in enumerate(setup.documents):
        if number not in with_queues:
            raise _no_config(document, setup.scheduler)
    if setup.scheduler or with_queues:
        return setup.scheduler or "volcano"
    if not schedulers:
        raise InputError("there is no config, and no node of a cluster; give a dump, a config or --scheduler")
    return main_scheduler(cluster, schedulers)


def _no_config(document: Document, scheduler: str) -> InputError:
    return InputError(
        f"this holds no config for {scheduler or 'a scheduler'}. Volcano's has `actions` and `tiers`, kube-scheduler's "
        "`kind: KubeSchedulerConfiguration`, and YuniKorn's `partitions`; each may be in a ConfigMap or Helm values",
        document.name,
    )


def _release(speaks: Dialect, flavour: str, version: str) -> tuple[Release, bool]:
    if flavour and flavour not in speaks.flavours:
        raise InputError(f"{speaks.title} has no flavour {flavour!r:.40}; choose from {', '.join(speaks.flavours)}")
    modelled, exact = nearest(version, speaks.versions, every_patch=speaks.every_patch)
    return Release(modelled, flavour or "upstream"), exact


def _findings(reading: Reading) -> list[Finding]:
    distinct = {(each.cause, each.file, each.line): each for each in reading.remarks}.values()
    ordered = sorted(distinct, key=lambda each: (SEVERITIES.index(each.severity), each.line or 0))
    findings = []
    for number, remark in enumerate(ordered):
        # Each cure holds a copy of the text, so only the first ones are worked out.
        mend = remark.mend if number < _MOST_CURES or not remark.mend else replace(remark.mend, change=None)
        findings.append(
            Finding(
                code=remark.code,
                severity=remark.severity,
                message=remark.cause,
                objects=[f"{remark.file}:{remark.line}"] if remark.line else [],
                cure=editing.cure(reading.setup, mend) if mend else None,
            )
        )
    return findings
