"""What each queue deserves, holds and waits for, at a cost that does not grow with its jobs."""

from collections import defaultdict

from scheduler.model.result import QueueReport
from scheduler.schedulers.volcano.amounts import Amount, add, in_units
from scheduler.schedulers.volcano.cluster_info import queue_ancestors
from scheduler.schedulers.volcano.plugins.capacity import CapacityPlugin
from scheduler.schedulers.volcano.plugins.quota import QuotaPlugin
from scheduler.schedulers.volcano.session import Session


def queue_shares(session: Session) -> dict[str, QueueReport]:
    """`reports.queue_reports` with only `deserved`, `allocated`, `pending` and `parent`, and without DRA claims."""
    quota, capacity = session.plugins.find(QuotaPlugin), session.plugins.find(CapacityPlugin)
    is_tree, by_queue = capacity is not None and capacity.is_tree, session.cache.totals()
    has_root = is_tree or "root" in by_queue
    allocated: dict[str, Amount] = defaultdict(dict)
    pending: dict[str, Amount] = defaultdict(dict)
    for name, totals in by_queue.items():
        for level in (name, *queue_ancestors(session.queues, name)):
            if has_root or level != "root":
                add(allocated[level], totals.allocated)
                add(add(pending[level], totals.pending), totals.uncreated)
    return {
        name: QueueReport(
            deserved=in_units(quota.attrs[name].deserved) if quota else {},
            allocated=in_units(allocated[name]),
            pending=in_units(pending[name]),
            parent=(queue.parent or "root") if is_tree and name != "root" else "",
        )
        for name, queue in session.queues.items()
        if is_tree or name in allocated
    }
