import json
from collections import Counter

import numpy as np
import pytest

import scheduler
from scheduler.schedulers.volcano.plugins.ascend.superpods import NoPlanError, RankNodes, SuperPodPlanner
from tests.scheduler.schedulers.volcano.test_fault_rescheduling import PLUGIN, job, levels, mindcluster, role
from tests.support.builders import kube_object
from tests.support.rescheduling import host, inputs, rehearse


def planned(sizes, pods, size, *, reserve=2, soft=False):
    ids = np.repeat(np.arange(len(sizes)), sizes)
    rows = SuperPodPlanner(range(len(ids)), ids, size=size, reserve=reserve, soft=soft).plan([RankNodes()] * pods, ())
    assert len(set(rows)) == pods
    return ids[rows].tolist()


@pytest.mark.parametrize(
    ("sizes", "blocks", "expected"),
    [
        pytest.param([7, 6, 14], 1, {1: 4}, id="the-least-remainder"),
        pytest.param([14, 11, 5], 1, {1: 4}, id="then-the-smallest-of-the-larger"),
        pytest.param([14, 7], 2, {0: 4, 1: 4}, id="small-before-large"),
        pytest.param([4, 5], 1, {1: 4}, id="reserves-last-by-greatest-remainder"),
    ],
)
def test_which_super_pods_give_blocks_of_four(sizes, blocks, expected):
    assert Counter(planned(sizes, 4 * blocks, 4)) == expected


def test_only_a_soft_block_splits():
    with pytest.raises(NoPlanError, match="required 1, total 0"):
        planned([3, 2], 4, 4)

    assert planned([3, 2], 4, 4, soft=True) == [0, 0, 0, 1]


def super_pods(*sizes):
    return [
        host(f"s{number}-{index}", {"huawei.com/topotree.superpodid": str(number)}, npus=16)
        for number, size in enumerate(sizes)
        for index in range(size)
    ]


def blocks(sp_block="32", master=None):
    return job(annotations={"sp-block": sp_block}, master=role(1, master or {}, 16), worker=role(3, {}, 16))


RANKS = ["default/job-master-0", *(f"default/job-worker-{index}" for index in range(3))]


def super_pods_of(result):
    return [result.placements[pod].partition("-")[0] for pod in RANKS]


@pytest.mark.parametrize("seed", range(3))
def test_each_block_lies_in_one_super_pod(seed):
    first, second, third, fourth = super_pods_of(rehearse([*super_pods(3, 1, 3), blocks()], mindcluster(), seed=seed))

    assert (first, third) == (second, fourth)
    assert {first, third} == {"s0", "s2"}


def test_every_pods_decision_is_explained_by_the_same_plan():
    cluster, setup, _ = inputs([*super_pods(5, 5), blocks()], mindcluster())
    run = scheduler.simulate(cluster, setup)

    for pod in RANKS:
        explanation = scheduler.explain(cluster, setup, run.log, pod)
        assert explanation.nodes[run.result.placements[pod]].scores[PLUGIN] == 10**10


def test_a_nodes_config_map_tells_its_super_pod():
    data = {"DeviceInfoCfg": json.dumps({"SuperPodID": 1})}
    moved = kube_object("v1", "ConfigMap", "mindx-dl-deviceinfo-s2-0", {"namespace": "kube-system"}, data=data)

    assert None in rehearse([*super_pods(2, 1, 1), blocks()], mindcluster()).placements.values()
    assert None not in rehearse([*super_pods(2, 1, 1), moved, blocks()], mindcluster()).placements.values()


def test_a_narrow_first_pod_fails_the_job():
    narrow = blocks(master={"huawei.com/topotree.superpodid": "0"})
    narrow["metadata"]["labels"] = {"podgroup-sched-enable": "true"}

    result = rehearse([*super_pods(2, 4), narrow], mindcluster())

    assert "not enough node, npuTaskNum: 4, nodes: 2" in result.pending[RANKS[0]]


@pytest.mark.parametrize(("block", "words"), [("24", "not mutiple of node npu"), ("48", "multiple of sp-block")])
def test_a_block_that_the_plugin_refuses(block, words):
    (report,) = rehearse([*super_pods(6), blocks(block)], mindcluster()).jobs.values()

    assert words in report.reason


def after_losing_the_last_rank(*sizes):
    manifests = [*super_pods(*sizes), blocks()]
    before = rehearse(manifests, mindcluster())
    events = [{"at": "1m", "fail": before.placements[RANKS[3]]}]
    return before, rehearse(manifests, mindcluster(), until="10m", events=events)


def test_a_broken_block_is_refilled_in_its_super_pod():
    before, after = after_losing_the_last_rank(3, 3)

    assert super_pods_of(after) == super_pods_of(before)
    assert [eviction.pod for eviction in after.evictions] == RANKS[3:]


def test_a_block_that_cannot_be_refilled_moves_whole():
    before, after = after_losing_the_last_rank(2, 2, 2)

    assert levels(after) == [(110, "pod-level"), (116, "logical SuperPoD-level")]
    assert super_pods_of(after)[:2] == super_pods_of(before)[:2]
    assert super_pods_of(after)[2] == super_pods_of(after)[3] not in super_pods_of(before)
