"""The controllers that only some clusters have."""

from typing import TYPE_CHECKING

from scheduler.config.resolved import Resolved
from scheduler.snapshot.scenario import Scenario
from scheduler.timeline import descheduling
from scheduler.timeline.ascend.controller import FaultRescheduling
from scheduler.timeline.controller import Controller
from scheduler.volcano.policies.ascend.settings import Settings
from scheduler.volcano.tiers import VolcanoConfig

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline


def controllers(timeline: "Timeline") -> list[Controller]:
    """They hear each piece of news before the workloads' own controllers do."""
    ascend = Settings.of(timeline.config) if isinstance(timeline.config, VolcanoConfig) else None
    return [*([FaultRescheduling(timeline, ascend)] if ascend else []), *descheduling.controllers(timeline)]


def moves_pods(config: Resolved, scenario: Scenario) -> bool:
    """Whether one of them would act in a scenario that has no events."""
    return bool(scenario.descheduler) or (scenario.until is not None and descheduling.is_configured(config))
