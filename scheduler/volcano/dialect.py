"""Volcano, as `scheduler.setups` sees it."""

from scheduler.config.dialect import Dialect
from scheduler.config.setup import Document
from scheduler.config.versions import Release
from scheduler.volcano import cce
from scheduler.volcano.config import read
from scheduler.volcano.options import OPTIONS
from scheduler.volcano.plugins import ACTIONS, NPU_PARAMETERS, PLUGINS
from scheduler.volcano.presets import RECIPES
from scheduler.volcano.switches import SWITCHES
from scheduler.volcano.versions import VERSIONS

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


def _default(release: Release) -> Document:
    if release.flavour == "cce":
        return cce.default_document()
    queues = "capacity" if release.version[:2] == (1, 10) else "proportion"
    return Document("volcano-scheduler.conf", _SHIPPED.format(queues=queues))


def _built_in(release: Release) -> Document:
    lines = _SHIPPED.format(queues="proportion").splitlines(keepends=True)
    return Document("volcano-scheduler.conf", "".join(e for e in lines if "binpack" not in e and "enable" not in e))


DIALECT = Dialect(
    title="Volcano",
    versions=VERSIONS,
    read=read,
    default=_default,
    built_in=_built_in,
    recipes=RECIPES,
    tables={
        "Plugin": PLUGINS,
        "Action": ACTIONS,
        "Setting": {"flags of the process": OPTIONS, "beside `name`": SWITCHES, "init-params": NPU_PARAMETERS},
    },
    flavours=("upstream", "cce"),
    flavour_of=cce.flavour_of,
)
