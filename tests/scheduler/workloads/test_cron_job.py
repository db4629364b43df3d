"""When a CronJob starts Jobs, and what a result says about the parts that are not known."""

from datetime import UTC, datetime

import pytest

import scheduler
from scheduler import InputError
from tests.support.timelines import SCHEDULERS, at, inputs, node, play, pod, thing, times, workload

# Monday 2 March 2026, 10:00 UTC.
START = int(datetime(2026, 3, 2, 10, tzinfo=UTC).timestamp())
TICK = at(0, uncordon="a")


def stamp(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat()


def live(manifest, created=-86400, **parts):
    manifest["metadata"] |= {"uid": f"uid-{manifest['metadata']['name']}", "creationTimestamp": stamp(created)}
    return manifest | parts


def dated_node(cpu=4):
    return live(node("a", cpu), created=0)


def cron_job(schedule="*/5 * * * *", job=None, cpu=1, **fields):
    template = {"spec": workload("Job", "report", 1, job, cpu=cpu)["spec"]}
    return thing("batch/v1", "CronJob", "report", spec={"schedule": schedule, "jobTemplate": template, **fields})


def job_name(seconds):
    return f"report-{(START + seconds) // 60}"


def old_job(started, ran=None, name=""):
    """A Job that the CronJob owns, and its pod. It is still running unless it `ran` for so many seconds."""
    name = name or job_name(started)
    job, member = live(workload("Job", name, 1), started), live(pod(f"{name}-x", "a", ("Job", name)), started)
    job["metadata"]["ownerReferences"] = [
        {"apiVersion": "batch/v1", "kind": "CronJob", "name": "report", "controller": True}
    ]
    member["status"] = {"phase": "Running", "startTime": stamp(started)}
    if ran is not None:
        job["status"] = {"conditions": [{"type": "Complete", "status": "True"}]}
        ready = {"type": "Ready", "status": "False", "lastTransitionTime": stamp(started + ran)}
        member["status"] |= {"phase": "Succeeded", "conditions": [ready]}
    return [job, member]


def submitted(manifest, duration=60, until="16m", cluster=None, **options):
    event = at(0, submit=[manifest], **({"duration": f"{duration}s"} if duration else {}))
    return play(cluster or [dated_node()], event, **({"until": until} if until else {}), **options)


def starts(result):
    return times(result, "created", "report")


def notes(result):
    return [(entry.feature, entry.decisive) for entry in result.unmodelled if "CronJob" in entry.feature]


def note_on(result, words):
    (entry,) = [entry for entry in result.unmodelled if words in entry.feature]
    return entry


@pytest.mark.parametrize("family", SCHEDULERS)
def test_each_scheduled_time_starts_a_job_that_is_named_for_its_minute(family):
    result = submitted(cron_job(), until="17m", family=family)

    assert starts(result) == [300, 600, 900]
    assert result.placements == {f"lab/{job_name(time)}-0": "a" for time in (300, 600, 900)}
    assert len(times(result, "finished")) == 3
    assert notes(result) == []


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param({}, [300, 600, 900], id="allow-overlaps"),
        pytest.param({"concurrencyPolicy": "Replace"}, [300, 600, 900], id="replace"),
        pytest.param({"concurrencyPolicy": "Forbid"}, [300, 700], id="forbid-starts-late"),
        pytest.param({"concurrencyPolicy": "Forbid", "startingDeadlineSeconds": 101}, [300, 700], id="in-time"),
        pytest.param({"concurrencyPolicy": "Forbid", "startingDeadlineSeconds": 99}, [300, 900], id="too-late"),
        pytest.param({"startingDeadlineSeconds": 0}, [], id="no-start-meets-a-deadline-of-0"),
        pytest.param({"suspend": True}, [], id="suspended"),
    ],
)
def test_jobs_that_outlast_the_period(fields, expected):
    result = submitted(cron_job(**fields), duration=400)

    assert starts(result) == expected
    assert times(result, "deleted") == ([600, 900] if fields.get("concurrencyPolicy") == "Replace" else [])


def test_forbid_counts_a_job_whose_pod_is_pending():
    result = submitted(cron_job(cpu=8, concurrencyPolicy="Forbid"))

    assert (starts(result), times(result, "job-skipped")) == ([300], [600, 900])


def test_a_failed_job_no_longer_forbids_the_next():
    result = submitted(cron_job(job={"activeDeadlineSeconds": 30}, concurrencyPolicy="Forbid"))

    assert (starts(result), times(result, "job-failed")) == ([300, 600, 900], [330, 630, 930])


def test_a_schedule_is_read_in_its_time_zone_or_else_in_utc():
    berlin = submitted(cron_job("0 12 * * *", timeZone="Europe/Berlin"), until="3h")
    unnamed = submitted(cron_job("0 12 * * *"), until="3h")

    assert (starts(berlin), notes(berlin)) == ([3600], [])
    assert starts(unnamed) == [7200]
    assert not note_on(unnamed, "read in UTC").decisive


@pytest.mark.parametrize(("schedule", "first", "decisive"), [("0 2 * * thu", 7200, True), ("0 * * * *", 3600, False)])
def test_a_clock_with_no_date_begins_in_1970_and_says_so(schedule, first, decisive):
    result = submitted(cron_job(schedule), until="150m", cluster=[node("a")])

    assert starts(result)[0] == first
    assert note_on(result, "no date").decisive == decisive


def test_with_no_until_jobs_start_only_up_to_the_last_event():
    event = at(0, submit=[cron_job()], duration="60s")

    result, alone = play([dated_node()], event, at(600, uncordon="a")), play([dated_node()], event)

    assert (starts(result), result.history.ended) == ([300, 600], "settled")
    assert not note_on(result, "no `until`").decisive
    assert starts(alone) == []
    assert note_on(alone, "no `until`").decisive


def test_a_job_of_unknown_duration_withholds_verdicts_on_the_pods_that_wait():
    events = [at(0, submit=[cron_job(cpu=4)]), at(400, submit=[workload("Deployment", "web", 1)])]

    result = play([dated_node()], *events, until="500s")

    entry = note_on(result, "how long")
    assert entry.decisive
    assert set(entry.pods) == {f"lab/{job_name(300)}-0", *result.pending}
    assert len(result.pending) == 1


@pytest.mark.parametrize("status", [{"lastScheduleTime": stamp(-120)}, {}], ids=["status", "no-status"])
def test_a_dumps_job_is_not_started_again_and_gives_the_duration(status):
    objects = [dated_node(), live(cron_job("3/5 * * * *"), status=status), *old_job(-420, 20), *old_job(-120, 45)]

    result = play(objects, TICK, until="9m")

    assert (starts(result), times(result, "finished")) == ([180, 480], [225, 525])
    assert notes(result) == [("A CronJob's pods are taken to run as long as its last did: 45s for lab/report", False)]


@pytest.mark.parametrize(("deadline", "expected"), [(None, [0]), (121, [0]), (60, [])])
def test_the_latest_missed_time_is_made_up_for_within_its_deadline(deadline, expected):
    late = live(cron_job("3/5 * * * *", startingDeadlineSeconds=deadline), status={"lastScheduleTime": stamp(-7020)})

    result = play([dated_node(), late], TICK, until="1m")

    assert starts(result) == expected
    assert list(result.placements) == [f"lab/{job_name(-120)}-0"] * len(expected)


def with_running_job(policy, *events, name=""):
    status = {"lastScheduleTime": stamp(0), "active": [] if name else [{"name": job_name(0)}]}
    objects = [dated_node(), live(cron_job(concurrencyPolicy=policy), status=status), *old_job(0, name=name)]
    return play(objects, TICK, *events, until="450s")


def test_a_dumps_running_job_forbids_the_next_until_it_ends():
    blocked, ended = with_running_job("Forbid"), with_running_job("Forbid", at(400, finish=f"lab/{job_name(0)}"))

    assert (starts(blocked), starts(ended)) == ([], [400])
    assert note_on(blocked, "skips Jobs").decisive
    assert not any("skips Jobs" in feature for feature, _ in notes(ended))


def test_a_dumps_running_job_is_replaced():
    result = with_running_job("Replace")

    assert (starts(result), times(result, "deleted", job_name(0))) == ([300], [300])


def test_a_job_that_was_created_by_hand_forbids_nothing():
    assert starts(with_running_job("Forbid", name="report-manual")) == [300]


def test_a_dump_without_its_cron_jobs_loads_and_says_so():
    result = play([dated_node(), *old_job(-120)], TICK, until="10m")

    assert starts(result) == []
    assert not note_on(result, "not the CronJob itself").decisive


def test_an_older_captures_note_on_a_cron_job_still_loads():
    note = {"apiVersion": "weighbridge/v1", "kind": "Unread", "metadata": {"name": "CronJob lab/report"}}

    result = play([dated_node(), note | {"spec": {"live": True, "idle": True}}], TICK)

    assert [decisive for _, decisive in notes(result)] == [False]


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        pytest.param([cron_job()], [True], id="new"),
        pytest.param([live(cron_job())], [False], id="from-a-cluster"),
        pytest.param([cron_job(), *old_job(-120)], [False], id="with-its-jobs"),
        pytest.param([cron_job(suspend=True)], [], id="suspended"),
    ],
)
def test_a_plain_run_starts_no_job_and_says_so(objects, expected):
    cluster, setup, _ = inputs([dated_node(), *objects], [])

    plain, timed = scheduler.simulate(cluster, setup).result, play([dated_node(), *objects], TICK)

    assert plain.placements == {}
    assert [decisive for feature, decisive in notes(plain) if "plain run" in feature] == expected
    assert not any("plain run" in feature for feature, _ in notes(timed))


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (cron_job("0 25 * * *"), r"spec.schedule.*'25' is not a valid hour"),
        (cron_job("CRON_TZ=UTC 0 1 * * *"), "use timeZone"),
        (cron_job(timeZone="Berlin"), r"spec.timeZone.*not a time zone"),
        (cron_job(concurrencyPolicy="forbid"), "concurrencyPolicy"),
        (cron_job(startingDeadlineSeconds=-1), "startingDeadlineSeconds"),
        (cron_job() | {"metadata": {"name": "x" * 53}}, "52 characters"),
    ],
)
def test_a_manifest_that_the_api_server_would_refuse_is_refused(manifest, message):
    with pytest.raises(InputError, match=message):
        inputs([manifest], [])


def test_a_clusters_cron_job_that_cannot_run_fails_no_run():
    missing_class = live(cron_job(), created=0)
    missing_class["spec"]["jobTemplate"]["spec"]["template"]["spec"]["priorityClassName"] = "gone"
    classes = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClassList", "items": []}

    unreadable = play([dated_node(), live(cron_job("never"))], TICK, until="10m")
    refused = play([dated_node(), classes, missing_class], TICK, until="16m")

    assert starts(unreadable) == starts(refused) == []
    assert note_on(unreadable, "cannot be read")
    assert note_on(refused, "no PriorityClass gone")


def test_a_drill_and_a_moment_see_the_jobs_too():
    objects = [dated_node(), live(node("b"), created=0), live(cron_job("3/5 * * * *")), *old_job(-120, 45)]
    cluster, setup, scenario = inputs(objects, [TICK], until="9m")

    moment = scheduler.cluster_at(cluster, setup, 200, scenario=scenario)
    failure = scheduler.rehearse_failure(cluster, setup, "b")

    assert [key for keys in moment.pods.values() for key in keys] == [f"lab/{job_name(180)}-0"]
    assert any("45s for lab/report" in feature for feature in failure.unmodelled)


@pytest.mark.parametrize(("completions", "finished"), [(1, [220]), (2, [200, 220])])
def test_the_status_gives_the_duration_once_the_jobs_are_deleted(completions, finished):
    status = {"lastScheduleTime": stamp(-120), "lastSuccessfulTime": stamp(-80)}
    manifest = live(cron_job("3/5 * * * *", {"completions": completions}), status=status)

    result = play([dated_node(), manifest], TICK, until="5m")

    assert times(result, "finished") == finished
    assert not any(decisive for _, decisive in notes(result))


@pytest.mark.parametrize(
    ("ran", "events", "finished", "withheld"),
    [
        pytest.param(90, [], [30], False, id="ends-as-the-last-did"),
        pytest.param(20, [], [], True, id="has-outrun-the-last"),
        pytest.param(90, [at(100, finish=f"lab/{job_name(-60)}")], [100], False, id="an-event-decides"),
    ],
)
def test_a_dump_taken_while_a_job_runs(ran, events, finished, withheld):
    manifest = live(cron_job("4/5 * * * *", concurrencyPolicy="Forbid"), status={"lastScheduleTime": stamp(-60)})

    result = play([dated_node(), manifest, *old_job(-360, ran), *old_job(-60)], TICK, *events, until="250s")

    assert (times(result, "finished"), starts(result)) == (finished, [] if withheld else [240])
    assert any(decisive for _, decisive in notes(result)) == withheld


def test_an_event_on_a_node_does_not_decide_when_a_job_of_its_name_ends():
    manifest = live(cron_job("4/5 * * * *", concurrencyPolicy="Forbid"), status={"lastScheduleTime": stamp(-60)})
    workloads = [manifest, *old_job(-360, 90), *old_job(-60)]
    # A name without a namespace stands for one in `default`.
    for own in workloads:
        own["metadata"]["namespace"] = "default"
    nodes = [dated_node(), live(node(job_name(-60)), created=0)]

    result = play([*nodes, *workloads], at(0, cordon=job_name(-60)), until="250s")

    assert (times(result, "finished"), times(result, "created")) == ([-60 + 90], [240])


def test_a_cron_job_that_is_not_due_lets_a_run_settle():
    result = play([dated_node(), live(cron_job("0 2 * * *"), created=0)], TICK, until="1h")

    assert result.history.ended == "settled"
    assert not note_on(result, "next due").decisive


def test_a_job_that_is_left_to_another_scheduler_withholds_nothing():
    manifest = live(cron_job(), created=0)
    manifest["spec"]["jobTemplate"]["spec"]["template"]["spec"]["schedulerName"] = "default-scheduler"

    result = play([dated_node(), manifest], TICK, until="16m", family="volcano")

    assert not any(entry.decisive for entry in result.unmodelled)
    assert result.metrics["pods_pending"] == 0


def test_a_clusters_own_jobs_do_not_dilute_the_waits_of_a_scenarios():
    objects = [dated_node(), live(cron_job("3/5 * * * *")), *old_job(-120, 45)]

    result = play(objects, at(0, submit=[workload("Job", "train", 1)], duration="60s"), until="30m")

    assert (result.history.waits[""].jobs, result.metrics["makespan"]) == (1, 60)


@pytest.mark.parametrize(("ran", "refused"), [(45, False), (900, True)], ids=["one-at-a-time", "overlapping"])
def test_a_quota_counts_only_the_jobs_that_run_together(ran, refused):
    quota = live(thing("v1", "ResourceQuota", "few", spec={"hard": {"pods": "2"}}))
    objects = [dated_node(), quota, live(cron_job("3/5 * * * *")), *old_job(-1020, ran)]

    result = play(objects, TICK, until="1h")

    assert bool(times(result, "refused")) == refused


def test_compared_schedulers_all_run_a_clusters_own_jobs():
    manifest = live(cron_job("3/5 * * * *"))
    manifest["spec"]["jobTemplate"]["spec"]["template"]["spec"]["schedulerName"] = "default-scheduler"
    cluster, _, scenario = inputs([dated_node(), manifest, *old_job(-120, 45)], [TICK], until="10m")
    sides = [scheduler.default_setup(family) for family in SCHEDULERS]

    results = [scheduler.simulate(cluster, side, scenario=scenario, compared=sides).result for side in sides]

    assert [(len(times(result, "finished")), result.pending) for result in results] == [(2, {})] * 3
