"""The engine: what Volcano, kube-scheduler or YuniKorn would do with a cluster.

The names here are public, and keep working from one release to the next. Everything in the submodules is private.
A name's module is imported when the name is first used, so that a small command need not import the whole engine.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scheduler.analysis.advice.remedies import Remedies, remedies
    from scheduler.analysis.advice.steering import Steering, steer
    from scheduler.analysis.capacity.copies import Capacity, capacity
    from scheduler.analysis.capacity.nodes_needed import NodesNeeded, nodes_needed
    from scheduler.analysis.capacity.rearrangement import Rearrangement, make_room
    from scheduler.analysis.capacity.spare_nodes import SpareNodes, spare_nodes
    from scheduler.analysis.compare.comparison import Comparison, compare
    from scheduler.analysis.compare.differences import Difference
    from scheduler.analysis.lint import LintReport, lint, lint_report
    from scheduler.analysis.tune.goals import Goal
    from scheduler.analysis.tune.tuning import Tuning, tune
    from scheduler.config.controls import Control, ControlError, Preset
    from scheduler.config.edit_log import EditLog
    from scheduler.config.setup import Document, Setup
    from scheduler.errors import InputError
    from scheduler.findings.cures import with_cure
    from scheduler.model.cluster import Cluster
    from scheduler.model.result import Cure, Explanation, Failure, Finding, History, Moment, Result
    from scheduler.scenario.schema import Scenario
    from scheduler.scenario.short_form import ShortWorkload, short_workload
    from scheduler.scenario.text import read_scenario, write_scenario
    from scheduler.setups import (
        VERSIONS,
        apply_preset,
        controls,
        default_setup,
        edit,
        effective,
        lint_config,
        live_setups,
        presets,
        resolve,
    )
    from scheduler.simulation.drills import drill_targets, rehearse_failure
    from scheduler.simulation.explanation import explain, replay
    from scheduler.simulation.metrics import METRICS, Metric
    from scheduler.simulation.reality_check import RealityCheck, reality_check
    from scheduler.simulation.run import Run, cluster_at, simulate
    from scheduler.snapshot.installed_schedulers import Installed, installed
    from scheduler.snapshot.loader import load
    from scheduler.snapshot.reader import Source, read
    from scheduler.snapshot.resources import KUBECTL_COMMANDS, RESOURCES
    from scheduler.snapshot.summary import Summary, summarise
    from scheduler.version import ENGINE_VERSION

__all__ = [
    "ENGINE_VERSION",
    "KUBECTL_COMMANDS",
    "METRICS",
    "RESOURCES",
    "VERSIONS",
    "Capacity",
    "Cluster",
    "Comparison",
    "Control",
    "ControlError",
    "Cure",
    "Difference",
    "Document",
    "EditLog",
    "Explanation",
    "Failure",
    "Finding",
    "Goal",
    "History",
    "InputError",
    "Installed",
    "LintReport",
    "Metric",
    "Moment",
    "NodesNeeded",
    "Preset",
    "RealityCheck",
    "Rearrangement",
    "Remedies",
    "Result",
    "Run",
    "Scenario",
    "Setup",
    "ShortWorkload",
    "Source",
    "SpareNodes",
    "Steering",
    "Summary",
    "Tuning",
    "apply_preset",
    "capacity",
    "cluster_at",
    "compare",
    "controls",
    "default_setup",
    "drill_targets",
    "edit",
    "effective",
    "explain",
    "installed",
    "lint",
    "lint_config",
    "lint_report",
    "live_setups",
    "load",
    "make_room",
    "nodes_needed",
    "presets",
    "read",
    "read_scenario",
    "reality_check",
    "rehearse_failure",
    "remedies",
    "replay",
    "resolve",
    "short_workload",
    "simulate",
    "spare_nodes",
    "steer",
    "summarise",
    "tune",
    "with_cure",
    "write_scenario",
]

_NAMES_BY_MODULE = {
    "analysis.advice.remedies": "Remedies remedies",
    "analysis.advice.steering": "Steering steer",
    "analysis.capacity.copies": "Capacity capacity",
    "analysis.capacity.nodes_needed": "NodesNeeded nodes_needed",
    "analysis.capacity.rearrangement": "Rearrangement make_room",
    "analysis.capacity.spare_nodes": "SpareNodes spare_nodes",
    "analysis.compare.comparison": "Comparison compare",
    "analysis.compare.differences": "Difference",
    "analysis.lint": "LintReport lint lint_report",
    "analysis.tune.goals": "Goal",
    "analysis.tune.tuning": "Tuning tune",
    "config.controls": "Control ControlError Preset",
    "config.edit_log": "EditLog",
    "config.setup": "Document Setup",
    "errors": "InputError",
    "findings.cures": "with_cure",
    "model.cluster": "Cluster",
    "model.result": "Cure Explanation Failure Finding History Moment Result",
    "scenario.schema": "Scenario",
    "scenario.short_form": "ShortWorkload short_workload",
    "scenario.text": "read_scenario write_scenario",
    "setups": "VERSIONS apply_preset controls default_setup edit effective lint_config live_setups presets resolve",
    "simulation.drills": "drill_targets rehearse_failure",
    "simulation.explanation": "explain replay",
    "simulation.metrics": "METRICS Metric",
    "simulation.reality_check": "RealityCheck reality_check",
    "simulation.run": "Run cluster_at simulate",
    "snapshot.installed_schedulers": "Installed installed",
    "snapshot.loader": "load",
    "snapshot.reader": "Source read",
    "snapshot.resources": "KUBECTL_COMMANDS RESOURCES",
    "snapshot.summary": "Summary summarise",
    "version": "ENGINE_VERSION",
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

# A type checker that saw `__getattr__` would accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
