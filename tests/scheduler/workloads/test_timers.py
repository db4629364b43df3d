"""The moment from which each deadline and timer counts, those already running in the snapshot too."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.timelines import (
    EXPELLED,
    NOTICED,
    VOLCANO,
    at,
    node,
    play,
    pod,
    replicas,
    thing,
    times,
    volcano_job,
    workload,
)

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)
NOTHING = at(0, uncordon="a")


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).isoformat()


def live(made, age=0, **status):
    """As a cluster lists it. One of age 0 dates the snapshot."""
    made["metadata"] |= {"uid": f"uid-{made['metadata']['name']}", "creationTimestamp": ago(age)}
    made.setdefault("status", {}).update(status)
    return made


def running(made, age):
    return live(made, age + 500, phase="Running", startTime=ago(age))


def failed(made, since):
    return live(
        made, 900, phase="Failed", conditions=[{"type": "Ready", "status": "False", "lastTransitionTime": ago(since)}]
    )


def owned(made, api_version, kind, name):
    made["metadata"]["ownerReferences"] = [{"apiVersion": api_version, "kind": kind, "name": name, "controller": True}]
    return made


def tainted(name, key="maintenance", **fields):
    return live(node(name)) | {"spec": {"taints": [{"key": key, "effect": "NoExecute", **fields}]}}


def tolerating(seconds, key="maintenance"):
    return [{"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}]


def ends(result, kind="job-failed"):
    return [event.at for event in result.events if event.kind == kind]


def test_a_running_pods_deadline_counts_from_its_start_time():
    result = play([live(node("a")), running(pod("timed", "a", activeDeadlineSeconds=1000), 400)], NOTHING)

    assert times(result, "failed") == [600]


def test_a_new_pods_deadline_counts_from_its_binding_not_its_creation_or_readiness():
    objects = [node("a"), pod("first", "a", cpu=4), pod("timed", activeDeadlineSeconds=100)]

    assert times(play(objects, at(50, finish="lab/first"), startup="20s"), "failed") == [150]


def test_a_silent_kubelet_enforces_no_deadline():
    objects = [node("a"), pod("timed", "a", activeDeadlineSeconds=100)]

    assert times(play(objects, at(10, fail="a"), at(200, recover="a")), "failed") == [200]


def test_a_jobs_deadline_counts_from_its_start_time_though_its_pod_is_younger():
    job = live(workload("Job", "work", 1, {"activeDeadlineSeconds": 1000}), 5000, startTime=ago(900))

    assert ends(play([live(node("a")), job, running(pod("work-x", "a", ("Job", "work")), 10)], NOTHING)) == [100]


def test_a_pytorch_jobs_deadline():
    job = thing("kubeflow.org/v1", "PyTorchJob", "train", spec={"runPolicy": {"activeDeadlineSeconds": 1000}})
    master = owned(running(pod("train-master-0", "a"), 10), "kubeflow.org/v1", "PyTorchJob", "train")

    assert ends(play([live(node("a")), live(job, 900, startTime=ago(700)), master], NOTHING)) == [300]


@pytest.mark.parametrize(
    ("settings", "status", "expected"),
    [
        pytest.param({"shutdownAfterJobFinishes": True}, {}, [1000 - 700 + 60], id="deadline-then-ttl"),
        pytest.param({"shutdownAfterJobFinishes": True}, {"endTime": ago(20)}, [40], id="ttl-already-running"),
        pytest.param({}, {}, [], id="its-cluster-is-kept"),
    ],
)
def test_a_ray_job_takes_its_cluster_down(settings, status, expected):
    limits = {"activeDeadlineSeconds": 1000, "ttlSecondsAfterFinished": 60}
    job = live(thing("ray.io/v1", "RayJob", "tune", spec=limits | settings), 900, startTime=ago(700), **status)
    cluster = owned(live(thing("ray.io/v1", "RayCluster", "tune-x"), 700), "ray.io/v1", "RayJob", "tune")
    head = owned(running(pod("head", "a"), 100), "ray.io/v1", "RayCluster", "tune-x")

    assert times(play([live(node("a")), job, cluster, head], NOTHING), "deleted") == expected


def ray_pod(name, node_type="worker"):
    made = owned(running(pod(name, "a"), 100), "ray.io/v1", "RayCluster", "tune-x")
    made["metadata"]["labels"] = {"ray.io/node-type": node_type, "ray.io/group": node_type}
    return made


def rule(policy, ttl, **condition):
    return {"policy": policy, "condition": {"ttlSeconds": ttl, **condition}}


@pytest.mark.parametrize(
    ("strategy", "status", "head", "worker"),
    [
        pytest.param(
            {
                "deletionRules": [
                    rule("DeleteWorkers", 30, jobStatus="FAILED"),
                    rule("DeleteSelf", 500, jobStatus="FAILED"),
                ]
            },
            {"endTime": ago(20), "jobStatus": "FAILED"},
            [480],
            [10],
            id="workers-first",
        ),
        pytest.param(
            {"deletionRules": [rule("DeleteCluster", 5, jobDeploymentStatus="Failed")]}, {}, [305], [305], id="deadline"
        ),
        pytest.param({"onFailure": {"policy": "DeleteCluster"}}, {}, [], [], id="a-deadline-is-not-the-jobs-failure"),
        pytest.param(
            {"onSuccess": {"policy": "DeleteCluster"}},
            {"endTime": ago(20), "jobStatus": "SUCCEEDED"},
            [0],
            [0],
            id="on-success",
        ),
    ],
)
def test_a_ray_jobs_deletion_strategy(strategy, status, head, worker):
    spec = {"activeDeadlineSeconds": 1000, "deletionStrategy": strategy}
    job = live(thing("ray.io/v1", "RayJob", "tune", spec=spec), 900, startTime=ago(700), **status)
    cluster = owned(live(thing("ray.io/v1", "RayCluster", "tune-x"), 700), "ray.io/v1", "RayJob", "tune")

    result = play([live(node("a")), job, cluster, ray_pod("head", "head"), ray_pod("worker")], NOTHING)

    assert (times(result, "deleted", "head"), times(result, "deleted", "worker")) == (head, worker)
    assert not times(result, "created")


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        pytest.param([at(0, drain="a")], [30], id="after-its-grace-period"),
        pytest.param([at(0, fail="a")], [], id="never-from-a-silent-node"),
        pytest.param([at(0, fail="a"), at(900, out_of_service="a")], [900], id="once-that-is-out-of-service"),
    ],
)
def test_kuberay_replaces_a_pod_once_it_is_gone(events, expected):
    assert times(play([live(node("a")), live(node("b")), ray_pod("worker")], *events), "created") == expected


@pytest.mark.parametrize(("wanted", "expected"), [(1, [20]), (0, [])])
def test_a_ray_worker_that_is_terminating_in_the_snapshot(wanted, expected):
    groups = [{"groupName": "worker", "replicas": wanted}]
    cluster = live(thing("ray.io/v1", "RayCluster", "tune-x", spec={"workerGroupSpecs": groups}), 700)
    worker = ray_pod("worker")
    worker["metadata"] |= {"deletionTimestamp": ago(-20), "deletionGracePeriodSeconds": 30}

    assert times(play([live(node("a")), cluster, worker], NOTHING), "created") == expected


@pytest.mark.parametrize(
    ("api_version", "kind", "spec"),
    [
        ("ray.io/v1", "RayJob", {"activeDeadlineSeconds": -1}),
        ("kubeflow.org/v1", "PyTorchJob", {"runPolicy": {"activeDeadlineSeconds": -1}}),
        ("batch.volcano.sh/v1alpha1", "Job", {"minSuccess": -1}),
    ],
)
def test_a_clusters_job_with_an_odd_field_is_set_aside(api_version, kind, spec):
    job, member = live(thing(api_version, kind, "odd", spec=spec)), running(pod("odd-0", "a"), 5)

    result = play([live(node("a")), live(node("b")), job, owned(member, api_version, kind, "odd")], at(0, drain="a"))

    assert times(result, "drained") == [30]
    assert [f"{kind} lab/odd cannot be read" in entry.feature for entry in result.unmodelled if entry.decisive] == [
        True
    ]


@pytest.mark.parametrize(
    ("ready", "more", "expected"),
    [
        pytest.param("False", [], [200 + 30], id="its-kubelet-answers"),
        pytest.param("Unknown", [], [], id="silent"),
        pytest.param(
            "Unknown", [{"key": "node.kubernetes.io/out-of-service", "effect": "NoSchedule"}], [200], id="off"
        ),
    ],
)
def test_a_stateful_pod_on_a_node_that_is_unready_in_the_snapshot(ready, more, expected):
    key = "node.kubernetes.io/" + ("not-ready" if ready == "False" else "unreachable")
    broken = tainted("a", key, timeAdded=ago(100))
    broken["spec"]["taints"] += more
    broken["status"]["conditions"] = [{"type": "Ready", "status": ready}]
    member = running(pod("db-0", "a", ("StatefulSet", "db"), tolerations=tolerating(300, key)), 900)

    result = play([broken, live(node("b")), member], NOTHING)

    assert times(result, "created") == expected
    assert any(entry.decisive for entry in result.unmodelled) == (ready == "False")


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        pytest.param(5, EXPELLED, id="160-s-from-unready-are-long-past"),
        pytest.param(6, NOTICED + 320, id="320-s-from-unready-are-not"),
    ],
)
def test_a_jobs_backoff_counts_from_when_its_pods_turned_unready(pods, expected):
    result = play([node("a", 8), node("b", 8), *replicas("Job", "work", "a" * pods)], at(0, fail="a"))

    assert times(result, "created") == [expected] * pods


def test_the_backoff_for_a_ready_pod_counts_from_its_deletion():
    assert times(play([node("a"), node("b"), *replicas("Job", "work", "a")], at(5, drain="a")), "created") == [15]


def test_a_backoff_that_is_running_in_the_snapshot():
    """The third failure in a row is followed by 40 s."""
    job = live(workload("Job", "work", 1), 900, startTime=ago(900), failed=3)
    pods = [failed(pod(f"work-{since}", "a", ("Job", "work")), since) for since in (300, 200, 15)]

    assert times(play([live(node("a")), job, *pods], NOTHING), "created") == [25]


def test_a_job_that_has_failed_makes_no_more_pods():
    conditions = [{"type": "Failed", "status": "True"}]
    job = live(workload("Job", "work", 1), 900, startTime=ago(900), failed=1, conditions=conditions)

    assert not times(play([live(node("a")), job, failed(pod("work-x", "a", ("Job", "work")), 5)], NOTHING), "created")


def test_failures_before_the_snapshot_lengthen_the_next_backoff():
    job = live(workload("Job", "work", 1), 900, startTime=ago(900), failed=2)
    objects = [live(node("a")), live(node("b")), job, running(pod("work-x", "a", ("Job", "work")), 10)]

    assert times(play(objects, at(0, drain="a")), "created") == [40]


def test_restarts_in_place_count_against_the_backoff_limit():
    job = workload("Job", "work", 1, {"backoffLimit": 2}, restartPolicy="OnFailure")

    assert ends(play([node("a")], at(0, submit=[job]), at(10, crash="lab/work"), at(20, crash="lab/work"))) == [20]


def test_a_terminating_pod_goes_at_its_deletion_timestamp():
    leaving = running(pod("leaving", "a", terminationGracePeriodSeconds=600), 1000)
    leaving["metadata"] |= {"deletionTimestamp": ago(-100), "deletionGracePeriodSeconds": 600}

    assert times(play([live(node("a")), leaving], NOTHING), "gone") == [100]


@pytest.mark.parametrize(
    ("taint", "age", "tolerations", "expected"),
    [
        pytest.param({"timeAdded": ago(20)}, 900, tolerating(60), [40], id="from-the-taint"),
        pytest.param({"timeAdded": ago(900)}, 10, tolerating(60), [50], id="from-the-pod-if-it-came-later"),
        pytest.param({}, 900, tolerating(60), [60], id="from-the-start-if-the-taint-has-no-time"),
        pytest.param({}, 900, [], [0], id="untolerated"),
        pytest.param({}, 900, tolerating(None), [], id="for-ever"),
    ],
)
def test_any_no_execute_taint_evicts(taint, age, tolerations, expected):
    objects = [tainted("a", **taint), running(pod("web", "a", tolerations=tolerations), age)]

    assert times(play(objects, NOTHING), "evicted") == expected


def test_a_pod_that_is_placed_on_a_tainted_node_has_its_whole_toleration():
    objects = [tainted("a", timeAdded=ago(900))]

    assert times(play(objects, at(30, submit=[pod("web", tolerations=tolerating(60))])), "evicted") == [90]


def test_recovery_leaves_another_taints_eviction_standing():
    objects = [tainted("a"), live(node("b")), running(pod("web", "a", tolerations=tolerating(600)), 900)]

    assert times(play(objects, at(0, fail="a"), at(20, recover="a")), "evicted") == [600]


@pytest.mark.parametrize(
    ("taints", "expected"), [([{"timeAdded": ago(200)}], 100), ([], 300)], ids=["tainted", "not-yet"]
)
def test_a_node_that_is_down_in_the_snapshot(taints, expected):
    key = "node.kubernetes.io/unreachable"
    down = live(node("a"), conditions=[{"type": "Ready", "status": "Unknown"}])
    down["spec"] = {"taints": [{"key": key, "effect": "NoExecute", **taint} for taint in taints]}
    objects = [down, live(node("b")), running(pod("web", "a", tolerations=tolerating(300, key)), 900)]

    assert times(play(objects, NOTHING), "evicted") == [expected]


def test_a_daemon_leaves_a_node_that_is_out_of_service_until_it_recovers():
    objects = [node("a"), node("b"), *replicas("DaemonSet", "agent", "a")]

    result = play(objects, at(0, fail="a"), at(400, out_of_service="a"), at(900, recover="a"))

    assert (times(result, "gone"), times(result, "created")) == ([400], [900])


def test_a_stateful_set_waits_for_min_ready_seconds():
    submitted = at(0, submit=[workload("StatefulSet", "db", 3, {"minReadySeconds": 30})])

    assert times(play([node("a")], submitted, startup="5s"), "created") == [0, 35, 70]


def test_a_stateful_set_goes_on_from_where_the_snapshot_caught_it():
    first = running(pod("db-0", "a", ("StatefulSet", "db")), 20)
    first["status"]["conditions"] = [{"type": "Ready", "status": "True", "lastTransitionTime": ago(10)}]
    objects = [live(node("a")), live(workload("StatefulSet", "db", 3, {"minReadySeconds": 30}), 600), first]

    assert times(play(objects, NOTHING), "created") == [20, 50]


def volcano_pod(made):
    made["metadata"]["annotations"] = {"volcano.sh/task-spec": "worker"}
    return owned(made, "batch.volcano.sh/v1alpha1", "Job", "train")


def with_policy(event, timeout):
    policy = {"event": event, "action": "AbortJob", "timeout": timeout}
    return live(volcano_job("train", {"worker": 2}, {"policies": [policy]}), 900)


def test_a_pending_timeout_counts_from_the_pods_creation():
    waiting = volcano_pod(live(pod("train-worker-0", family=VOLCANO, cpu=9), 200, phase="Pending"))

    assert ends(play([live(node("a")), with_policy("PodPending", "5m"), waiting], NOTHING, family=VOLCANO)) == [100]


def test_a_pod_that_is_rescheduled_has_its_whole_pending_timeout():
    moved = volcano_pod(running(pod("train-worker-0", "b", family=VOLCANO, cpu=9), 800))
    objects = [live(node("a")), live(node("b", 9)), with_policy("PodPending", "5m"), moved]

    assert ends(play(objects, NOTHING, family=VOLCANO, remove_nodes=["b"])) == [300]


def test_a_failure_timeout_that_is_running_in_the_snapshot():
    pods = [
        failed(pod("train-worker-0", "a", family=VOLCANO), 60),
        running(pod("train-worker-1", "a", family=VOLCANO), 99),
    ]
    objects = [live(node("a")), with_policy("PodFailed", "5m"), *map(volcano_pod, pods)]

    assert ends(play(objects, NOTHING, family=VOLCANO)) == [240]


@pytest.mark.parametrize(
    ("cpu", "seconds"), [pytest.param(1, 60, id="it-fits"), pytest.param(4, 600 + 60, id="it-waits")]
)
def test_a_trace_waits_for_the_snapshots_deadlines_only_if_it_needs_the_room(cpu, seconds):
    objects = [live(node("a")), running(pod("timed", "a", activeDeadlineSeconds=1000), 400)]

    assert play(objects, trace=f"arrival,duration,cpu\n0,60,{cpu}\n").history.seconds == seconds


def test_a_deadline_may_be_longer_than_32_bits_hold():
    job = workload("Job", "work", 1, {"activeDeadlineSeconds": 9_999_999_999})

    assert not ends(play([node("a")], at(0, submit=[job]), until="1h"))
