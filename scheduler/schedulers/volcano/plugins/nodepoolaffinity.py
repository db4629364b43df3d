"""The arguments of CCE's `nodepoolaffinity` plugin."""

from typing import Any

from scheduler.config.arguments import Argument, Arguments, SupportLevel
from scheduler.config.entries import Entry
from scheduler.config.reader import ConfigCure
from scheduler.config.versions import Span
from scheduler.plugins.nodepoolaffinity import NodePoolAffinity
from scheduler.schedulers.volcano.plugins.base import VolcanoPlugin

_LABEL = Argument("nodepoolaffinity.label", "", label="Node pool label", note="One label, as `key=value`.")


def _check(arguments: Arguments, config: Any) -> None:
    label, cursor, nodes = arguments.read(_LABEL), arguments.cursor.at(_LABEL.steps), arguments.reader.cluster.nodes
    key, equals, value = label.partition("=")
    if not equals:
        cause = f"nodepoolaffinity scores every node 0, because `{_LABEL.key}` is not of the form `key=value`."
        cursor.warn("plugin-idle", cause, ConfigCure(f"Write the pool's label in `{_LABEL.key}`."))
    elif nodes and not any(node.labels.get(key) == value for node in nodes):
        cursor.warn("plugin-idle", f"nodepoolaffinity scores every node 0: none has the label `{label}`.")


NODE_POOL_AFFINITY = VolcanoPlugin(
    SupportLevel.VENDOR,
    "Prefers the nodes of one pool. At its default weight it drowns every other score.",
    span=Span(flavour="cce"),
    scorers={
        "nodepoolaffinity": Entry(NodePoolAffinity, weight=Argument("nodepoolaffinity.weight", 10000), label=_LABEL)
    },
    check=_check,
)
