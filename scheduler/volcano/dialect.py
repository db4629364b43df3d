"""Volcano, as `scheduler.setups` sees it."""

from scheduler.config.dialect import Dialect
from scheduler.config.setup import Document
from scheduler.config.versions import Release
from scheduler.volcano import cce
from scheduler.volcano.config import read
from scheduler.volcano.plugins import ACTIONS, PLUGINS
from scheduler.volcano.presets import RECIPES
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


DIALECT = Dialect(
    title="Volcano",
    versions=VERSIONS,
    read=read,
    default=_default,
    recipes=RECIPES,
    tables={"Plugin": PLUGINS, "Action": ACTIONS},
    flavours=("upstream", "cce"),
    flavour_of=cce.flavour_of,
)
