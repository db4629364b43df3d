"""Why a pod is pending: YuniKorn's own message where it has one, and the arithmetic behind a limit."""

from collections import Counter

import numpy as np

from scheduler.framework.filter_failures import filter_failures
from scheduler.framework.fits import Fit
from scheduler.model.columns import ALL, Mask
from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import format_quantity
from scheduler.schedulers.yunikorn import metadata
from scheduler.schedulers.yunikorn.applications import Ask
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.placeholders import PlaceholderManager
from scheduler.schedulers.yunikorn.plugins import ROOM
from scheduler.schedulers.yunikorn.resources import exceeded_resource, format_map, format_pairs

NO_ROOM = "request is waiting for cluster resources become available"
_DROPPED = "YuniKorn dropped this pod's ask when its placeholders timed out after a restart; delete the pod"


def unschedulable_message(pod: Pod, fit: Fit, scope: Mask) -> str:
    return _with_id(pod, _filter_failures(fit, scope))


class PendingReasons:
    """Caches its answers, so it is valid only until the state changes."""

    def __init__(self, partition: PartitionContext, placeholders: PlaceholderManager) -> None:
        self._partition, self._placeholders = partition, placeholders
        self._failures: dict[tuple[Template, int], str] = {}

    def of(self, pod: Pod) -> str:
        partition = self._partition
        if partition.history.has_failed(pod):
            return partition.history.failed[pod.key][1]
        ask = partition.asks.get(pod.key)
        return self._of_ask(ask) if ask else metadata.hold_reason(pod, partition.state.cluster)

    def limit(self, ask: Ask) -> tuple[str, str]:
        """Return the path of the queue whose limit blocks the ask, if any, and the arithmetic."""
        app = ask.app
        if not app.may_run():
            if queue := app.queue.full_for(app.id):
                return queue.path, f"{queue.path} runs {len(queue.running)} of {queue.max_applications} applications."
            full = next(quota for quota in app.quotas if quota.full_for(app.id))
            count = f"{len(full.running)} of {full.limit.max_applications}"
            return full.queue.path, f"In {full.queue.path}, {full.subject} runs {count} applications."
        if not ask.pending:
            return "", ""
        if quota := app.over_quota(ask.demand):
            total = _arithmetic(quota.limit.resources, quota.used, ask.demand)
            return quota.queue.path, f"{total}, the limit of {quota.subject} in {quota.queue.path}."
        if queue := app.queue.capped_by(ask.demand):
            total = _arithmetic(queue.max, queue.allocated, ask.demand)
            return (queue.path, f"{total}, the max of {queue.path}.") if queue.parent else ("", f"{total}, all nodes.")
        if ask.reserved >= 0:
            free = format_pairs(self._partition.nodes.available(ask.reserved, ask.demand))
            node = self._partition.state.nodes.names[ask.reserved]
            return "", f"It asks for {format_pairs(ask.demand)}, and has reserved {node}, which has {free} free."
        return "", ""

    def _of_ask(self, ask: Ask) -> str:
        app, pod, nodes = ask.app, ask.pod, self._partition.nodes
        request = f"Request '{pod.uid or pod.key}'"
        if ask.dropped:
            return _DROPPED
        if not app.may_run():
            where = "the queue" if app.queue.full_for(app.id) else "the user's or group's quota"
            return f"Application {app.id} is not runnable: {where} is at its maximum of running applications"
        if not ask.pending:
            return f"Application {app.id} is waiting for its placeholders to be allocated"
        if self._placeholders.awaits_placeholder(ask):
            if not app.placeholders.get(ask.group):
                return f"{request} names no task group of application {app.id}, and waits for its placeholders to go"
            return f"{request} is waiting to replace a placeholder of task group '{ask.group}'"
        if app.over_quota(ask.demand):
            return f"{request} exceeds the available user quota {_amounts(ask, app.user_headroom())}"
        if app.queue.capped_by(ask.demand):
            return f"{request} does not fit in queue '{app.queue.path}' {_amounts(ask, app.queue.headroom())}"
        if is_starved(self._partition, ask):
            return f"{request} is not tried, because the asks before it in application {app.id} keep failing"
        kind = nodes.representative(pod.template)
        if (kind, ask.reserved) not in self._failures:
            # A reservation does not ask the volume filters, so they may refuse the pod on its reserved node.
            scope = nodes.open | (np.arange(len(nodes.open)) == ask.reserved)
            self._failures[kind, ask.reserved] = _filter_failures(nodes.fit(kind), scope)
        return _with_id(pod, self._failures[kind, ask.reserved])


def is_starved(partition: PartitionContext, ask: Ask) -> bool:
    """Whether the ask is never tried, because its application backs off at the failing asks before it."""
    app = ask.app
    skips_spark = app.spark and partition.config.spark_at_once and app.failures > 0
    cut_short = app.backoff_until >= partition.now or skips_spark
    return cut_short and ask.pending and ask.reserved < 0 and not ask.failed


def _amounts(ask: Ask, available: Resources) -> str:
    return f"(requested {format_map(ask.demand)}, available {format_map(available)})"


def _with_id(pod: Pod, failures: str) -> str:
    return f"Unschedulable request '{pod.uid or pod.key}': {failures}" if failures else NO_ROOM


def _filter_failures(fit: Fit, scope: Mask) -> str:
    """Summarise the filter failures. YuniKorn runs Kubernetes' filters only on nodes that have room."""
    for check in fit.checks[ROOM][0]:
        scope = scope & check.admits(ALL)
    plugins = {id(check): name for name, members in fit.checks.items() for check in members[0]}
    counts: Counter[str] = Counter()
    for failure in filter_failures(fit.checks, scope):
        cause = f"failed plugin: '{plugins[id(failure.check)]}'\n{failure.check.reason}"
        counts[cause] += int(np.count_nonzero(failure.nodes))
    return "".join(f"{cause} ({count}x); " for cause, count in sorted(counts.items()) if count)


def _arithmetic(bound: Resources, used: Resources, asked: Resources) -> str:
    name = exceeded_resource(bound, used, asked)
    held, more, most = (format_quantity(name, amounts.get(name, 0)) for amounts in (used, asked, bound))
    return f"{name}: {held} allocated + {more} asked > {most}"
