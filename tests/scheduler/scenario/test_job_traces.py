import pytest

import scheduler
from scheduler import InputError
from scheduler.scenario.job_traces import read_jobs
from tests.support.timelines import GPU, KUBE, SCHEDULERS, VOLCANO, node, play

CLEAN = """\
name,arrival,duration,queue,pods,cpu,memory,gpu
first,0,100,default,2,1,1Gi,2
second,10,50,default,1,500m,1Gi,4
third,400,20,default,1,1,1Gi,0
"""


@pytest.mark.parametrize("family", SCHEDULERS)
def test_waiting_times_makespan_and_allocation(family):
    """`second` waits for `first`'s GPUs. Volcano makes a job's pods a cycle after it admits it."""
    lag = family == VOLCANO

    result = play([node("a", extra={GPU: "4"})], family=family, trace=CLEAN)

    waits = result.history.waits[""]
    assert (waits.jobs, waits.started, waits.finished) == (3, 3, 3)
    assert (waits.median, waits.p95, waits.makespan) == (lag, 90 + 2 * lag, 420 + lag)
    [usage] = result.history.usage.values()
    held = dict(zip(usage.times, usage.amounts[GPU], strict=True))
    assert (held[lag], held[150 + 2 * lag], held[420 + lag]) == (4, 0, 0)
    assert {job.state for job in result.jobs.values()} == {"finished"}


def test_waits_are_by_queue_and_a_job_that_never_starts_leaves_no_makespan():
    trace = "arrival,duration,queue,cpu\n0,60,red,4\n0,60,blue,4\n0,60,blue,5\n"

    waits = play([node("a")], family=KUBE, trace=trace).history.waits

    assert {queue: (wait.jobs, wait.started, wait.longest, wait.makespan) for queue, wait in waits.items()} == {
        "": (3, 2, 60, None),
        "red": (1, 1, 0, 60),
        "blue": (2, 1, 60, None),
    }


def test_a_column_that_is_not_read_is_said():
    result = play([node("a")], trace="arrival,duration,user\n0,5,kim\n")

    assert any("not read: user" in entry.feature for entry in result.unmodelled)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "Jobs of May\n\n" + CLEAN.replace("\n", "\n\n") + ",,,\n",
        CLEAN.replace("name,arrival,duration", "Job Name,Submit Time,RUNTIME"),
        CLEAN.replace(",0,100,", ",0s,1m40s,").replace(",400,20,", ",00:06:40,2.0E+01,"),
        CLEAN.replace("first,0", "first,2026-01-31T09:00:00Z")
        .replace("second,10", "second,2026-01-31 10:00:10+01:00")
        .replace("third,400", "third,2026/01/31 09:06:40"),
    ],
)
def test_a_trace_as_users_save_it(text):
    assert read_jobs(text) == read_jobs(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("duration", "length", "names the columns arrival and duration"),
        ("second,10", "first,10", "line 3, name: there is already a job first"),
        ("second,10", "second,Monday", "line 3, arrival: 'Monday' is not a time"),
        ("second,10", "second,2026-01-31T09:00:00Z", "some are dates"),
        ("10,50", "10,-50", "line 3, duration"),
        ("500m,1Gi", "500m,8", "would be bytes"),
        ("1Gi,4", "1Gi,0.5", "whole number of devices"),
        ("1Gi,4", "1Gi", "7 cells, and the header 8"),
        ("default,2,", "default,200001,", "past the limit"),
        ("queue", "runtime", "two columns give the duration"),
    ],
)
def test_a_faulty_trace_is_refused_with_its_place(old, new, message):
    with pytest.raises(InputError, match=message):
        read_jobs(CLEAN.replace(old, new), "jobs.csv")


def test_a_scenario_keeps_every_timed_field_when_it_is_written():
    scenario = scheduler.read_scenario(
        f"""
until: 1h
startup: 20s
descheduler: {{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy}}
descheduler_interval: 2m
trace: {CLEAN!r}
events:
  - {{at: 1m, fail: [a, {{rack: "7", pool: gpu}}]}}
  - {{at: 2m, fault: {{node: a, devices: [1, 2], level: subhealthy}}}}
  - {{at: 3m, scale: {{lab/web: 0, lab/db: 2}}}}
  - {{at: 4m, duration: 90s, submit: []}}
""".replace("'", '"')
    )

    assert [event.target for event in scenario.events] == ["a", "rack=7,pool=gpu", "a", "lab/web", "lab/db", ""]
    assert scheduler.read_scenario(scheduler.write_scenario(scenario)) == scenario


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ("fail: a, duration: 5m", "add a `recover` event"),
        ("scale: lab/web", r"events\[0\], scale: expected a mapping"),
        ("scale: {lab/web: -1}", "scale"),
        ("fault: {node: a, device: 1}", "did you mean devices"),
        ("fault: {devices: [1]}", "names nothing"),
        ("drain: []", "names nothing"),
        ("submit: [{apiVersion: v1, kind: Node, metadata: {name: x}}]", "use add_nodes"),
    ],
)
def test_a_faulty_event_is_refused(event, message):
    with pytest.raises(InputError, match=message):
        scheduler.read_scenario(f"events: [{{at: 1s, {event}}}]")
