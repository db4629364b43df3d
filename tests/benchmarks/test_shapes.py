"""Each shape does what its name says, so that its time is that of the work which it stands for."""

import json
from collections import Counter

import pytest

from benchmarks import shapes
from benchmarks.fleets import SCHEDULER_NAMES, node_name, zone_name
from benchmarks.shape_cases import SHAPES
from console.cli import main

NODES = 10
WAITING_JOBS = 2 * NODES // 5
PODS_A_NODE = {
    **dict.fromkeys(("alike", "stateful_sets", "indexed_jobs", "daemon_sets", "running_daemon_sets"), 10),
    **dict.fromkeys(("zonal_volumes", "local_volumes", "unbound_volumes"), 10),
    **dict.fromkeys(("tenants", "services", "selectors"), 9),
    **dict.fromkeys(("gang", "gang_together"), 2),
    "large_stateful_set": 1,
}


@pytest.fixture(params=SCHEDULER_NAMES)
def family(request):
    return request.param


@pytest.fixture
def run(family, tmp_path, capsys):
    def run(shape, nodes=NODES):
        assert main([*SHAPES[shape](nodes).write(family, tmp_path), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def counts(result):
    """Placed, pending and evicted. A victim's replacement is among the pending."""
    return tuple(result["metrics"][name] for name in ("pods_placed", "pods_pending", "evictions"))


def test_the_shapes_that_only_place_are_those_measured_against_alike():
    assert {name for name, shape in SHAPES.items() if shape(NODES).only_places} == PODS_A_NODE.keys()


@pytest.mark.parametrize("shape", PODS_A_NODE)
def test_every_pod_is_placed(run, shape):
    nodes = shapes.FEWEST_NODES if shape == "stateful_sets" else NODES

    result = run(shape, nodes)

    assert counts(result) == (PODS_A_NODE[shape] * nodes, 0, 0)
    assert not any(entry["decisive"] for entry in result["unmodelled"])
    homes = [[result["placements"][pod] for pod in pods] for pods in result["workloads"].values()]
    if shape in ("stateful_sets", "large_stateful_set", "selectors", "daemon_sets"):
        assert all(len(set(hosts)) == len(hosts) for hosts in homes)
    if shape in ("local_volumes", "unbound_volumes", "gang", "gang_together"):
        assert set(Counter(result["placements"].values()).values()) == {PODS_A_NODE[shape]}
    if shape == "zonal_volumes":
        zones = (result["nodes"][result["placements"][f"lab/store-0-{index}"]]["zone"] for index in range(25))
        assert list(zones) == list(map(zone_name, range(25)))


def test_in_a_full_cluster_only_volcanos_drf_moves_anything(run, family):
    moved = WAITING_JOBS if family == "volcano" else 0

    assert counts(run("full")) == (moved, 2 * NODES, moved)


def test_each_urgent_pod_that_is_placed_evicts_one(run, family):
    placed = WAITING_JOBS if family == "volcano" else 2 * NODES

    assert counts(run("preemption")) == (placed, 2 * NODES, placed)


def test_no_eviction_helps_a_hopeless_pod_but_for_volcanos_reclaim(run, family):
    placed, pending, evicted = counts(run("hopeless"))

    assert (placed > 0, evicted > 0) == (family == "volcano",) * 2
    assert pending >= 2 * NODES - placed


def test_the_queues_fill_the_cluster_and_a_fifth_of_their_pods_wait(run):
    assert counts(run("queues")) == (8 * NODES, 2 * NODES, 0)


def test_a_backlog_builds_up_and_is_worked_off(run):
    waits = run("backlog")["history"]["waits"][""]

    assert (waits["jobs"], waits["finished"]) == (2 * NODES, 2 * NODES)
    assert waits["longest"] > 3600


@pytest.mark.parametrize(("shape", "failed"), [("node_fails", [0]), ("zone_fails", [0, 3, 6, 9])])
def test_the_pods_of_failed_nodes_are_replaced(run, shape, failed):
    result = run(shape)

    assert {spell["node"] for spell in result["history"]["spells"]} == set(map(node_name, failed))
    assert counts(result)[:2] == (8 * len(failed), 0)


def test_as_many_copies_fit_as_there_are_deployments(run):
    assert run("copies")["fits"] == NODES


def test_some_nodes_are_spare_and_at_most_half(run):
    assert 0 < len(run("spare_nodes")["nodes"]) <= NODES // 2


def test_the_table_has_a_cell_for_each_scheduler_and_marks_what_misses_a_target(monkeypatch):
    def cost_of(case, family, limit):
        if case.evicts and family == "volcano" and case.nodes == 5000:
            return None
        scheduling = case.nodes**2 / 250_000 if case.evicts else case.nodes / 1000
        return shapes.Cost(1 + scheduling, scheduling, 0.5)

    monkeypatch.setattr(shapes, "cost_of", cost_of)

    *_, gang, full = shapes.table(["gang", "full"], ["yunikorn", "volcano"], 500, 60)

    assert gang.split(" | ")[-4:] == ["5.0 / 5.0", "10.0 / 10.0", "**5.0** / **5.0**", "0.50 / 0.50 |"]
    assert full.split(" | ")[1:4] == ["2.0 / 2.0", "101 / **over 60**", "**50.5** / -"]


@pytest.mark.parametrize("shape", ["gang", "copies"])
def test_a_run_is_clocked_in_a_process_of_its_own(shape):
    cost = shapes.cost_of(SHAPES[shape](3), "kube-scheduler", 60)

    assert 0 < cost.scheduling < cost.whole
