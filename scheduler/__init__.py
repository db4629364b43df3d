"""The engine: what Volcano, kube-scheduler or YuniKorn would do with a cluster.

The names here are public, and keep working from one release to the next. Everything in the submodules is private.
"""

from scheduler.config.controls import Control, Preset
from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.result import Explanation, Finding, Result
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
from scheduler.simulation.explaining import explain
from scheduler.simulation.reality import RealityCheck, reality_check
from scheduler.simulation.replaying import replay
from scheduler.simulation.running import ENGINE_VERSION, Run, simulate
from scheduler.snapshot.installed import Installed, installed
from scheduler.snapshot.kinds import KUBECTL_COMMANDS, RESOURCES
from scheduler.snapshot.loading import load
from scheduler.snapshot.reading import Source, read
from scheduler.snapshot.scenario import Scenario, read_scenario, write_scenario
from scheduler.snapshot.short_form import ShortWorkload, short_workload
from scheduler.snapshot.summary import Summary, summarise

__all__ = [
    "ENGINE_VERSION",
    "KUBECTL_COMMANDS",
    "RESOURCES",
    "VERSIONS",
    "Cluster",
    "Control",
    "Document",
    "Explanation",
    "Finding",
    "InputError",
    "Installed",
    "Preset",
    "RealityCheck",
    "Result",
    "Run",
    "Scenario",
    "Setup",
    "ShortWorkload",
    "Source",
    "Summary",
    "apply_preset",
    "controls",
    "default_setup",
    "edit",
    "effective",
    "explain",
    "installed",
    "lint_config",
    "live_setups",
    "load",
    "presets",
    "read",
    "read_scenario",
    "reality_check",
    "replay",
    "resolve",
    "short_workload",
    "simulate",
    "summarise",
    "write_scenario",
]
