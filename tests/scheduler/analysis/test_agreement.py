"""Studies say what the runs behind them show."""

import json

from scheduler import capacity, compare, read_scenario
from tests.support.builders import cluster, gang, kube, node, priority_class, queue, volcano


def job(name, cpu=4, **spec):
    containers = [{"name": "main", "resources": {"requests": {"cpu": str(cpu)}}}]
    template = {"spec": {"restartPolicy": "Never", "containers": containers, **spec}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": template}}


def test_work_that_is_done_twice_is_no_gain_in_allocation():
    events = [
        {"at": "0s", "submit": [job("short")], "duration": "1h"},
        {"at": "50m", "submit": [job("long", priorityClassName="high")], "duration": "2h"},
    ]
    snapshot, scenario = cluster(node("a"), priority_class("high", 100)), read_scenario(json.dumps({"events": events}))
    patient = kube(plugins={"multiPoint": {"disabled": [{"name": "DefaultPreemption"}]}})

    found = compare(snapshot, kube(), patient, scenario=scenario, seeds=2)
    named = compare(snapshot, kube(), patient, scenario=scenario, seeds=2, metrics=["cpu_allocated", "work_lost"])

    assert (found.metrics["work_lost"].a, found.metrics["work_lost"].b) == (50 * 60, 0)
    assert "cpu_allocated" not in found.metrics
    assert any("cpu_allocated" in note for note in found.notes)
    assert named.metrics["cpu_allocated"].verdict == "worse"


def test_capacity_looks_past_a_number_that_does_harm():
    # Overcommit admits 24 cores of jobs on these 20, copies first. `wide` fits on no node. With 8 or 9 copies it is
    # admitted (9 + 15) and `small` is not (8 + 15 + 2). With more it is not, so `small` runs, beside up to 18 copies.
    waiting = [
        *gang("wide", 1, 15, at=1, group_spec={"minResources": {"cpu": "15"}}),
        *gang("small", 2, 1, at=2, group_spec={"minResources": {"cpu": "2"}}),
    ]
    snapshot = cluster(node("a", 10), node("b", 10), queue("default"), priority_class("high", 100), *waiting)
    setup = volcano(["priority", "gang"], ["overcommit", "predicates"])

    urgent = job("urgent", 1, priorityClassName="high")

    answer = capacity(snapshot, setup, read_scenario(json.dumps(urgent)).add)

    assert answer.fits == 18
    assert "Not every smaller number fits: with 8," in answer.message
