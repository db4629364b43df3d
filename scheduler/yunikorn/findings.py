"""Troubles that only a run shows."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

from msgspec import structs

from scheduler.config import editing
from scheduler.config.reading import Mend
from scheduler.model.result import Cure, Finding
from scheduler.yunikorn import workloads
from scheduler.yunikorn.applications import Application, Ask
from scheduler.yunikorn.books import Books
from scheduler.yunikorn.config import BACKOFF, PREEMPTION
from scheduler.yunikorn.properties import BACKOFF_ASKS
from scheduler.yunikorn.queues import Queue
from scheduler.yunikorn.reasons import starved
from scheduler.yunikorn.workloads import MOST_OBJECTS, MOST_OF_A_CODE

_MANY_ALIKE = 5
_MANY_ATTEMPTS = 25


def findings(books: Books) -> list[Finding]:
    state = books.state
    pods = {pod.key: pod for pod in state.cluster.pods} | state.created
    return [
        *workloads.check(structs.replace(state.cluster, pods=list(pods.values())), books.config),
        *_repeated_failures(books),
        *_starved_asks(books),
        *_preemption_hopes(books),
    ]


def _repeated_failures(books: Books) -> Iterator[Finding]:
    """One for each queue, since that is where the cure is set."""
    history = books.history
    by_queue: dict[str, list[Application]] = defaultdict(list)
    for key, attempts in history.attempts.most_common():
        app = history.apps[key]
        if attempts >= _MANY_ATTEMPTS and history.alike_failures.get(key, 0) >= _MANY_ALIKE:
            by_queue[app.queue.path] += [app] if app.backoff_until == -inf else []
    for apps in [each for each in by_queue.values() if each][:MOST_OF_A_CODE]:
        worst, queue = apps[0], apps[0].queue
        others = f" {len(apps) - 1:,} more of the applications in {queue.path} do the same." if apps[1:] else ""
        cost = "An ask that would fit then waits for as long as one before it keeps failing."
        cure = _set_backoff(queue, "1", cost)
        if books.config.version < BACKOFF:
            cure = Cure(summary=f"Upgrade to 1.8 or later. {cure.summary}")
        yield Finding(
            code="repeated-failed-asks",
            severity="warning",
            message=(
                f"{history.alike_failures[worst.key]:,} asks of {worst.key} were alike and fitted no node, yet each "
                f"was tried again in every cycle: about {history.attempts[worst.key]:,} attempts.{others}"
            ),
            objects=[*(app.key for app in apps[:MOST_OBJECTS]), queue.path],
            cure=cure,
        )


def _starved_asks(books: Books) -> Iterator[Finding]:
    by_queue: dict[Queue, list[Ask]] = defaultdict(list)
    for app in books.apps.values():
        if app.priorities and (fitting := [ask for ask in app.asks if starved(books, ask) and _would_fit(books, ask)]):
            by_queue[app.queue] += fitting
    for queue, asks in list(by_queue.items())[:MOST_OF_A_CODE]:
        apart = "Or give unlike pods applications of their own."
        yield Finding(
            code="ask-starved",
            severity="warning",
            message=(
                f"{asks[0].pod.key} would fit, but is never tried: each visit to {asks[0].app.key} ends at the asks "
                f"that fail before it. Pods held so in {queue.path}: {len(asks):,}."
            ),
            objects=[ask.pod.key for ask in asks[:MOST_OBJECTS]],
            cure=_set_backoff(queue, "0", apart) if queue.backoff else Cure(summary=f"Drop the what-if. {apart}"),
        )


def _would_fit(books: Books, ask: Ask) -> bool:
    held = ask.app.over_quota(ask.demand) or ask.app.queue.capped_by(ask.demand)
    return not held and bool((books.nodes.fit(ask.pod.template).mask() & books.nodes.open).any())


def _set_backoff(queue: Queue, threshold: str, remark: str) -> Cure:
    where = queue.path if queue.managed else f"the childtemplate that {queue.path} is made from"
    summary, place = f'Set {BACKOFF_ASKS} to "{threshold}" in {where}. {remark}', queue.settings_at()
    if place is None:
        return Cure(summary=summary)
    return editing.cure(place.reading.setup, Mend(summary, place["properties"][BACKOFF_ASKS].put(threshold)))


def _preemption_hopes(books: Books) -> Iterator[Finding]:
    if victims := books.history.opted_out_victims:
        yield Finding(
            code="opt-out-overridden",
            severity="note",
            message=f"{victims[0]} was preempted although it opts out: that only makes a pod the last to be chosen.",
            objects=victims[:MOST_OBJECTS],
            cure=Cure(summary="Give its queue a guarantee that covers it, or `preemption.policy: disabled`."),
        )
    waiting = [app for app in books.apps.values() if app.priorities and app.may_run()]
    if not waiting or books.config.version < PREEMPTION or not books.config.partition.preemption:
        return
    lowest: dict[Queue, int] = {}
    for ask in books.asks.values():
        if ask.row >= 0:
            lowest[ask.app.queue] = min(ask.priority, lowest.get(ask.app.queue, ask.priority))
    if outranking := [app for app in waiting if max(app.priorities) > lowest.get(app.queue, inf)]:
        yield Finding(
            code="priority-does-not-preempt",
            severity="note",
            message=(
                f"{outranking[0].key} waits while pods of lower priority run in {outranking[0].queue.path}. "
                "YuniKorn never preempts within one queue."
            ),
            objects=[app.key for app in outranking[:MOST_OBJECTS]],
            cure=Cure(summary="If they should make way, give the urgent work a queue of its own, with a guarantee."),
        )
