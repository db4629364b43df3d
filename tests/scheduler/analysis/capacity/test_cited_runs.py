"""Answers of capacity agree with the scenarios that a user would write, and with those that they cite."""

import random
from contextlib import ExitStack

import pytest
from msgspec import structs

import scheduler
from console.examples.catalogue import examples
from scheduler import InputError, Scenario, capacity, make_room, nodes_needed, read_scenario, simulate, spare_nodes
from scheduler.model.events import TimedEvent
from scheduler.scenario.schema import Clone, NodeCopies
from tests.scheduler.analysis.cases import workload
from tests.support.builders import GPU, cluster, kube, kube_object, live, node, pod, priority_class, queue

SERVED = {"volcano": "volcano", "kube-scheduler": "default-scheduler", "yunikorn": "yunikorn"}
every_scheduler = pytest.mark.parametrize("name", SERVED)


def replica(name, cpu, on=None, kind="ReplicaSet", **fields):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
    return pod(f"{name}-0", cpu, on=on, labels={"app": name}, meta={"ownerReferences": [owner]}, **fields)


def busy(name, seed, waiting):
    """Five nodes that each run a pod, and some pods that wait."""
    chance = random.Random(seed)
    nodes = [node(f"n{index}", cpu=chance.choice([8, 12, 20])) for index in range(5)]
    node_names = [*(f"n{index}" for index in range(5)), *[None] * waiting]
    pods = [
        replica(f"app{index}", chance.randint(1, 6), on, schedulerName=SERVED[name])
        for index, on in enumerate(node_names)
    ]
    return cluster(nodes, queue("default"), pods)


def run(snapshot, setup, scenario=None):
    return simulate(snapshot, setup, scenario=scenario, diagnosed=False).result


def cited(answer, snapshot, setup):
    return [run(snapshot, setup, read_scenario(cited.scenario)) for cited in answer.runs]


@every_scheduler
@pytest.mark.parametrize("seed", range(4))
def test_copies_beside_pending_pods(name, seed):
    snapshot, setup = busy(name, seed, waiting=3), scheduler.default_setup(name)
    fields = {"kind": "Job", "replicas": 1 + seed % 2, "cpu": "3"}

    found = capacity(snapshot, setup, [workload(**fields)])

    for count, result in zip((found.fits, found.fits + 1), cited(found, snapshot, setup), strict=True):
        written = Scenario(add=tuple(workload(name=f"copy{number + 1}-web", **fields) for number in range(count)))
        assert len(result.placements) == 3 + count * fields["replicas"]
        assert bool(result.pending) == bool(run(snapshot, setup, written).pending) == (count > found.fits)


@every_scheduler
def test_copies_of_a_running_workload_are_a_scenarios_clones(name):
    snapshot, setup = busy(name, 1, waiting=3), scheduler.default_setup(name)

    found = capacity(snapshot, setup, "lab/app0")

    clones = [Scenario(clone=(Clone("lab/app0", count),)) for count in (found.fits, found.fits + 1)]
    assert [read_scenario(cited.scenario) for cited in found.runs] == clones
    assert [bool(run(snapshot, setup, scenario).pending) for scenario in clones] == [False, True]


@pytest.mark.parametrize("gpus", [8, 4])
def test_the_gpu_example(gpus):
    example = examples()["gpu-cluster"]
    with ExitStack() as stack:
        sources = [scheduler.Source(path.name, stack.enter_context(path.open("rb"))) for path in example.files]
        snapshot = scheduler.load(scheduler.read(sources))

    def job(name):
        container = {"name": "main", "resources": {"limits": {"cpu": 4, GPU: gpus}}}
        spec = {"template": {"spec": {"tolerations": [{"operator": "Exists"}], "containers": [container]}}}
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}

    def pending(count):
        jobs = tuple(job(f"mine-{number}") for number in range(count))
        return run(snapshot, example.setup, Scenario(add=jobs)).pending.keys()

    fits = capacity(snapshot, example.setup, [job("mine")]).fits

    assert pending(fits) == pending(0) < pending(fits + 1)


def test_copies_that_go_ahead_of_a_pending_pod_must_leave_it_room():
    snapshot = cluster(node("a", cpu=10), pod("waiting", 3), priority_class("high", 100))

    found = capacity(snapshot, kube(), [workload(cpu="1", priority_class="high")])

    assert found.fits == 10 - 3
    assert "lab/waiting would be left pending" in found.message


def test_a_victim_that_finds_another_node_is_still_a_cost():
    nodes = [node("a", labels={"pool": "fast"}), node("b")]
    urgent = pod("urgent", 1, priority=100, nodeSelector={"pool": "fast"})

    found = capacity(cluster(nodes, replica("low", 2, "a")), kube(), [urgent])

    assert found.fits == 4 - 2
    assert "lab/low-0 would be evicted" in found.message


def test_copies_of_what_the_scenario_adds_and_of_a_cited_scenario():
    snapshot, scenario = cluster(node("a", cpu=10)), Scenario(add=(workload(cpu="2"),))

    found = capacity(snapshot, kube(), "lab/web", scenario=scenario)
    again = capacity(snapshot, kube(), "lab/web", scenario=read_scenario(found.runs[0].scenario))

    assert (found.fits, again.fits) == (10 // 2 - 1, 0)


@pytest.mark.parametrize("scenario", [Scenario(until=60), Scenario(trace="name"), Scenario(descheduler="{}")])
def test_a_scenario_in_which_time_passes_is_refused(scenario):
    with pytest.raises(InputError, match="one moment"):
        spare_nodes(cluster(node("a")), kube(), scenario=scenario)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{count: 0, manifests: [POD]}", "count"),
        ("{manifests: [POD]}", "count"),
        ("{count: 2}", "no manifests"),
        ("{copies: 2, manifests: [POD]}", "not a key here"),
        ("{count: 999999999, manifests: [POD]}", "200,000"),
    ],
)
def test_copies_that_a_scenario_refuses(entry, message):
    manifest = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: main}]}}"

    with pytest.raises(InputError, match=message):
        read_scenario(f"add_copies: [{entry.replace('POD', manifest)}]")


@every_scheduler
@pytest.mark.parametrize("is_new", [False, True], ids=["like-a-node", "a-new-shape"])
def test_nodes_to_add(name, is_new):
    snapshot, setup = busy(name, 2, waiting=24), scheduler.default_setup(name)

    found = nodes_needed(snapshot, setup, cluster(node("big", cpu=9)).nodes[0] if is_new else "n0")

    for count, result in zip((found.nodes, found.nodes - 1), cited(found, snapshot, setup), strict=True):
        shapes = Scenario(add=tuple(node(f"copy{number + 1}-big", cpu=9) for number in range(count)))
        written = shapes if is_new else Scenario(add_nodes=(NodeCopies("n0", count),))
        assert len(result.nodes) == 5 + count
        assert bool(result.pending) == bool(run(snapshot, setup, written).pending) == (count < found.nodes)


@pytest.mark.parametrize(("selector", "nodes"), [({}, 4), ({"pool": "other"}, 2)])
@pytest.mark.parametrize("known_by", ["pod", "manifest"])
def test_daemon_sets_take_their_part_of_a_new_shape(known_by, selector, nodes):
    agent = replica("agent", 1, "a", kind="DaemonSet", nodeSelector=selector)
    if known_by == "manifest":
        agent = live(
            kube_object("apps/v1", "DaemonSet", "agent", namespace="lab", spec={"template": {"spec": pod("x")["spec"]}})
        )
        agent["spec"]["template"]["spec"]["nodeSelector"] = selector
    snapshot = cluster(node("a", cpu=1), agent, [pod(f"p{index}", 2) for index in range(4)])

    # A node of 4 cores holds two of the pods, or one beside the agent.
    assert nodes_needed(snapshot, kube(), cluster(node("new", cpu=4)).nodes[0]).nodes == nodes


@every_scheduler
@pytest.mark.parametrize("seed", range(3))
def test_nodes_that_could_go(name, seed):
    snapshot, setup = busy(name, seed, waiting=2), scheduler.default_setup(name)

    found = spare_nodes(snapshot, setup)

    written = Scenario(remove_nodes=tuple(found.nodes))
    assert [read_scenario(cited.scenario) for cited in found.runs] == [written] * bool(found.nodes)
    assert not run(snapshot, setup, written).pending
    assert all(run(snapshot, setup, Scenario(remove_nodes=(*found.nodes, kept))).pending for kept in found.kept)


def test_a_node_can_go_that_the_scenario_says_something_of():
    scenario = read_scenario("{usage: {a: {cpu: 0.1, memory: 0.1}}, patch: [{nodes: [a], uncordon: true}]}")
    scenario = structs.replace(scenario, add=(node("c"),))

    found = spare_nodes(cluster(node("a"), node("b")), kube(), scenario=scenario)

    assert (found.nodes, found.kept) == (["a", "b"], {"c": "The scenario adds it."})


@every_scheduler
def test_making_room(name):
    setup, served = scheduler.default_setup(name), {"schedulerName": SERVED[name]}
    snapshot = cluster(
        node("a"), node("b"), queue("default"), replica("one", 1, "a", **served), replica("two", 2, "b", **served)
    )
    gang = workload("Job", "train", cpu="4")

    found = make_room(snapshot, setup, [gang])

    steps = (
        TimedEvent(at=60, action="scale", target="lab/one", replicas=0),
        TimedEvent(at=600, action="scale", target="lab/one", replicas=1),
    )
    written = run(snapshot, setup, Scenario(add=(gang,), events=steps))
    before, stopped = cited(found, snapshot, setup)
    assert [(move.job, move.after) for move in found.moves] == [("lab/one", ["b"])]
    assert before.pending.keys() == found.placements.keys()
    assert found.placements.items() <= stopped.placements.items()
    assert written.placements == found.placements | dict.fromkeys(written.workloads["lab/one"], "b")


def test_a_gang_that_starts_by_evicting_says_so():
    snapshot = cluster(node("a"), replica("low", 2, "a"), priority_class("high", 100))

    found = make_room(snapshot, kube(), [workload(cpu="4", priority_class="high")])

    assert found.message == "It starts as things are, but lab/low-0 would be evicted."
