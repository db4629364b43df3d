"""Preemption between queues, and for a DaemonSet."""

import pytest

from tests.support.builders import YUNIKORN_PREFIX, clock, node, yunikorn, yunikorn_pod, yunikorn_pods, yunikorn_queue
from tests.support.runs import Drive, codes, evicted, placed, run

OPTS_OUT = {YUNIKORN_PREFIX + "allow-preemption": "false"}


def contest(*, batch=None, online=None, asks=3, ask=None, held=None, **partition):
    """`batch` fills the one node with four pods, and `online` wants some of it."""
    setup = yunikorn(
        yunikorn_queue("batch", **(batch or {})),
        yunikorn_queue("online", **{"guaranteed": 2} | (online or {})),
        **partition,
    )
    running = yunikorn_pods("old", 4, q="batch", on="n", **(held or {}))
    return run(setup, node("n"), running, yunikorn_pods("new", asks, q="online", at=60, **(ask or {})))


@pytest.mark.parametrize(
    ("case", "victims"),
    [
        pytest.param({}, 2, id="up-to-the-askers-guarantee"),
        pytest.param({"batch": {"guaranteed": 3}}, 1, id="down-to-the-victims-guarantee"),
        pytest.param({"batch": {"guaranteed": 4}}, 0, id="not-within-the-victims-guarantee"),
        pytest.param({"online": {"guaranteed": None}}, 0, id="no-guarantee-no-preemption"),
        pytest.param({"preemption": {"enabled": False}}, 0, id="off"),
        pytest.param({"version": "1.2.0"}, 0, id="before-1.3"),
        pytest.param({"batch": {"props": {"preemption.policy": "disabled"}}}, 0, id="disabled-queue"),
        pytest.param({"online": {"props": {"preemption.policy": "fence"}}}, 0, id="asker-fenced-in"),
        pytest.param({"batch": {"props": {"preemption.policy": "fence"}}}, 2, id="a-fence-keeps-nobody-out"),
        pytest.param({"ask": {"preemptionPolicy": "Never"}}, 0, id="never"),
        pytest.param({"held": {"priority": 1}}, 0, id="higher-priority-is-safe"),
        pytest.param({"held": {"priority": 1}, "online": {"props": {"priority.offset": "1"}}}, 2, id="offset-up"),
        pytest.param({"batch": {"props": {"priority.offset": "1"}}}, 0, id="offset-down"),
        pytest.param(
            {"held": {"priority": 9}, "batch": {"props": {"priority.policy": "fence"}}}, 2, id="fence-exposes"
        ),
        pytest.param({"held": {"notes": OPTS_OUT}}, 2, id="opting-out-does-not-save"),
    ],
)
def test_the_newest_pods_make_way(case, victims):
    result = contest(**case)

    assert evicted(result) == [f"old-{index}" for index in range(4 - victims, 4)]
    assert len(placed(result)) == victims
    assert ("opt-out-overridden" in codes(result.findings)) == ("notes" in case.get("held", {}))


def test_an_eviction_says_for_whom_and_why():
    (eviction,) = contest(asks=1).evictions

    assert (eviction.pod, eviction.node, eviction.by, eviction.reason) == ("lab/old-3", "n", "lab/new-0", "preempt")
    assert "root.online is below its guarantee" in eviction.rule


def test_originators_go_after_other_pods_and_before_those_that_opt_out():
    setup = yunikorn(yunikorn_queue("batch"), yunikorn_queue("online", guaranteed=2))
    running = [yunikorn_pod("a-0", on="n", q="batch"), yunikorn_pod("a-1", on="n", q="batch", at=1, notes=OPTS_OUT)]
    running += [yunikorn_pod("b-0", on="n", q="batch", at=5), yunikorn_pod("a-2", on="n", q="batch", at=2)]

    result = run(setup, node("n"), running, yunikorn_pods("new", 2, q="online", at=60))

    assert [eviction.pod for eviction in result.evictions] == ["lab/a-2", "lab/b-0"]


@pytest.mark.parametrize(("cores", "starts"), [(2, True), (3, False)])
def test_an_ask_takes_two_victims_at_most(cores, starts):
    setup = yunikorn(yunikorn_queue("batch"), yunikorn_queue("online", guaranteed=4))

    result = run(
        setup, node("n"), yunikorn_pods("old", 4, q="batch", on="n"), yunikorn_pod("new", cores, q="online", at=60)
    )

    assert (evicted(result), bool(placed(result))) == (["old-2", "old-3"], starts)


def test_a_full_parent_keeps_preemption_among_its_children():
    setup = yunikorn(
        yunikorn_queue("team", yunikorn_queue("a"), yunikorn_queue("b", guaranteed=1), max=2), yunikorn_queue("other")
    )
    running = [*yunikorn_pods("a", 2, q="team.a", on="n"), *yunikorn_pods("other", 2, q="other", on="n", at=10)]

    result = run(setup, node("n", 8), running, yunikorn_pod("b", q="team.b", at=60))

    assert (evicted(result), placed(result)) == (["a-1"], {"b": "n"})


def test_it_waits_for_the_queues_delay():
    setup = yunikorn(yunikorn_queue("batch"), yunikorn_queue("online", guaranteed=1, props={"preemption.delay": "2m"}))

    drive = Drive(
        setup, node("n"), yunikorn_pods("old", 4, q="batch", on="n"), yunikorn_pod("new", q="online", at=60)
    ).until(300)

    assert drive.bound_at["new"] == 120


@pytest.mark.parametrize(("priority", "noted"), [(5, True), (0, False)])
def test_nothing_is_preempted_within_a_queue(priority, noted):
    setup = yunikorn(yunikorn_queue("default", guaranteed=8))

    result = run(
        setup, node("n"), yunikorn_pods("old", 4, q="default", on="n"), yunikorn_pod("new", at=60, priority=priority)
    )

    assert not result.evictions
    assert ("priority-does-not-preempt" in codes(result.findings)) == noted


def test_a_daemon_pod_evicts_on_its_node_whatever_the_guarantees():
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}
    pinned = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    owner = {"ownerReferences": [{"kind": "DaemonSet", "name": "agent", "uid": "1", "controller": True}]}
    daemon = yunikorn_pod("agent", at=60, affinity=pinned, meta=owner)

    result = run(
        yunikorn(yunikorn_queue("default", guaranteed=8)),
        node("m"),
        node("n"),
        yunikorn_pods("old", 4, q="default", on="n"),
        daemon,
        clock(),
    )

    assert (evicted(result), placed(result)) == (["old-3"], {"agent": "n"})
