"""The table of Volcano's plugins, by the name that a config gives each. Mirrors `plugins/factory.go`."""

from scheduler.config.arguments import Argument, PerResource
from scheduler.config.entries import Entry
from scheduler.config.versions import Release, Span
from scheduler.plugins.binpack import Binpack
from scheduler.schedulers.volcano.plugins.ascend.plugin import NpuPlugin
from scheduler.schedulers.volcano.plugins.ascend.settings import NPU_PREFIX
from scheduler.schedulers.volcano.plugins.base import RECORDED, SOURCE, UNMODELLED, VolcanoPlugin
from scheduler.schedulers.volcano.plugins.capacity import CapacityPlugin
from scheduler.schedulers.volcano.plugins.cdp import CooldownPlugin
from scheduler.schedulers.volcano.plugins.conformance import ConformancePlugin
from scheduler.schedulers.volcano.plugins.deviceshare import DEVICESHARE
from scheduler.schedulers.volcano.plugins.dra_quota import DRA_ARGUMENTS
from scheduler.schedulers.volcano.plugins.drf import DrfPlugin
from scheduler.schedulers.volcano.plugins.fields import Duration
from scheduler.schedulers.volcano.plugins.gang import GangPlugin
from scheduler.schedulers.volcano.plugins.network_topology_aware import NETWORK_TOPOLOGY_AWARE
from scheduler.schedulers.volcano.plugins.nodegroup import NodeGroupPlugin
from scheduler.schedulers.volcano.plugins.nodeorder import NODE_ORDER
from scheduler.schedulers.volcano.plugins.nodepoolaffinity import NODE_POOL_AFFINITY
from scheduler.schedulers.volcano.plugins.numaaware import NUMA_AWARE
from scheduler.schedulers.volcano.plugins.overcommit import OvercommitPlugin
from scheduler.schedulers.volcano.plugins.pdb import PdbPlugin
from scheduler.schedulers.volcano.plugins.predicates import PREDICATES
from scheduler.schedulers.volcano.plugins.priority import PriorityPlugin
from scheduler.schedulers.volcano.plugins.proportion import ProportionPlugin
from scheduler.schedulers.volcano.plugins.rescheduling import RESCHEDULING
from scheduler.schedulers.volcano.plugins.resource_strategy_fit import RESOURCE_STRATEGY_FIT
from scheduler.schedulers.volcano.plugins.resourcequota import ResourceQuotaPlugin
from scheduler.schedulers.volcano.plugins.sla import SlaPlugin
from scheduler.schedulers.volcano.plugins.task_topology import TASK_TOPOLOGY
from scheduler.schedulers.volcano.plugins.tdm import TDM
from scheduler.schedulers.volcano.plugins.usage import USAGE

PLUGINS: dict[str, VolcanoPlugin] = {
    "priority": VolcanoPlugin(
        RECORDED,
        "Takes jobs and pods of higher priority first, and lets them preempt lower ones.",
        session_plugin=PriorityPlugin,
        steady=True,
    ),
    "gang": VolcanoPlugin(
        RECORDED, "Binds a job's pods only once enough of them fit.", session_plugin=GangPlugin, steady=True
    ),
    "conformance": VolcanoPlugin(SOURCE, "Shields system pods from eviction.", session_plugin=ConformancePlugin),
    "pdb": VolcanoPlugin(
        SOURCE,
        "Keeps evictions within disruption budgets.",
        span=Span((1, 9)),
        session_plugin=PdbPlugin,
        hooks=("Victim",),
    ),
    "sla": VolcanoPlugin(
        SOURCE,
        "Lets a job that has waited too long go first.",
        arguments=(Duration("sla-waiting-time", "", label="Longest wait", note="Such as 1h30m."),),
        session_plugin=SlaPlugin,
        steady=True,
    ),
    "overcommit": VolcanoPlugin(
        RECORDED,
        "Admits jobs only while the cluster could hold them, with a margin.",
        arguments=(Argument("overcommit-factor", 1.2, support=SOURCE, low=1, label="Overcommit factor"),),
        session_plugin=OvercommitPlugin,
    ),
    "resourcequota": VolcanoPlugin(
        SOURCE,
        "Admits a job only if its minimum fits its namespace's ResourceQuotas.",
        session_plugin=ResourceQuotaPlugin,
    ),
    "drf": VolcanoPlugin(
        RECORDED, "Takes the job with the smallest dominant share first.", session_plugin=DrfPlugin, steady=True
    ),
    "predicates": PREDICATES,
    "proportion": VolcanoPlugin(
        RECORDED, "Shares the cluster among queues by their weights.", session_plugin=ProportionPlugin
    ),
    "capacity": VolcanoPlugin(
        RECORDED,
        "Gives each queue its deserved amount, and lets it borrow up to its limit.",
        span=Span((1, 9)),
        arguments=(
            Argument(
                "ancestorReclaimLevel",
                0,
                span=Span((1, 15)),
                low=0,
                label="Levels of ancestors that count in reclaim",
                note="A queue may reclaim what its ancestors deserve, and loses pods only while they borrow too.",
            ),
            *DRA_ARGUMENTS,
        ),
        session_plugin=CapacityPlugin,
        hooks=("Hierarchy",),
    ),
    "nodeorder": NODE_ORDER,
    "binpack": VolcanoPlugin(
        RECORDED,
        "Prefers the nodes that a pod would leave fullest.",
        scorers={
            "binpack": Entry(
                Binpack,
                weight=Argument("binpack.weight", lambda release: 10 if release.flavour == "cce" else 1),
                resources=PerResource("binpack", {"cpu": 1, "memory": 1}),
            )
        },
    ),
    "usage": USAGE,
    "numa-aware": NUMA_AWARE,
    "deviceshare": DEVICESHARE,
    "resource-strategy-fit": RESOURCE_STRATEGY_FIT,
    "nodepoolaffinity": NODE_POOL_AFFINITY,
    "nodegroup": VolcanoPlugin(
        RECORDED,
        "Ties queues to groups of nodes.",
        span=Span((1, 9)),
        arguments=(
            Argument("strict", True, span=Span((1, 13)), label="Refuse nodes without a group"),
            Argument("enablePreferredOrder", False, span=Span((1, 15)), support=SOURCE, label="Rank preferred groups"),
        ),
        session_plugin=NodeGroupPlugin,
        hooks=("Hierarchy",),
    ),
    "network-topology-aware": NETWORK_TOPOLOGY_AWARE,
    "rescheduling": RESCHEDULING,
    f"{NPU_PREFIX}VERSION": VolcanoPlugin(
        SOURCE, "Ascend MindCluster's placement and fault rescheduling.", session_plugin=NpuPlugin
    ),
    "cdp": VolcanoPlugin(
        SOURCE, "Shields pods from eviction during their cooldown time.", session_plugin=CooldownPlugin
    ),
    "task-topology": TASK_TOPOLOGY,
    "tdm": TDM,
    "extender": VolcanoPlugin(UNMODELLED),
    **dict.fromkeys(
        (
            "cce-gpu-topology-predicate",
            "cce-gpu-topology-priority",
            "cce-gpu",
            "xgpu",
            "nodelocalvolume",
            "nodeemptydirvolume",
            "nodeCSIscheduling",
            "networkresource",
            "lifecycle",
            "oversubscription",
        ),
        VolcanoPlugin(UNMODELLED, span=Span(flavour="cce")),
    ),
}


def nameable_plugins(release: Release) -> dict[str, VolcanoPlugin]:
    """The plugins of a release that a config names exactly as this table does."""
    return {name: entry for name, entry in PLUGINS.items() if release in entry.span and NPU_PREFIX not in name}


def entry_name(name: str) -> str:
    """A configured plugin's key in `PLUGINS`. Only the NPU plugin's differs, as its name holds its version."""
    return f"{NPU_PREFIX}VERSION" if name.startswith(NPU_PREFIX) else name
