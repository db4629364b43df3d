import pytest

import scheduler
from tests.support.builders import VOLCANO, kube_object, live, owned_by, pod_manifest, pod_spec
from tests.support.rescheduling import NPU, codes, host, inputs, rehearse, times, volcano

PLUGIN = "volcano-npu_v26.1.0_linux-x86_64"
MASTER, WORKER = "default/job-master-0", "default/job-worker-0"
BY_POD = {"fault-scheduling": "grace", "pod-rescheduling": "on"}
MODULE = {"accelerator-type": "module-910b-8"}
OUTAGE = [{"at": "1m", "fail": "w"}, {"at": "5m", "recover": "w"}]
SEEN = 60 + 50


def mindcluster(**settings):
    return volcano(PLUGIN, "nodeorder", configurations=[{"name": "init-params", "arguments": settings}])


def role(count, selector, npus=8):
    asks = {"cpu": 1, NPU: npus}
    return {"replicas": count, "template": {"spec": pod_spec(asks, nodeSelector=selector, restartPolicy="Never")}}


def job(kind="AscendJob", labels=BY_POD, annotations=None, **roles):
    roles = roles or {"master": role(1, MODULE | {"pool": "m"}), "worker": role(1, MODULE)}
    meta = {"labels": labels, "annotations": annotations or {}}
    if kind == "AscendJob":
        return kube_object("mindxdl.gitee.com/v1", kind, "job", meta, spec={"replicaSpecs": roles})
    tasks = [{"name": name, **spec} for name, spec in roles.items()]
    return kube_object("batch.volcano.sh/v1alpha1", kind, "job", meta, spec={"tasks": tasks})


def hosts(*spare):
    return [host(name, MODULE | {"pool": name}, npus=8) for name in ("m", "w", *spare)]


def levels(result):
    return [
        (event.at, event.detail.split(": ")[1].split(",")[0]) for event in result.events if event.kind == "rescheduling"
    ]


@pytest.mark.parametrize("kind", ["AscendJob", "Job"])
@pytest.mark.parametrize("seed", range(3))
def test_the_older_worker_takes_the_masters_only_node(kind, seed):
    result = rehearse([*hosts(), job(kind)], mindcluster(), seed=seed, until="15m", events=OUTAGE)

    assert levels(result) == [(SEEN, "pod-level"), (SEEN + 12, "job-level")]
    assert result.placements == {MASTER: None, WORKER: None}
    assert "can possibly be assigned to m" in result.pending[WORKER]


def test_a_running_job_from_a_dump_has_the_same_problem():
    meta = {"labels": BY_POD}
    group = kube_object(VOLCANO, "PodGroup", "g", meta, spec={"minMember": 2}, status={"phase": "Running"})
    pods = [
        pod_manifest(
            f"job-{name}-0",
            pod_spec({NPU: 8}, nodeName=on, nodeSelector=selector, schedulerName="volcano"),
            owned_by("AscendJob", "job")
            | {"namespace": "default", "annotations": {"scheduling.k8s.io/group-name": "g", "hccl/rankIndex": rank}},
            status={"phase": "Running"},
        )
        for name, on, selector, rank in (("master", "m", {"pool": "m"}, "0"), ("worker", "w", {}, "1"))
    ]

    result = rehearse([*hosts(), *map(live, [job(), group, *pods])], mindcluster(), until="15m", events=OUTAGE)

    assert result.placements == {MASTER: None, WORKER: None}


def test_why_this_node_shows_the_faulted_nodes_lower_score():
    cluster, setup, scenario = inputs([*hosts(), job()], mindcluster(), until="15m", events=OUTAGE)
    run = scheduler.simulate(cluster, setup, scenario=scenario)

    nodes = scheduler.explain(cluster, setup, run.log, WORKER, scenario=scenario).nodes

    assert {name: scored.scores[PLUGIN] for name, scored in nodes.items()} == {"m": 79_200, "w": 79_200 - 6_400}


@pytest.mark.parametrize(("settings", "lasts"), [({}, 900 + 300), ({"grace-over-time": "100"}, 100 + 300)])
def test_the_lower_score_ends_with_the_record(settings, lasts):
    result = rehearse([*hosts(), job()], mindcluster(**settings), until="1h", events=OUTAGE)

    assert result.placements == {MASTER: "m", WORKER: "w"}
    assert SEEN + lasts < times(result, "placed", MASTER)[-1] < SEEN + lasts + 20


@pytest.mark.parametrize(
    ("manifest", "settings", "events"),
    [
        pytest.param(job(master=role(1, {"pool": "m"}), worker=role(1, {"pool": "w"})), {}, OUTAGE, id="own-pools"),
        pytest.param(job(), {"prefer-previous-node": "true"}, OUTAGE, id="previous-node"),
        pytest.param(job(labels=BY_POD | {"podgroup-sched-enable": "true"}), {}, OUTAGE, id="in-order-of-rank"),
        pytest.param(job(), {}, [OUTAGE[0], {"at": "115s", "recover": "w"}], id="back-before-escalation"),
        pytest.param(job(), {}, [*OUTAGE, {"at": "6m", "restart": "scheduler"}], id="a-restart-forgets"),
        pytest.param(job(annotations={"huawei.com/recover_policy_path": "pod"}), {}, OUTAGE, id="no-escalation"),
    ],
)
def test_what_avoids_the_trouble(manifest, settings, events):
    result = rehearse([*hosts(), manifest], mindcluster(**settings), until="7m", events=events)

    assert result.placements == {MASTER: "m", WORKER: "w"}


def pinned(labels=BY_POD):
    """Its worker starts on w, which has a preference to itself."""
    worker = role(1, MODULE)
    term = {"weight": 100, "preference": {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["w"]}]}}
    worker["template"]["spec"]["affinity"] = {
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}
    }
    return job(labels=labels, master=role(1, MODULE | {"pool": "m"}), worker=worker)


def test_with_a_spare_node_only_the_faulted_pod_moves():
    result = rehearse([*hosts("spare"), pinned()], mindcluster(), until="10m", events=OUTAGE[:1])

    assert [(eviction.pod, eviction.node) for eviction in result.evictions] == [(WORKER, "w")]
    assert (result.placements[WORKER], times(result, "placed", WORKER)[-1]) == ("spare", SEEN)


@pytest.mark.parametrize(
    ("labels", "failed", "healthy", "lingers"),
    [
        pytest.param({"fault-scheduling": "grace"}, "w", MASTER, 30, id="grace"),
        pytest.param({"fault-scheduling": "force"}, "w", MASTER, 0, id="force"),
        pytest.param(BY_POD, "m", WORKER, 30, id="the-master-faults"),
    ],
)
def test_the_whole_job_goes_at_once(labels, failed, healthy, lingers):
    events = [{"at": "1m", "fail": failed}]

    result = rehearse([*hosts(), job(labels=labels)], mindcluster(), until="3m", events=events)

    assert levels(result)[0] == (SEEN, "job-level")
    assert times(result, "gone", healthy)[0] == SEEN + lingers


def test_a_job_without_the_label_is_left_to_kubernetes():
    result = rehearse([*hosts(), job(labels={"pod-rescheduling": "on"})], mindcluster(), until="5m", events=OUTAGE[:1])

    assert not result.evictions
    assert "rescheduling-off" in codes(result)


@pytest.mark.parametrize(
    ("level", "labels", "node_name"),
    [
        ("unhealthy", {}, "spare"),
        ("subhealthy", {}, "w"),
        ("subhealthy", {"subHealthyStrategy": "forceExit"}, "spare"),
    ],
)
def test_a_device_fault(level, labels, node_name):
    events = [{"at": "1m", "fault": {"node": "w", "devices": [3], "level": level}}]

    result = rehearse([*hosts("spare"), pinned(BY_POD | labels)], mindcluster(), until="5m", events=events)

    assert result.placements == {MASTER: "m", WORKER: node_name}


@pytest.mark.parametrize(("retries", "state"), [("2", "running"), ("1", "failed")])
def test_a_crashed_pod_is_restarted_only_so_many_times(retries, state):
    events = [{"at": at, "crash": WORKER} for at in ("1m", "2m")]

    result = rehearse([*hosts(), pinned(BY_POD | {"fault-retry-times": retries})], mindcluster(), events=events)

    assert len(levels(result)) == int(retries)
    assert [job.state for job in result.jobs.values()] == [state]


def test_a_pod_that_outstays_grace_over_time_is_forced_out():
    manifests = [*hosts(), job(labels={"fault-scheduling": "grace"})]

    result = rehearse(manifests, mindcluster(**{"grace-over-time": "10"}), until="3m", events=OUTAGE[:1])

    assert times(result, "gone", MASTER) == [SEEN + 11]


def test_a_job_is_admitted_only_if_its_npus_are_idle():
    result = rehearse([*hosts(), job(worker=role(3, MODULE))], mindcluster())

    (report,) = result.jobs.values()
    assert (report.state, report.reason) == ("waiting", "require npu num is 24, but cluster npu num is 16")


def test_small_pods_go_to_the_fuller_node():
    result = rehearse([*hosts("spare"), job(worker=role(4, MODULE, npus=2))], mindcluster())

    assert len(set(result.placements.values())) == 1
    assert any("HCCS" in entry.feature and len(entry.pods) == 4 for entry in result.unmodelled)


def test_a_plugin_before_26_1_does_not_know_prefer_previous_node():
    settings = [{"name": "init-params", "arguments": {"prefer-previous-node": "true"}}]
    older = volcano("volcano-npu_v26.0.0_linux-x86_64", "nodeorder", configurations=settings)

    assert rehearse([*hosts(), job()], older, until="7m", events=OUTAGE).placements == {MASTER: None, WORKER: None}
