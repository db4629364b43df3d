"""Volcano's spec."""

from collections.abc import Callable, Iterator
from functools import partial

from scheduler.config.controls import Value
from scheduler.config.setup import Document
from scheduler.config.versions import Release
from scheduler.findings.cures import cure_by_controls
from scheduler.findings.packing import CURED_WEIGHT
from scheduler.framework.finished_run import FinishedRun
from scheduler.framework.spec import SchedulerSpec
from scheduler.model.cluster import Cluster
from scheduler.model.devices import VGPU_MEMORY
from scheduler.model.pods import Template
from scheduler.model.quantities import VGPU_CORES
from scheduler.model.result import Cure, Finding
from scheduler.model.words import listed
from scheduler.schedulers.volcano.actions.registry import ACTIONS
from scheduler.schedulers.volcano.checks import admission, queues, shares, volumes
from scheduler.schedulers.volcano.config import cce
from scheduler.schedulers.volcano.config.chart import CHART
from scheduler.schedulers.volcano.config.options import OPTIONS
from scheduler.schedulers.volcano.config.plugin_flags import PLUGIN_FLAGS
from scheduler.schedulers.volcano.config.presets import RECIPES
from scheduler.schedulers.volcano.config.reader import read
from scheduler.schedulers.volcano.controllers.registry import controllers
from scheduler.schedulers.volcano.controllers.shuffle import victim_tiers
from scheduler.schedulers.volcano.plugins.ascend.settings import NPU_PARAMETERS
from scheduler.schedulers.volcano.plugins.registry import PLUGINS
from scheduler.schedulers.volcano.resolved import VolcanoConfig
from scheduler.schedulers.volcano.scheduler import VolcanoScheduler
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.versions import PRE_RELEASES, VERSIONS

_SHIPPED = """\
actions: "enqueue, allocate, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
    enablePreemptable: false
  - name: conformance
- plugins:
  - name: overcommit
  - name: drf
    enablePreemptable: false
  - name: predicates
  - name: {queues}
  - name: nodeorder
  - name: binpack
"""
_CHECKS = (
    admission.stale_groups,
    shares.small_shares,
    queues.missing_queues,
    volumes.missing_drivers,
    queues.overfull_topologies,
)


def _default(release: Release) -> Document:
    if release.flavour == "cce":
        return cce.default_document()
    plugin = "capacity" if release.version[:2] == (1, 10) else "proportion"
    return Document("volcano-scheduler.conf", _SHIPPED.format(queues=plugin))


def _built_in(release: Release) -> Document:
    lines = _SHIPPED.format(queues="proportion").splitlines(keepends=True)
    kept = (line for line in lines if "binpack" not in line and "enable" not in line)
    return Document("volcano-scheduler.conf", "".join(kept))


def _packing_cure(run: FinishedRun, resources: list[str], pods: list[Template]) -> Cure:
    binpack = run.scheduler.scorers(pods[0]).get("binpack")
    weight = int(max(binpack.weight if binpack else 0, CURED_WEIGHT))
    changes: dict[str, Value] = {"plugins.binpack": True, "binpack.weight": weight}
    changes |= {f"binpack.resources.{name}": CURED_WEIGHT for name in resources}
    summary = f"List {listed(resources)} in `binpack.resources` with weight {CURED_WEIGHT}"
    return cure_by_controls(f"{summary}, at `binpack.weight` {weight}.", run.setup, run.state.cluster, changes)


def _reads_every_pod(cluster: Cluster, config: VolcanoConfig) -> bool:
    names = {plugin.name for plugin in config.plugins}
    is_limited = any(queue.node_group_limits for queue in (*cluster.queues, *config.queues))
    return config.version >= (1, 16) and ("usage" in names or ("nodegroup" in names and is_limited))


def _unscored_resources(config: VolcanoConfig) -> tuple[str, ...]:
    """What `GetIgnoredDevices` of the virtual GPUs keeps out of every pod's and node's resources."""
    return (VGPU_MEMORY, VGPU_CORES) if config.version < (1, 13) else ()


def _with_session(check: Callable[[FinishedRun, Session], Iterator[Finding]], run: FinishedRun) -> Iterator[Finding]:
    assert isinstance(run.scheduler, VolcanoScheduler)
    return check(run, run.scheduler.session)


SPEC = SchedulerSpec(
    title="Volcano",
    versions=VERSIONS,
    pre_releases=PRE_RELEASES,
    read=read,
    start=VolcanoScheduler,
    default=_default,
    built_in=_built_in,
    installers=(CHART,),
    recipes=RECIPES,
    tables={
        "Plugin": PLUGINS,
        "Action": ACTIONS,
        "Setting": {"flags of the process": OPTIONS, "beside `name`": PLUGIN_FLAGS, "init-params": NPU_PARAMETERS},
    },
    reads_every_pod=_reads_every_pod,
    unscored_resources=_unscored_resources,
    flavour_of=cce.flavour_of,
    controllers=controllers,
    moves_pods=lambda config: bool(victim_tiers(config)),
    checks=tuple(partial(_with_session, check) for check in _CHECKS),
    packing_cure=_packing_cure,
)
