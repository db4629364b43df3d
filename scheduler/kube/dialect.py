"""kube-scheduler, as `scheduler.setups` sees it."""

from scheduler.config.dialect import Dialect
from scheduler.config.setup import Document
from scheduler.kube.config import read
from scheduler.kube.plugins import PLUGINS, SETTINGS
from scheduler.kube.presets import RECIPES
from scheduler.kube.versions import API_VERSION, KIND, VERSIONS

_SHIPPED = f"""\
apiVersion: {API_VERSION}
kind: {KIND}
profiles:
- schedulerName: default-scheduler
"""

DIALECT = Dialect(
    title="kube-scheduler",
    versions=VERSIONS,
    every_patch=True,
    read=read,
    default=lambda release: Document("kube-scheduler.yaml", _SHIPPED),
    recipes=RECIPES,
    tables={"Plugin": PLUGINS, "Setting": SETTINGS},
)
