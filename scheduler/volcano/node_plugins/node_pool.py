"""CCE's nodepoolaffinity."""

from typing import Any

from scheduler.config.arguments import Argument, Arguments, Standing
from scheduler.config.entries import Entry, PluginEntry
from scheduler.config.reading import Mend
from scheduler.config.versions import Span
from scheduler.scorers.node_pool import NodePoolAffinity

_LABEL = Argument("nodepoolaffinity.label", "", label="Node pool label", note="One label, as `key=value`.")


def _check(arguments: Arguments, config: Any) -> None:
    label, place, nodes = arguments.read(_LABEL), arguments.place.at(_LABEL.steps), arguments.reading.cluster.nodes
    key, equals, value = label.partition("=")
    if not equals:
        cause = f"nodepoolaffinity scores every node 0, because `{_LABEL.key}` is not of the form `key=value`."
        place.report("plugin-idle", "warning", cause, Mend(f"Write the pool's label in `{_LABEL.key}`."))
    elif nodes and not any(node.labels.get(key) == value for node in nodes):
        place.report("plugin-idle", "warning", f"nodepoolaffinity scores every node 0: none has the label `{label}`.")


NODE_POOL_AFFINITY = PluginEntry(
    Standing.VENDOR,
    "Prefers the nodes of one pool. At its default weight it drowns every other score.",
    span=Span(flavour="cce"),
    scorers={
        "nodepoolaffinity": Entry(NodePoolAffinity, weight=Argument("nodepoolaffinity.weight", 10000), label=_LABEL)
    },
    check=_check,
)
