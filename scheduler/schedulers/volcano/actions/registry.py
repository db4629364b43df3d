"""The table of Volcano's actions, by the name that a config gives each. Mirrors `actions/factory.go`."""

from collections.abc import Callable
from dataclasses import dataclass

from scheduler.config.arguments import Argument
from scheduler.config.entries import PluginEntry
from scheduler.config.versions import Span
from scheduler.schedulers.volcano.actions.allocate import allocate
from scheduler.schedulers.volcano.actions.backfill import backfill
from scheduler.schedulers.volcano.actions.enqueue import enqueue
from scheduler.schedulers.volcano.actions.preempt import preempt
from scheduler.schedulers.volcano.actions.reclaim import reclaim
from scheduler.schedulers.volcano.plugins.base import RECORDED, SOURCE, UNMODELLED
from scheduler.schedulers.volcano.plugins.fields import IgnoredArgument
from scheduler.schedulers.volcano.session import Session


@dataclass(frozen=True, kw_only=True)
class Action(PluginEntry):
    run: Callable[[Session], None] | None = None
    """None if it is not modelled, and for shuffle, which takes time and so is a controller."""


_ERROR_CACHE = Argument("predicateErrorCacheEnable", True, span=Span((1, 10)), support=SOURCE)
_TOPOLOGY_AWARE = Span((1, 13))
_PREEMPT_TUNING = (
    "topologyAwarePreemptWorkerNum",
    "minCandidateNodesPercentage",
    "minCandidateNodesAbsolute",
    "maxCandidateNodesAbsolute",
)

ACTIONS: dict[str, Action] = {
    "enqueue": Action(RECORDED, run=enqueue),
    "allocate": Action(RECORDED, run=allocate, arguments=(_ERROR_CACHE,)),
    "backfill": Action(RECORDED, run=backfill, arguments=(_ERROR_CACHE,)),
    "preempt": Action(
        RECORDED,
        run=preempt,
        arguments=(
            _ERROR_CACHE,
            Argument("enableTopologyAwarePreemption", False, span=_TOPOLOGY_AWARE, support=UNMODELLED, decisive=False),
            *(IgnoredArgument(key, _TOPOLOGY_AWARE) for key in _PREEMPT_TUNING),
        ),
    ),
    "reclaim": Action(RECORDED, run=reclaim, arguments=(_ERROR_CACHE,)),
    "shuffle": Action(SOURCE),
    "gangpreempt": Action(UNMODELLED, span=Span((1, 15))),
    "gangreclaim": Action(UNMODELLED, span=Span((1, 15))),
}
