import json

import pytest

import scheduler
from scheduler.formats.pod_specs import scheduling_fields
from scheduler.scenario.patches import Patch, patched
from tests.conformance.test_recordings import CASES, inputs
from tests.scheduler.findings.problems import STOCK, STOCK_KUBE, stale, taint
from tests.support.builders import cluster, node, pod
from tests.support.runs import run

TOLERANT = {"tolerations": [{"key": "x", "operator": "Exists"}]}


def scenario(**fields):
    return scheduler.read_scenario(json.dumps(fields))


def test_a_patch_reaches_only_the_pods_that_it_names():
    pods = [pod("a", labels={"role": "one"}), pod("b", labels={"role": "two"})]
    changes = scenario(patch=[{"workloads": ["lab/*"], "only": {"role": "two"}, "spec": TOLERANT}])

    result = run(STOCK_KUBE, node("n", spec=taint("x")), pods, scenario=changes)

    assert result.placements == {"lab/a": None, "lab/b": "n"}
    assert scheduler.read_scenario(scheduler.write_scenario(changes)) == changes


@pytest.mark.parametrize("case", [case for case in CASES if case.name.endswith("mixed-01")], ids=lambda case: case.name)
def test_a_spec_that_is_written_out_and_patched_in_changes_nothing(case):
    before = after = inputs(case)[0]
    samples = {pod.template: pod for pod in before.pods if not pod.node}.values()

    for sample in samples:
        after = patched(after, [Patch(workloads=(sample.key,), spec=scheduling_fields(sample.template))], strict=True)

    assert len(samples) > 5
    assert [scheduling_fields(pod.template) for pod in after.pods] == [
        scheduling_fields(pod.template) for pod in before.pods
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"patch": [{"spec": TOLERANT}]}, "either workloads or nodes"),
        ({"patch": [{"nodes": ["n"], "spec": TOLERANT}]}, "nodes take"),
        ({"patch": [{"workloads": ["lab/next"], "spec": {"nodeselector": {}}}]}, "nodeSelector"),
        ({"patch": [{"workloads": ["lab/next"], "spec": {"affinity": []}}]}, "affinity"),
        ({"patch": [{"workloads": ["lab/next"], "spec": {"tolerations": [{"operator": "Is"}]}}]}, "operator"),
        ({"patch": [{"nodes": ["n"], "allocatable": {"cpu": "lots"}}]}, "not a quantity"),
        ({"patch": [{"nodes": ["m"], "uncordon": True}]}, "no node m"),
        ({"remove_groups": ["lab/gost"]}, "lab/ghost"),
    ],
)
def test_a_bad_patch_is_refused_with_its_cause(fields, cause):
    with pytest.raises(scheduler.InputError, match=cause):
        run(STOCK, stale(), scenario=scenario(**fields))


def test_a_misspelled_workload_is_refused():
    with pytest.raises(scheduler.InputError, match="lab/next"):
        patched(cluster(stale()), [Patch(workloads=("lab/nxt",), spec=TOLERANT)], strict=True)
