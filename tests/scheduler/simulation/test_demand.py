"""Which pods a run counts, alone and beside another."""

import json
import random

import pytest

import scheduler
from scheduler.model.result import Result
from tests.scheduler.simulation.test_victims import owned
from tests.support import builders
from tests.support.builders import (
    cluster,
    gang,
    group,
    kube,
    kube_object,
    live,
    node,
    pod,
    priority_class,
    queue,
    volcano,
)
from tests.support.runs import run

RENAMED = kube(schedulerName="packer")
WAITING = [node("n1"), *(pod(f"web-{index}", 2, meta=owned()) for index in range(3))]


def deployment(name, replicas, cpu, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(name, cpu)["spec"] | spec}
    if "schedulerName" not in spec:
        del template["spec"]["schedulerName"]
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "lab"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template},
    }


def scenario(**keys):
    return scheduler.read_scenario(json.dumps(keys))


def compare(objects, a, b, **options):
    return scheduler.compare(cluster(objects), a, b, seeds=2, **options)


def pending(comparison):
    difference = comparison.metrics["pods_pending"]
    return difference.a, difference.b, difference.verdict


@pytest.mark.parametrize("other", [RENAMED, volcano(), builders.yunikorn()], ids=["renamed", "volcano", "yunikorn"])
def test_a_side_that_serves_no_pod_leaves_them_all_pending_and_earns_nothing(other):
    objects = [*WAITING, node("n2", 1), pod("old", on="n2")]

    assert pending(forth := compare(objects, kube(), other)) == (1, 3, "worse")
    assert pending(back := compare(objects, other, kube())) == (3, 1, "better")
    assert forth.named("better") == back.named("worse") == []


def test_the_gate_cannot_pass_on_room_that_unserved_pods_leave():
    assert compare(WAITING, kube(), RENAMED, metrics=["nodes_used"]).may_hide_a_regression


def test_the_gate_cannot_pass_a_renamed_profile_while_nothing_waits():
    comparison = compare([node("n1"), pod("old", on="n1")], kube(), RENAMED)

    assert comparison.may_hide_a_regression
    assert "default-scheduler" in comparison.withheld[0]


def test_an_added_profile_changes_nothing():
    both = kube(profiles=[{"schedulerName": "default-scheduler"}, {"schedulerName": "packer"}])

    assert pending(compare([*WAITING, pod("old", 0, on="n1")], kube(), both)) == (1, 1, "same")


@pytest.mark.parametrize(
    ("other", "expected"),
    [(RENAMED, (1, 3, "worse")), (volcano(), (1, 1, "same")), (builders.yunikorn(), (1, 1, "same"))],
)
@pytest.mark.parametrize("timed", [False, True])
def test_new_workloads_keep_the_baselines_name_unless_the_scheduler_is_another(other, expected, timed):
    added = [deployment("web", 3, 2)]
    changes = scenario(events=[{"at": "1s", "submit": added}]) if timed else scenario(add=added)

    assert pending(compare([node("n1")], kube(), other, scenario=changes)) == expected


@pytest.mark.parametrize(("other", "expected"), [(RENAMED, 2), (volcano(), 0), (builders.yunikorn(), 0)])
def test_pods_placed_afresh_are_placed_afresh_on_both_sides(other, expected):
    objects = [node("n1"), *(pod(f"web-{index}", 2, on="n1", meta=owned()) for index in range(2))]

    assert pending(compare(objects, kube(), other, scenario=scenario(afresh="all")))[:2] == (0, expected)


@pytest.mark.parametrize("other", [kube(), builders.yunikorn()])
def test_a_gang_waits_too_under_a_scheduler_that_does_not_serve_it(other):
    comparison = compare([node("n1"), queue("default"), *gang("fits", 2), *gang("large", 2, 4)], volcano(), other)

    assert (comparison.metrics["gangs_pending"].a, comparison.metrics["gangs_pending"].b) == (1, 2)


def control_plane():
    container = {"name": "main", "image": "registry.k8s.io/kube-scheduler:v1.34.3", "command": ["kube-scheduler"]}
    spec = {"nodeName": "n1", "containers": [container]}
    return live(
        kube_object("v1", "Pod", "kube-scheduler-n1", namespace="kube-system", spec=spec, status={"phase": "Running"})
    )


@pytest.mark.parametrize(
    ("setup", "name", "others", "counted"),
    [
        pytest.param(kube(), "defualt-scheduler", [], True, id="nothing-serves-a-misspelt-name"),
        pytest.param(kube(), "kai", [pod("old", on="n1", schedulerName="kai")], False, id="another-has-bound-a-pod"),
        pytest.param(volcano(), "default-scheduler", [], False, id="every-cluster-has-kube-scheduler"),
        pytest.param(RENAMED, "default-scheduler", [control_plane()], True, id="the-config-replaces-the-clusters"),
        pytest.param(RENAMED, "default-scheduler", [pod("old", on="n1")], False, id="a-managed-one-goes-on-running"),
    ],
)
def test_a_lone_run_counts_the_pods_that_no_scheduler_would_serve(setup, name, others, counted):
    given = cluster(node("n1"), others, pod("new", schedulerName=name))

    done = scheduler.simulate(given, setup)

    assert done.result.metrics["pods_pending"] == counted
    if counted:
        assert done.result.pending["lab/new"].startswith(f"Its schedulerName is {name}, and this config serves only ")
        assert scheduler.explain(given, setup, done.log, "lab/new").message == done.result.pending["lab/new"]


def test_placeholders_are_listed_apart_and_are_no_demand():
    result = run(builders.yunikorn(), node("n1"), builders.yunikorn_gang("job", 3, 2), scenario=scenario(until="1m"))

    assert len(result.workloads["lab/job-placeholders"]) == 3
    assert result.workloads["lab/job-0"] == ["lab/job-0"]
    assert (result.metrics["pods_placed"], result.metrics["pods_pending"]) == (0, 3)


NAMES = ["default-scheduler", "packer", "volcano", "yunikorn", "nobody"]
EVICTING = "enqueue, allocate, preempt, reclaim, backfill"
SETUPS = [
    kube(),
    kube(plugins={"multiPoint": {"disabled": [{"name": "DefaultPreemption"}]}}),
    RENAMED,
    kube(profiles=[{"schedulerName": "default-scheduler"}, {"schedulerName": "packer"}]),
    volcano(),
    volcano(["priority", "predicates", "proportion"], ["gang", "nodeorder"], actions=EVICTING),
    volcano(["priority", "predicates", "capacity"], ["gang"], actions=EVICTING, version="1.11.0"),
    scheduler.Setup(documents=volcano().documents, flags={"scheduler-name": "packer"}),
    builders.yunikorn(builders.yunikorn_queue("a"), builders.yunikorn_queue("b")),
    builders.yunikorn(builders.yunikorn_queue("a"), builders.yunikorn_queue("b", guaranteed=8)),
]


def random_workloads(rng):
    """Running and waiting workloads of every scheduler, with and without a controller."""
    free = {f"n{index}": rng.choice([4, 8]) for index in range(rng.randint(2, 4))}
    objects = [*map(node, free, free.values()), priority_class("high", 10)]
    objects += [queue("default"), queue("a"), queue("b", 3, deserved={"cpu": "8"})]
    for index in range(rng.randint(6, 10)):
        name, running, cpu = f"app{index}", index < 5, rng.randint(1, 3)
        scheduler_name, home_queue = rng.choice(NAMES[:4] if running else NAMES), "a" if running else "b"
        kind, size = rng.choice([None, "ReplicaSet", "ReplicaSet", "StatefulSet"]), rng.randint(1, 4)
        fields = {"schedulerName": scheduler_name, "priority": 0 if running else 10, "at": index}
        fields |= {"labels": {"applicationId": name, "queue": f"root.{home_queue}"}}
        if scheduler_name == "volcano":
            classed = {} if running else {"priorityClassName": "high"}
            objects.append(group(name, 1 if running else size, home_queue, "Running" if running else None, **classed))
            fields["group"] = name
        for replica in range(size):
            home = max(free, key=free.get) if running else None
            if home and free[home] < cpu:
                break
            if home:
                free[home] -= cpu
            objects.append(pod(f"{name}-{replica}", cpu, on=home, meta=owned(kind, name) if kind else {}, **fields))
    return objects


def check_accounts(given, result: Result):
    """Return the pods that it had to place, less the replacements."""
    pods = {pod.key: pod for pod in given.pods}
    assert set(result.pending) <= set(result.placements)
    assert all(result.pending.values())
    stopped = {stay.pod for stay in result.history.stays if stay.stopped is not None} if result.history else set()
    for key, home in result.placements.items():
        assert (home is not None) + (key in result.pending) == 1 or (home is None and key in stopped)
    assert result.metrics["pods_pending"] == len(result.pending)
    if not result.history:
        for eviction in result.evictions:
            victim = pods.get(eviction.pod)
            assert eviction.pod in result.placements or (victim.template.owner is None and victim.node)
    replacements = {stay.pod for stay in result.history.stays if stay.replaces} if result.history else set()
    first = {key for key in result.placements if key in pods and not pods[key].node}
    return first | {key for key in result.placements if key not in pods and key not in replacements}


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_any_two_configs_account_for_the_same_pods(seed, timed):
    rng = random.Random(seed)
    given, sides = cluster(random_workloads(rng)), rng.sample(SETUPS, 2)
    added = [deployment("new", 2, 1), deployment("named", 2, 2, schedulerName=rng.choice(NAMES))]
    events = [{"at": "1m", "submit": added}, {"at": "2m", "fail": "n0"}]
    changes = scenario(events=events, until="20m") if timed else scenario(add=added)

    results = [scheduler.simulate(given, side, scenario=changes, seed=seed, compared=sides).result for side in sides]

    first, second = (check_accounts(given, result) for result in results)
    served = {name for side in sides for name in scheduler.resolve(side).scheduler_names}
    assert first == second
    assert first >= {pod.key for pod in given.pods if not pod.node and pod.template.scheduler in {*served, "nobody"}}
    assert sum(key.startswith("lab/new-") for key in first) == 2


def test_a_job_that_is_deleted_before_its_admission_has_the_same_pods_on_both_sides():
    spec = {"containers": [{"name": "main", "resources": {"requests": {"cpu": "9"}}}]}
    job = {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "Job",
        "metadata": {"name": "large", "namespace": "lab"},
        "spec": {"tasks": [{"name": "work", "replicas": 1, "template": {"spec": spec}}]},
    }
    changes, sides = scenario(add=[job], events=[{"at": "1m", "delete": "lab/large"}]), (volcano(), kube())

    for side in sides:
        result = run(side, node("n1"), scenario=changes, compared=sides)
        assert (result.placements, result.pending) == ({"lab/large-work-0": None}, {})
