"""Findings that need the cluster, or what a run made of it."""

from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.model.result import Finding, Result
from scheduler.placement.engine import Engine


def diagnose(engine: Engine, setup: Setup, config: Resolved, result: Result) -> list[Finding]:
    return []
