"""Asks that keep failing: their cost, the backoff, and the what-if for Spark."""

import pytest

import scheduler
from tests.support.builders import cluster, node, yunikorn, yunikorn_pod, yunikorn_pods, yunikorn_queue
from tests.support.runs import Drive, codes, cured, only, placed, run

BACKOFF, AT_ONCE = "application.unschedasks.backoff", "weighbridge.sparkAtOnce"
SPARK = {"labels": {"spark-app-selector": "spark"}, "q": "spark"}
NODES = [node(f"n{index}") for index in range(10)]


def queues(threshold=None, delay=None, **more):
    props = {BACKOFF: threshold, f"{BACKOFF}.delay": delay}
    return yunikorn(
        yunikorn_queue("spark", props={key: value for key, value in props.items() if value}),
        yunikorn_queue("default"),
        **more,
    )


def doomed(count):
    return yunikorn_pods("spark", count, nodeSelector={"pool": "none"}, **SPARK)


def last():
    return yunikorn_pod("spark-last", at=30, **SPARK)


@pytest.mark.parametrize(
    ("setup", "failing", "starts"),
    [
        pytest.param(queues(), 3, True, id="off"),
        pytest.param(queues("3"), 3, False, id="n-failures-starve-the-next"),
        pytest.param(queues("3"), 2, True, id="one-fewer"),
        pytest.param(queues("3", version="1.7.0"), 3, True, id="before-1.8"),
        pytest.param(queues(flags={AT_ONCE: "true"}), 1, False, id="spark-at-once"),
    ],
)
def test_an_ask_behind_failing_ones(setup, failing, starts):
    result = run(setup, NODES, doomed(failing), last())

    assert bool(placed(result)) == starts
    assert ("ask-starved" in codes(result.findings)) != starts
    assert starts or "is not tried" in result.pending["lab/spark-last"]


def test_the_cure_of_starving_lets_the_ask_start():
    finding = only(run(queues("1"), NODES, doomed(1), last()).findings, "ask-starved")

    assert placed(run(cured(queues(), finding), NODES, doomed(1), last())) == {"spark-last": "n0"}


def test_the_what_if_leaves_other_applications_alone():
    work = [yunikorn_pod("job-0", nodeSelector={"pool": "none"}), yunikorn_pod("job-1", at=1)]

    assert list(placed(run(queues(flags={AT_ONCE: "true"}), NODES, work))) == ["job-1"]


def test_asks_held_by_a_limit_do_not_count():
    setup = yunikorn(yunikorn_queue("spark", max=2, props={BACKOFF: "1"}))

    assert list(placed(run(setup, NODES, yunikorn_pods("spark", 3, 3, **SPARK), last()))) == ["spark-last"]


@pytest.mark.parametrize(("restart", "starts"), [(False, 120), (True, 70)])
def test_a_backoff_outlasts_its_cause_but_not_a_restart(restart, starts):
    drive = Drive(queues("1", "1m"), NODES, doomed(1), last()).until(70).delete("spark-0")
    if restart:
        drive.restart()

    assert drive.until(300).bound_at == {"spark-last": starts}


@pytest.mark.parametrize(
    ("threshold", "attempts"),
    [
        pytest.param(None, 8 * 10 * 3, id="each-ask-on-each-node-in-each-of-three-cycles"),
        pytest.param("2", 2 * 10 * 2, id="two-asks-before-and-after-the-delay"),
    ],
)
def test_attempts_by_application(threshold, attempts):
    # The priority puts Spark first in each cycle, and the other application makes one decision in each.
    spark = yunikorn_pods("spark", 8, nodeSelector={"pool": "none"}, priority=1, **SPARK)

    result = run(queues(threshold, flags={"DISABLE_RESERVATION": "true"}), NODES, spark, yunikorn_pods("web", 3))

    assert (result.jobs["lab/spark"].attempts, result.jobs["lab/web"].attempts) == (attempts, 3)
    assert result.metrics["attempts"] == attempts + 3


@pytest.mark.parametrize(
    ("setup", "work", "raised"),
    [
        pytest.param(queues(), doomed(5), True, id="five-alike"),
        pytest.param(queues("100"), doomed(5), True, id="a-threshold-never-reached"),
        pytest.param(queues(), doomed(4), False, id="four"),
        pytest.param(queues("6"), doomed(9), False, id="backing-off"),
        pytest.param(
            queues(), [yunikorn_pod(f"s-{n}", nodeSelector={"pool": f"p{n}"}) for n in range(9)], False, id="unlike"
        ),
        pytest.param(
            yunikorn(yunikorn_queue("spark", max=1)), yunikorn_pods("spark", 9, 2, **SPARK), False, id="held-by-a-limit"
        ),
    ],
)
def test_repeated_failed_asks(setup, work, raised):
    assert ("repeated-failed-asks" in codes(run(setup, NODES, work).findings)) == raised


@pytest.mark.parametrize("setup", [queues(), scheduler.default_setup("yunikorn")], ids=["own-queue", "created-queue"])
def test_the_cure_of_repeated_failures_saves_attempts(setup):
    before = run(setup, NODES, doomed(20))
    finding = only(before.findings, "repeated-failed-asks")

    after = run(cured(setup, finding), NODES, doomed(20))

    assert BACKOFF in finding.cure.diff
    assert "repeated-failed-asks" not in codes(after.findings)
    assert after.metrics["attempts"] * 10 <= before.metrics["attempts"]


def test_the_what_if_is_a_switch_whose_real_form_is_a_threshold_of_one():
    snapshot = cluster(NODES, doomed(2))
    what_if = scheduler.edit(queues(), {AT_ONCE: True}, snapshot)
    assert what_if.documents == queues().documents
    assert BACKOFF in only(scheduler.lint_config(what_if, snapshot), "what-if").cure.diff

    real = scheduler.apply_preset(what_if, "spark-backoff", snapshot)

    values = {control.id: control.value for control in scheduler.controls(real)}
    assert (values[f"queue.root.spark.{BACKOFF}"], values[f"queue.root.default.{BACKOFF}"], real.flags) == (1, 0, {})
