import random

import pytest

import scheduler
from scheduler import InputError, Scenario, capacity, make_room, nodes_needed, simulate, spare_nodes
from scheduler.scenario.schema import NodeCopies
from tests.scheduler.analysis.cases import STOCK, fragmented, gpu_nodes, scatter, workload
from tests.support.builders import GPU, apart, cluster, gang, group, kube, node, pod, priority_class, queue

SCHEDULERS = ["volcano", "kube-scheduler", "yunikorn"]


def owned(name, cpu, on, **fields):
    owner = {"kind": "ReplicaSet", "name": name, "uid": name, "controller": True}
    return pod(name, cpu, on=on, meta={"ownerReferences": [owner]}, **fields)


def pending_with(snapshot, setup, count, **fields):
    added = tuple(workload(name=f"check-{number}", **fields) for number in range(count))
    return len(simulate(snapshot, setup, scenario=Scenario(add=added)).result.pending)


@pytest.mark.parametrize("name", SCHEDULERS)
@pytest.mark.parametrize("seed", range(4))
def test_so_many_copies_fit_and_one_more_does_not(name, seed):
    chance, setup = random.Random(seed), scheduler.default_setup(name)
    nodes = [node(f"n{n}", cpu=chance.choice([8, 12, 20]), memory=chance.choice(["16Gi", "64Gi"])) for n in range(5)]
    snapshot = cluster(nodes, queue("default"), [pod(f"old-{n}", chance.randint(1, 5), on=f"n{n}") for n in range(4)])
    fields = {"replicas": chance.randint(1, 3), "cpu": str(chance.randint(1, 3)), "memory": f"{chance.randint(1, 6)}Gi"}
    if seed % 2:
        fields |= {"kind": "VolcanoJob"} if name == "volcano" else {"kind": "Job", "min_available": fields["replicas"]}

    fits = capacity(snapshot, setup, [workload(**fields)]).fits

    assert fits > 0
    assert pending_with(snapshot, setup, fits, **fields) == 0
    assert pending_with(snapshot, setup, fits + 1, **fields) > 0


@pytest.mark.parametrize(
    ("fields", "fits", "runs_out"),
    [
        pytest.param({"gpus": 3, "cpu": "1"}, 2 * (8 // 3), GPU, id="gpus"),
        pytest.param({"gpus": 1, "cpu": "30"}, 2 * (64 // 30), "cpu", id="cpu-though-other-nodes-lack-gpus"),
        pytest.param({"gpus": 8, "replicas": 3, "kind": "VolcanoJob"}, 0, GPU, id="a-gang-needs-all"),
        pytest.param({"gpus": 9}, 0, "nodes", id="larger-than-any-node"),
        pytest.param({"cpu": "2", "queue": "small"}, 5 // 2, "queue small", id="quota"),
    ],
)
def test_what_runs_out_first(fields, fits, runs_out):
    snapshot = cluster(
        gpu_nodes(2), [node(f"cpu-{n}", cpu=64) for n in range(5)], queue("small", capability={"cpu": "5"})
    )

    found = capacity(snapshot, STOCK, [workload(**fields)])

    assert (found.fits, found.runs_out) == (fits, runs_out)


def test_a_rule_can_stop_copies_while_there_is_room():
    lonely = pod("web", labels={"app": "web"}, affinity=apart({"app": "web"}))

    found = capacity(cluster([node(name) for name in "abc"]), kube(), [lonely])

    assert (found.fits, found.runs_out) == (3, "")
    assert "anti-affinity" in found.message


def test_each_copy_of_a_group_and_its_pods_is_a_gang_of_its_own():
    found = capacity(cluster(node("a", cpu=8), queue("default")), STOCK, gang("ring", 3))

    assert (found.fits, found.pods_per_copy) == (8 // 3, 3)


def test_copies_of_a_running_workload_come_after_what_is_pending():
    snapshot = cluster(node("a", cpu=10), owned("web", 2, "a"), pod("waiting", 3))

    assert capacity(snapshot, kube(), "lab/web").fits == (10 - 2 - 3) // 2


def test_a_copy_that_must_evict_does_not_fit():
    snapshot = cluster(node("a", cpu=4), pod("low", 2, on="a"), priority_class("high", 100))

    found = capacity(snapshot, kube(), [workload(cpu="1", priority_class="high")])

    assert found.fits == 2
    assert "lab/low would be evicted" in found.message


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([workload(scheduler="other")], "its pods are for other"),
        ([group("empty")], "makes no pods"),
        ("lab/nothing", "no running workload lab/nothing"),
    ],
)
def test_workloads_that_cannot_be_counted(given, message):
    with pytest.raises(InputError, match=message):
        capacity(cluster(node("a")), kube(), given)


def test_nodes_needed_are_enough_and_one_fewer_is_not():
    snapshot = scatter()

    found = nodes_needed(snapshot, STOCK, "gpu-0")

    # The 8 small pods spread over as many nodes, and the gang needs 3 more.
    assert (found.nodes, found.pending_before, found.pending_after) == (8 + 3 - 4, 3, 0)
    assert simulate(snapshot, STOCK, scenario=Scenario(add_nodes=(NodeCopies("gpu-0", 6),))).result.pending


def test_a_new_shape_places_what_it_can_and_the_rest_is_named():
    snapshot = cluster(node("a", cpu=1), [pod(f"p{n}", 3) for n in range(5)], pod("trainer", gpu=1))

    found = nodes_needed(snapshot, kube(), cluster(node("large", cpu=7)).nodes[0])

    assert (found.nodes, found.pending_after) == (3, 1)
    assert "would not place lab/trainer" in found.message


def test_spare_nodes_can_go_together_and_the_others_say_why_not():
    nodes = [
        *(node(name) for name in "abcde"),
        node("head", labels={"node-role.kubernetes.io/control-plane": ""}, cpu=0),
    ]
    pods = [owned("one", 1, "a"), owned("two", 2, "b"), owned("four", 4, "c"), pod("bare", 1, on="d")]

    found = spare_nodes(cluster(nodes, pods), kube())

    assert (found.nodes, found.pods_moved) == (["a", "b", "e"], 2)
    assert "lab/four would be left pending" in found.kept["c"]
    assert found.kept["d"] == "No controller would recreate lab/bare."
    assert "control plane" in found.kept["head"]


def test_a_node_stays_for_another_schedulers_pod():
    snapshot = cluster(node("a"), node("b"), queue("default"), owned("dns", 1, "a"))

    assert "default-scheduler" in spare_nodes(snapshot, STOCK).kept["a"]


def test_room_is_made_by_the_smallest_job():
    found = make_room(fragmented(), STOCK, "lab/train")

    assert [(move.job, move.before) for move in found.moves] == [("lab/job-1", ["gpu-0"])]
    assert found.placements == {"lab/train-w-0": "gpu-0"}
    assert found.moves[0].after in (["gpu-1"], ["gpu-2"])


def test_a_job_that_could_not_come_back_is_not_moved():
    tied = gang("tied", 1, gpu=2, on=["gpu-0"], nodeSelector={"kubernetes.io/hostname": "gpu-0"})
    snapshot = cluster(gpu_nodes(2), tied, gang("free", 2, gpu=2, on=["gpu-1"] * 2))

    found = make_room(snapshot, STOCK, [workload("VolcanoJob", gpus=8)])

    assert [(move.job, move.after) for move in found.moves] == [("lab/free", ["gpu-0"])]


@pytest.mark.parametrize("name", SCHEDULERS)
def test_room_is_made_under_each_scheduler(name):
    served = {"schedulerName": "default-scheduler" if name == "kube-scheduler" else name}
    pods = [owned("one", 1, "a", **served), owned("two", 2, "b", **served)]
    snapshot = cluster(node("a"), node("b"), queue("default"), pods)

    found = make_room(snapshot, scheduler.default_setup(name), [workload(cpu="4")])

    assert [(move.job, move.after) for move in found.moves] == [("lab/one", ["b"])]


def test_no_moves_make_room_that_is_not_there():
    found = make_room(fragmented(), STOCK, [workload("VolcanoJob", gpus=8, replicas=2)])

    assert (found.fits, found.moves) == (False, [])


def test_a_gang_that_fits_needs_no_moves():
    found = make_room(fragmented(), STOCK, [workload("VolcanoJob", gpus=2)])

    assert (found.fits, found.moves) == (True, [])


def test_an_answer_that_hangs_on_a_tie_says_so():
    """The waiting pod scores both nodes alike, and leaves room for a copy only if it draws the one without a GPU."""
    snapshot = cluster(node("plain"), node("special", gpu=1), pod("waiting", 4))

    found = [capacity(snapshot, kube(), [workload(cpu="1", gpus=1)], seed=seed) for seed in range(0, 40, 4)]

    assert {answer.fits for answer in found} == {0, 1}
    assert any(answer.depends_on_ties and "how ties fall" in answer.message for answer in found)


def test_an_answer_that_hangs_on_the_order_of_names_says_so():
    small = Scenario(add=(workload(name="small", replicas=4, cpu="16", gpus=1),))

    found = capacity(cluster(gpu_nodes(4)), kube(), [workload(gpus=8)], scenario=small)

    # Copies that go first leave one node to the four small pods. If those go first, they spread over all four.
    assert (found.fits, found.depends_on_ties) == (3, True)
