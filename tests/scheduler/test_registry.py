"""A scheduler is one package and one registry entry, and shared code does not know the others by name."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest

import scheduler
from scheduler.config.resolved import Resolved
from scheduler.config.wrappers import Signature
from scheduler.framework.scheduler import NodeEvaluation, Report, Scheduler
from scheduler.framework.spec import SchedulerSpec, common_fields
from scheduler.model.state import State
from scheduler.registry import SCHEDULERS, SchedulerEntry, scheduler_of
from tests.support.builders import cluster, node, pod
from tests.support.runs import placed

ROOT = Path(__file__).parents[2]


class FirstFit(Scheduler):
    def __init__(self, cluster, config, options, state):
        super().__init__(state or State(cluster, cluster.nodes))
        self._names = config.scheduler_names

    def serves(self, pod):
        return pod.template.scheduler in self._names

    def evaluate(self, pod, start=None, within=None):
        free = self.state.nodes.allocatable["cpu"] - self.state.requested["cpu"]
        rows = np.flatnonzero(free >= pod.template.requests["cpu"])
        return NodeEvaluation(feasible=rows, candidates=rows[:1], scores={}, failures=[])

    def cycle(self, now):
        for waiting in list(filter(self.serves, self.state.unbound.values())):
            for row in self.evaluate(waiting).candidates.tolist():
                self.state.bind(waiting, row)
        return False

    def report(self):
        return Report(pending=dict.fromkeys(self.state.unbound, "No node has the CPU."))


SPEC = SchedulerSpec(
    title="First Fit",
    versions=((1, 0, 0),),
    read=lambda reader: Resolved(**common_fields(reader)),
    start=FirstFit,
    default=lambda release: scheduler.Document("first-fit.yaml", "firstFit: {}\n"),
    checks=(lambda run: [scheduler.Finding(code="own-check", severity="note", message="It ran.")],),
)
PODS = [pod(name, cpu, schedulerName="first-fit") for name, cpu in {"a": 3, "b": 3, "c": 1, "d": 2}.items()]


@pytest.fixture
def setup(monkeypatch):
    signature = Signature("first-fit", (), "firstFit", lambda config: bool(config.get("firstFit")))
    entry = SchedulerEntry(spec=f"{__name__}.SPEC", scheduler_name="first-fit", signature=signature)
    monkeypatch.setitem(SCHEDULERS, "first-fit", entry)
    return scheduler.Setup(documents=(scheduler.Document("config.yaml", "firstFit: {}"),))


def test_a_fourth_scheduler_is_detected_run_checked_and_explained(setup):
    snapshot = cluster(node("n1", 4), node("n2", 4), PODS)

    run = scheduler.simulate(snapshot, setup)

    assert (run.result.scheduler.name, scheduler.VERSIONS["first-fit"]) == ("first-fit", ["1.0.0"])
    assert placed(run.result) == {"a": "n1", "b": "n2", "c": "n1"}
    assert run.result.pending == {"lab/d": "No node has the CPU."}
    assert [finding.code for finding in run.result.findings] == ["own-check"]
    assert scheduler.explain(snapshot, setup, run.log, "lab/c").unscored == ["n2"]


def test_a_fourth_scheduler_is_chosen_by_its_pods_and_runs_a_timeline(setup):
    snapshot = cluster(node("n1", 4), node("n2", 4), PODS)
    scenario = scheduler.read_scenario("events: [{at: 10s, restart: scheduler}, {at: 20s, finish: lab/b}]")

    result = scheduler.simulate(snapshot, scheduler.Setup(), scenario=scenario).result

    assert (result.scheduler.name, result.placements["lab/d"]) == ("first-fit", "n2")


# These may know a scheduler by name: the registry, its package, its rollout target, and workload kinds, which mirror
# operators that write a different gang for each scheduler.
SPECIFIC = re.compile(r"scheduler/(registry|schedulers/|workloads/)|console/live/(.*/)?(kube|volcano|yunikorn)")
CONSTANTS = {"KUBE", "VOLCANO", "YUNIKORN"}


def names_a_scheduler(operand):
    if isinstance(operand, ast.Tuple | ast.List | ast.Set):
        return any(map(names_a_scheduler, operand.elts))
    if isinstance(operand, ast.Constant):
        return operand.value in SCHEDULERS
    return getattr(operand, "id", None) in CONSTANTS or getattr(operand, "attr", None) in CONSTANTS


def lines_that_test_a_name(source):
    for part in ast.walk(ast.parse(source)):
        operands = [part.left, *part.comparators] if isinstance(part, ast.Compare) else []
        if any(map(names_a_scheduler, [part.value] if isinstance(part, ast.MatchValue) else operands)):
            yield part.lineno


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ('name == "volcano"', True),
        ("KUBE != name", True),
        ("name in ('', names.YUNIKORN)", True),
        ("match name:\n case 'kube-scheduler': pass", True),
        ("SCHEDULERS[name].is_default", False),
        ("name == 'default-scheduler'", False),
    ],
)
def test_a_comparison_with_a_schedulers_name_is_recognised(source, found):
    assert any(lines_that_test_a_name(source)) is found


def test_shared_code_compares_nothing_with_a_schedulers_name():
    files = (path for package in ("scheduler", "console", "api") for path in (ROOT / package).rglob("*.py"))
    shared = (name for path in files if not SPECIFIC.match(name := path.relative_to(ROOT).as_posix()))

    assert [f"{name}:{line}" for name in shared for line in lines_that_test_a_name((ROOT / name).read_text())] == []


def test_no_template_compares_anything_with_a_schedulers_name():
    quoted = f"""["']({"|".join(SCHEDULERS)})["']"""
    comparison = re.compile(rf"[=!]= {quoted}|{quoted} ([=!]=|in|not in) ")

    assert [path.name for path in (ROOT / "templates").rglob("*.html") if comparison.search(path.read_text())] == []


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        ({"name": "kube-scheduler", "command": ["kube-scheduler"]}, ("kube-scheduler", "1.31.4")),
        ({"name": "kube-scheduler", "args": ["--v=2"]}, ("kube-scheduler", "1.31.4")),
        ({"name": "kube-scheduler", "env": []}, ("kube-scheduler", "1.31.4")),
        ({"name": "kube-scheduler"}, None),
        ({"name": "kube-proxy", "command": ["kube-proxy"]}, None),
    ],
)
def test_containers_of_one_image_are_told_apart_by_name_and_command_line(fields, found):
    assert scheduler_of({"image": "rancher/hardened-kubernetes:v1.31.4-rke2r1", **fields}) == found
