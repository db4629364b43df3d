"""What Volcano orders by UID falls by the seed, unless the cluster has given the UID."""

import pytest

from tests.scheduler.simulation.test_demand import deployment, scenario
from tests.support.builders import group, node, pod, queue, volcano
from tests.support.runs import placed, run

NODES = [node("wide", 53), node("narrow", 31), queue("default")]


def pair(uids):
    """The small pod prefers the wide node, so the gang starts only if the large one goes first."""
    pods = [pod("pair-a-0", 30, group="pair", role="a"), pod("pair-b-0", 50, group="pair", role="b")]
    for manifest, uid in zip(pods, uids, strict=True):
        manifest["metadata"]["uid"] = uid
    return [group("pair", 2), *pods]


@pytest.mark.parametrize(
    ("uids", "version", "expected"),
    [
        pytest.param(("", ""), "1.15.1", {0, 2}, id="yet-to-be-given"),
        pytest.param(("1", "2"), "1.15.1", {0}, id="the-small-one-first"),
        pytest.param(("2", "1"), "1.15.1", {2}, id="the-large-one-first"),
        pytest.param(("1", "2"), "1.9.0", {2}, id="before-1.10-each-cycle-draws-again"),
    ],
)
def test_two_pods_of_one_index_and_second(uids, version, expected):
    setup = volcano(version=version)

    assert {len(placed(run(setup, NODES, pair(uids), seed=seed))) for seed in range(12)} == expected


def test_the_groups_of_two_new_deployments_are_named_after_random_uids():
    added = scenario(add=[deployment("one", 1, 4), deployment("two", 1, 4)])

    results = (run(volcano(), node("n1"), scenario=added, seed=seed) for seed in range(12))

    assert {name[:3] for result in results for name in placed(result)} == {"one", "two"}
