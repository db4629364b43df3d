"""Why a pod waits: in YuniKorn's words where it has any, and as the sum behind them."""

from collections import Counter

import numpy as np

from scheduler.model.columns import ALL, Mask
from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import format_quantity
from scheduler.placement.refusals import refusals
from scheduler.placement.view import Fit
from scheduler.yunikorn import metadata
from scheduler.yunikorn.applications import Ask
from scheduler.yunikorn.books import Books
from scheduler.yunikorn.gangs import Gangs
from scheduler.yunikorn.nodes import ROOM
from scheduler.yunikorn.resources import overrun, printed, spelled

NO_ROOM = "request is waiting for cluster resources become available"
_DROPPED = "YuniKorn dropped this pod's ask when its placeholders timed out after a restart; delete the pod"


def refused_by_nodes(pod: Pod, fit: Fit, scope: Mask) -> str:
    return _with_id(pod, _filter_failures(fit, scope))


class Reasons:
    """It is good until the state next changes."""

    def __init__(self, books: Books, gangs: Gangs) -> None:
        self._books, self._gangs = books, gangs
        self._failures: dict[Template, str] = {}

    def of(self, pod: Pod) -> str:
        books = self._books
        if books.history.has_failed(pod):
            return books.history.failed[pod.key]
        ask = books.asks.get(pod.key)
        return self._of_ask(ask) if ask else metadata.held_back(pod, books.state.cluster)

    def limit(self, ask: Ask) -> tuple[str, str]:
        """The queue whose limit holds the ask, if one does, and the sum."""
        app = ask.app
        if not app.may_run():
            if queue := app.queue.full_for(app.id):
                return queue.path, f"{queue.path} runs {len(queue.running)} of {queue.max_applications} applications."
            full = next(each for each in app.quotas if each.full_for(app.id))
            count = f"{len(full.running)} of {full.limit.max_applications}"
            return full.queue.path, f"In {full.queue.path}, {full.who} runs {count} applications."
        if not ask.pending:
            return "", ""
        if quota := app.over_quota(ask.demand):
            total = _sum(quota.limit.resources, quota.used, ask.demand)
            return quota.queue.path, f"{total}, the limit of {quota.who} in {quota.queue.path}."
        if queue := app.queue.capped_by(ask.demand):
            total = _sum(queue.max, queue.allocated, ask.demand)
            return (queue.path, f"{total}, the max of {queue.path}.") if queue.parent else ("", f"{total}, all nodes.")
        if ask.reserved >= 0:
            free = spelled(self._books.nodes.available(ask.reserved, ask.demand))
            node = self._books.state.nodes.names[ask.reserved]
            return "", f"It asks for {spelled(ask.demand)}, and has reserved {node}, which has {free} free."
        return "", ""

    def _of_ask(self, ask: Ask) -> str:
        app, pod, nodes = ask.app, ask.pod, self._books.nodes
        request = f"Request '{pod.uid or pod.key}'"
        if ask.dropped:
            return _DROPPED
        if not app.may_run():
            where = "the queue" if app.queue.full_for(app.id) else "the user's or group's quota"
            return f"Application {app.id} is not runnable: {where} is at its maximum of running applications"
        if not ask.pending:
            return f"Application {app.id} is waiting for its placeholders to be allocated"
        if self._gangs.awaits_placeholder(ask):
            if not app.placeholders.get(ask.group):
                return f"{request} names no task group of application {app.id}, and waits for its placeholders to go"
            return f"{request} is waiting to replace a placeholder of task group '{ask.group}'"
        if app.over_quota(ask.demand):
            return f"{request} exceeds the available user quota {_amounts(ask, app.user_headroom())}"
        if app.queue.capped_by(ask.demand):
            return f"{request} does not fit in queue '{app.queue.path}' {_amounts(ask, app.queue.headroom())}"
        if starved(self._books, ask):
            return f"{request} is not tried, because the asks before it in application {app.id} keep failing"
        kind = nodes.kind(pod.template)
        if kind not in self._failures:
            self._failures[kind] = _filter_failures(nodes.fit(kind), nodes.open)
        return _with_id(pod, self._failures[kind])


def starved(books: Books, ask: Ask) -> bool:
    """Whether the visits to its application end before they reach it."""
    app = ask.app
    cut_short = app.backoff_until >= books.now or (app.spark and books.config.spark_at_once and app.failures > 0)
    return cut_short and ask.pending and ask.reserved < 0 and not ask.failed


def _amounts(ask: Ask, available: Resources) -> str:
    return f"(requested {printed(ask.demand)}, available {printed(available)})"


def _with_id(pod: Pod, failures: str) -> str:
    return f"Unschedulable request '{pod.uid or pod.key}': {failures}" if failures else NO_ROOM


def _filter_failures(fit: Fit, scope: Mask) -> str:
    """Kubernetes' filters are asked only about nodes that have room."""
    for check in fit.checks[ROOM][0]:
        scope = scope & check.admits(ALL)
    plugins = {id(check): name for name, members in fit.checks.items() for check in members[0]}
    counts: Counter[str] = Counter()
    for each in refusals(fit.checks, scope):
        counts[f"failed plugin: '{plugins[id(each.check)]}'\n{each.check.reason}"] += int(np.count_nonzero(each.nodes))
    return "".join(f"{cause} ({count}x); " for cause, count in sorted(counts.items()) if count)


def _sum(bound: Resources, used: Resources, asked: Resources) -> str:
    name = overrun(bound, used, asked)
    held, more, most = (format_quantity(name, each.get(name, 0)) for each in (used, asked, bound))
    return f"{name}: {held} allocated + {more} asked > {most}"
