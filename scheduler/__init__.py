"""The engine: what Volcano, kube-scheduler or YuniKorn would do with a cluster.

The names here are public, and keep working from one release to the next. Everything in the submodules is private.
"""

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
