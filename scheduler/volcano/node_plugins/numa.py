"""numa-aware."""

from scheduler.config.arguments import Argument, Standing
from scheduler.config.entries import Entry, PluginEntry
from scheduler.filters.numa import NumaPolicy
from scheduler.scorers.numa import FewestCells
from scheduler.volcano.node_plugins.context import FILTERED

NUMA_AWARE = PluginEntry(
    Standing.RECORDED,
    "Holds Guaranteed pods to the nodes' topology policies, and prefers the fewest NUMA cells.",
    filters={"numa-aware": Entry(NumaPolicy)},
    scorers={"numa-aware": Entry(FewestCells, when=FILTERED, weight=Argument("weight", 1))},
)
