"""Findings that need the cluster, or what a run made of it."""

from collections.abc import Iterator
from itertools import islice

from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.diagnosis import admission, ascend, disruption, overlap, packing, queues, shares, skew, slips
from scheduler.diagnosis.gangs import gangs_of
from scheduler.diagnosis.survey import MOST_OF_A_CODE, Survey
from scheduler.model.result import Finding, Result, worst_first
from scheduler.placement.engine import Engine
from scheduler.volcano.engine import VolcanoEngine

_OF_PODS = (
    packing.unpacked_accelerators,
    packing.crowded_accelerators,
    skew.uneven_pods,
    slips.tiny_memory,
    slips.missing_topology_keys,
    slips.unserved_pods,
    disruption.budget_faults,
    disruption.stranded_pods,
)
_OF_GANGS = (overlap.selector_overlaps, ascend.superpod_mismatches, ascend.superpod_blocks, ascend.rescheduling_labels)
_OF_VOLCANO = (admission.stale_groups, shares.small_shares, queues.missing_queues, queues.overfull_topologies)


def diagnose(engine: Engine, setup: Setup, config: Resolved, result: Result) -> list[Finding]:
    """It changes nothing in the engine. Each check gives its first few findings, and the worst come first."""
    checks = _checks(Survey(engine, setup, config, result))
    return worst_first(each for check in checks for each in islice(check, MOST_OF_A_CODE))


def _checks(survey: Survey) -> Iterator[Iterator[Finding]]:
    gangs = gangs_of(survey)
    yield from (check(survey, gangs) for check in _OF_GANGS)
    if isinstance(survey.engine, VolcanoEngine):
        yield from (check(survey, survey.engine.session) for check in _OF_VOLCANO)
    yield from (check(survey) for check in _OF_PODS)
