"""The `numa-aware` plugin's arguments. Mirrors `numaaware.go`."""

from scheduler.config.arguments import Argument
from scheduler.config.entries import Entry
from scheduler.plugins.numaaware import NumaAwareFilter, NumaAwareScorer
from scheduler.schedulers.volcano.plugins.base import RECORDED, VolcanoPlugin
from scheduler.schedulers.volcano.plugins.fields import Derived, predicate_enabled

NUMA_AWARE = VolcanoPlugin(
    RECORDED,
    "Holds Guaranteed pods to the nodes' topology policies, and prefers the fewest NUMA cells.",
    filters={"numa-aware": Entry(NumaAwareFilter)},
    scorers={"numa-aware": Entry(NumaAwareScorer, when=Derived(predicate_enabled), weight=Argument("weight", 1))},
)
