"""The definition of a scheduler: how to read its config, how to start it, and where it differs from the others."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

from scheduler.config.editor import Recipe
from scheduler.config.entries import PluginEntry
from scheduler.config.installers import Installer
from scheduler.config.reader import ConfigReader
from scheduler.config.resolved import Resolved, Version
from scheduler.config.setup import Document
from scheduler.config.versions import Release
from scheduler.config.wrappers import Located
from scheduler.errors import InputError
from scheduler.framework.controller import Controller
from scheduler.framework.finished_run import FinishedRun
from scheduler.framework.handle import Handle
from scheduler.framework.scheduler import Options, Scheduler
from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod, Template, group_key
from scheduler.model.result import Cure, Finding, SchedulerId
from scheduler.model.state import State

Config = TypeVar("Config", bound=Resolved)
RunCheck = Callable[[FinishedRun], Iterable[Finding]]


def only_config(found: Sequence[Located]) -> Located:
    first = found[0]
    for other in found[1:]:
        if other.node.plain() != first.node.plain():
            where = f"{first.layer.file}, line {first.layer.line(first.node.line)}"
            cause = f"this is a second config, after that in {where}; give one at a time"
            raise InputError(cause, other.layer.file, f"line {other.layer.line(other.node.line)}")
    return first


class SchedulerSpec(Struct, Generic[Config], frozen=True, kw_only=True):
    title: str
    """The scheduler's name in a sentence."""
    versions: tuple[Version, ...]
    """The versions to offer, among them the newest modelled patch of each minor version."""
    pre_releases: tuple[Version, ...] = ()
    """Those of `versions` that were read before their release. One runs only when it is named."""
    every_patch: bool = False
    """Whether later patches are taken to decide as the modelled ones do."""
    read: Callable[[ConfigReader], Config]
    """Reads the config once, reporting findings and offering controls. It passes on `**common_fields(reader)`."""
    start: Callable[[Cluster, Config, Options, State | None], Scheduler]
    default: Callable[[Release], Document]
    """The config that it ships with."""
    built_in: Callable[[Release], Document] | None = None
    """The config that it runs when given none, if that is not `default`."""
    installers: tuple[Installer, ...] = ()
    """The charts, distributions and clouds that make its config from files of their own."""
    recipes: tuple[Recipe, ...] = ()
    tables: Mapping[str, Mapping[str, PluginEntry]] = field(default_factory=dict)
    """The tables of docs/modelled.md, by the kind of their entries, such as `Plugin`."""
    flavour_of: Callable[[Located], str] = lambda config: ""
    """The flavour that a config's wrapper implies, if any."""
    choose: Callable[[Sequence[Located]], Located] = only_config
    """Picks the config that counts, where the documents hold several."""
    queue_names: Callable[[Sequence[Document]], Iterable[str]] = lambda documents: ()
    """The queues that a config itself defines."""
    job_keys: Callable[[Pod], Iterable[str]] = lambda pod: (group_key(pod),)
    """The keys that a pod's job may have in a stored `Result.jobs`, the likeliest first."""
    keeps_pools_apart: Callable[[Config], bool] = lambda config: False
    """Whether a pod can affect only the nodes that its selectors and tolerations allow. Queues share out all nodes."""
    reads_every_pod: Callable[[Cluster, Config], bool] = lambda cluster, config: False
    """Whether a filter or score depends on more of the other pods than their requests, such as their queue or age."""
    unscored_resources: Callable[[Config], Collection[str]] = lambda config: ()
    """The resources whose weights this version accepts, but which its scorers never see."""
    controllers: Callable[[Handle, Config], list[Controller]] = lambda handle, config: []
    """Its own controllers in a timed run."""
    moves_pods: Callable[[Config], bool] = lambda config: False
    """Whether one of its controllers evicts pods periodically, even in a scenario with no events."""
    checks: tuple[RunCheck, ...] = ()
    """Its own checks, which run after the gang checks of `findings.catalogue` and before its pod checks."""
    packing_cure: Callable[[FinishedRun, list[str], list[Template]], Cure] | None = None
    """The cure that adds these accelerators to bin packing, for these pods."""
    reads_budgets: bool = True
    """Whether its preemption considers PodDisruptionBudgets."""
    spreads_by_default: bool = True
    """Whether it gives default topology spread constraints to the pods of Services and controllers."""
    exact_messages: bool = True
    """Whether a pending pod's reason can be compared with the PodScheduled condition that the real one writes."""


def common_fields(reader: ConfigReader) -> dict[str, Any]:
    """The fields that every `Resolved` has."""
    release = reader.release
    scheduler_id = SchedulerId(reader.found.scheduler, release.flavour, str(release))
    return {"id": scheduler_id, "version": release.version, "flags": reader.flags}
