import pytest

from scheduler import InputError
from tests.support.timelines import (
    EXPELLED,
    KUBE,
    SCHEDULERS,
    at,
    node,
    outcomes,
    placed,
    play,
    pod,
    priority,
    replicas,
    times,
    workload,
)

PAIR = [node("a"), node("b")]
GRACE = 30


def running(result):
    return sorted(key.removeprefix("lab/") for key, where in result.placements.items() if where)


@pytest.mark.parametrize("family", SCHEDULERS)
def test_a_waiting_pod_starts_when_another_finishes(family):
    events = at(0, submit=[pod("second", cpu=3, family=family)]), at(100, finish="lab/first")

    result = play([node("a"), pod("first", "a", cpu=3, family=family)], *events, family=family)

    assert placed(result) == [(100, "second", "a")]
    assert result.nodes["a"].requested["cpu"] == 3


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize("grace", [0, 45])
def test_a_deleted_pod_holds_its_room_for_its_grace_period(family, grace):
    first = pod("first", "a", cpu=3, family=family, terminationGracePeriodSeconds=grace)
    events = at(0, submit=[pod("second", cpu=3, family=family)]), at(100, delete="lab/first")

    assert placed(play([node("a"), first], *events, family=family)) == [(100 + grace, "second", "a")]


@pytest.mark.parametrize("family", SCHEDULERS)
def test_a_deployment_is_scaled_up_and_down_and_deleted(family):
    events = [
        at(0, submit=[workload("Deployment", "web", 2)]),
        at(60, scale={"lab/web": 5}),
        at(120, scale={"lab/web": 0}),
        at(200, scale={"lab/web": 3}),
    ]

    scaled = play(PAIR, *events, family=family)
    deleted = play(PAIR, *events, at(300, delete="lab/web"), family=family)

    assert times(scaled, "created") == [0, 0, 60, 60, 60, 200, 200, 200]
    assert times(scaled, "deleted") == [120] * 5
    assert len(running(scaled)) == 3
    assert (running(deleted), deleted.pending, outcomes(deleted)) == ([], {}, [])
    assert deleted.metrics["pods_pending"] == deleted.metrics["cpu_allocated"] == 0


def test_scaling_down_takes_pending_pods_and_then_those_that_share_a_node():
    objects = [node("a"), node("b", 2), *replicas("ReplicaSet", "web", ["b", "a", "a", ""], cpu=2)]

    result = play(objects, at(10, scale={"lab/web": 2}))

    assert [event.node for event in result.events if event.kind == "deleted"] == [None, "a"]


def test_a_deleted_workload_can_be_submitted_again():
    web = workload("Deployment", "web", 2)

    result = play(
        PAIR, at(0, submit=[web]), at(10, delete="lab/web"), at(100, submit=[web]), at(200, scale={"lab/web": 3})
    )

    assert len(running(result)) == 3


@pytest.mark.parametrize(("policy", "expected"), [("OrderedReady", [0, 10, 20]), ("Parallel", [0, 0, 0])])
def test_a_stateful_set_starts_its_pods_in_turn(policy, expected):
    db = workload("StatefulSet", "db", 3, {"podManagementPolicy": policy})

    result = play(PAIR, at(0, submit=[db]), startup="10s")

    assert [binding[:2] for binding in placed(result)] == list(zip(expected, ["db-0", "db-1", "db-2"], strict=True))


def test_a_stateful_set_grows_by_number_and_shrinks_from_the_last_in_turn():
    result = play(
        [*PAIR, *replicas("StatefulSet", "db", "ab")], at(0, scale={"lab/db": 4}), at(60, scale={"lab/db": 1})
    )

    assert [name for _, name, _ in placed(result)] == ["db-2", "db-3"]
    deleted = [(event.at, event.pod) for event in result.events if event.kind == "deleted"]
    assert deleted == [(60, "lab/db-3"), (60 + GRACE, "lab/db-2"), (60 + 2 * GRACE, "lab/db-1")]


def test_a_daemon_comes_back_on_its_own_node():
    result = play([*PAIR, *replicas("DaemonSet", "agent", "ab")], at(0, delete="lab/agent-1"))

    assert [(when, where) for when, _, where in placed(result)] == [(GRACE, "b")]


@pytest.mark.parametrize("family", SCHEDULERS)
def test_a_job_runs_its_completions_so_many_at_a_time(family):
    job = workload("Job", "work", 2, {"completions": 5})

    result = play(PAIR, at(0, submit=[job], duration="100s"), family=family)

    assert times(result, "created") == [0, 0, *times(result, "finished")[:3]]
    assert len(times(result, "finished")) == 5
    assert 300 <= result.metrics["makespan"] <= 303
    assert [job.state for job in result.jobs.values()] == ["finished"]
    assert len(running(result)) == 5


def test_a_job_backs_off_longer_after_each_failure_and_then_fails():
    job = workload("Job", "work", 1, {"backoffLimit": 3})

    result = play(PAIR, at(0, submit=[job]), *(at(when, crash="lab/work") for when in (100, 200, 300, 400)))

    assert times(result, "placed") == [0, 110, 220, 340]
    assert result.jobs["lab/work"].state == "failed"
    assert outcomes(result)[-1][:2] == ("work", "failed")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        pytest.param({}, ("recovered", EXPELLED), id="terminating-counts-as-failed"),
        pytest.param({"backoffLimit": 0}, ("failed", EXPELLED), id="no-retries"),
        pytest.param({"podReplacementPolicy": "Failed"}, ("stuck", EXPELLED + GRACE), id="waits-for-the-pod-to-go"),
    ],
)
def test_a_job_on_a_failed_node(settings, expected):
    objects = [node("a", 8), node("b", 2)]

    result = play(objects, at(0, submit=[workload("Job", "work", 1, settings)]), at(10, fail="a"))

    assert outcomes(result) == [("work", *expected)]


def test_a_failure_policy_can_excuse_an_eviction():
    rule = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
    job = workload("Job", "work", 1, {"backoffLimit": 0, "podFailurePolicy": {"rules": [rule]}})

    result = play([node("a", 8), node("b", 2)], at(0, submit=[job]), at(10, drain="a"))

    assert outcomes(result) == [("work", "recovered", GRACE + 10)]


def test_a_job_ends_at_its_deadline():
    result = play(PAIR, at(5, submit=[workload("Job", "work", 1, {"activeDeadlineSeconds": 60})]))

    assert times(result, "job-failed") == [65]


def test_a_container_that_may_restart_crashes_in_place():
    result = play([*PAIR, *replicas("ReplicaSet", "web", "a")], at(5, crash="lab/web-0"))

    assert [event.kind for event in result.events] == ["crashed"]


def test_a_victim_of_preemption_holds_its_room_and_then_returns():
    objects = [node("a"), priority("high", 100), *replicas("ReplicaSet", "web", "a", cpu=3)]
    urgent = pod("urgent", cpu=3, priorityClassName="high")

    result = play(objects, at(10, submit=[urgent], duration="100s"), family=KUBE)

    assert [(eviction.pod, eviction.reason) for eviction in result.evictions] == [("lab/web-0", "preempt")]
    assert times(result, "placed", "urgent") == [10 + GRACE]
    assert outcomes(result) == [("web", "recovered", GRACE + 100)]


def test_a_pod_of_another_scheduler_is_not_guessed_at():
    objects = [*PAIR, *replicas("ReplicaSet", "web", "a", family="volcano")]

    result = play(objects, at(0, drain="a"))

    assert [outcome[:2] for outcome in outcomes(result)] == [("web", "unknown")]
    assert any("another scheduler" in entry.feature for entry in result.unmodelled)


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"delete": "lab/wbe"}, r"events\[0\], delete: .* no pod or workload lab/wbe; did you mean lab/web"),
        ({"scale": {"lab/web-0": 2}}, "no workload that can be scaled"),
        ({"submit": [pod("web-0")]}, "still has a pod lab/web-0"),
        ({"fail": "rack=7"}, "no node has the labels rack=7"),
    ],
)
def test_an_event_that_names_nothing_is_refused(event, message):
    with pytest.raises(InputError, match=message):
        play([*PAIR, *replicas("ReplicaSet", "web", "a")], at(1, **event))


def test_an_event_for_a_pod_that_has_gone_is_skipped_and_said():
    result = play([*PAIR, pod("bare", "a")], at(0, delete="lab/bare"), at(100, delete="lab/bare"))

    assert times(result, "skipped") == [100]
    assert any(entry.pods == ("lab/bare",) for entry in result.unmodelled)


def test_a_job_that_is_scaled_down_to_what_it_has_is_not_stuck():
    objects = [*PAIR, *replicas("ReplicaSet", "web", "ab", cpu=3)]

    result = play(objects, at(0, drain="a"), at(100, scale={"lab/web": 1}))

    assert outcomes(result) == [("web", "ended", 100)]


def test_a_deployment_without_pods_is_scaled_from_its_manifest():
    events = at(10, scale={"lab/web": 2}), at(20, scale={"lab/web": 3})

    assert times(play([*PAIR, workload("Deployment", "web", 0)], *events), "placed") == [10, 10, 20]
