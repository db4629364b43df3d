"""Volcano's plugins that weigh nodes by their load, NUMA cells, GPU cards, resources and pool."""

from scheduler.config.entries import PluginEntry
from scheduler.volcano.node_plugins.deviceshare import DEVICESHARE
from scheduler.volcano.node_plugins.node_pool import NODE_POOL_AFFINITY
from scheduler.volcano.node_plugins.numa import NUMA_AWARE
from scheduler.volcano.node_plugins.strategy import RESOURCE_STRATEGY_FIT
from scheduler.volcano.node_plugins.usage import USAGE

NODE_PLUGINS: dict[str, PluginEntry] = {
    "usage": USAGE,
    "numa-aware": NUMA_AWARE,
    "deviceshare": DEVICESHARE,
    "resource-strategy-fit": RESOURCE_STRATEGY_FIT,
    "nodepoolaffinity": NODE_POOL_AFFINITY,
}
