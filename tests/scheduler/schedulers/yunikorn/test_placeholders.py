"""Placeholders, their timeouts, and restarts."""

import pytest
from msgspec import structs

import scheduler
from tests.support.builders import cluster, node, yunikorn, yunikorn_gang, yunikorn_pod, yunikorn_pods, yunikorn_queue
from tests.support.runs import Drive, placed, run

SOFT, HARD = "placeholderTimeoutInSeconds=60", "placeholderTimeoutInSeconds=60 gangSchedulingStyle=Hard"


def test_pods_take_their_placeholders_nodes():
    work = yunikorn_gang("job", 3, group={"nodeSelector": {"pool": "b"}})

    result = run(yunikorn(), node("a"), node("b", labels={"pool": "b"}), work)

    assert result.placements == {f"lab/job-{index}": "b" for index in range(3)}
    assert (result.jobs["lab/job"].minimum, result.queues["root"].allocated["cpu"]) == (3, 3)


def test_a_pod_that_cannot_use_its_placeholders_node_goes_to_another():
    work = yunikorn_gang("job", 1, nodeSelector={"pool": "b"})

    result = run(yunikorn(), node("a"), node("b", labels={"pool": "b"}), work)

    assert (result.placements, result.queues["root"].allocated["cpu"]) == ({"lab/job-0": "b"}, 1)


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        pytest.param(yunikorn_gang("job", 4, members=2), 4, id="extras-are-ordinary-asks"),
        pytest.param(yunikorn_gang("job", 3, 2, holds=1), 2, id="larger-pods-free-the-placeholders"),
    ],
)
def test_pods_that_have_no_placeholder_start_at_once(work, expected):
    drive = Drive(yunikorn(), node("n"), work).until(0)

    assert (len(drive.on_nodes("job")), drive.on_nodes("tg-")) == (expected, [])


@pytest.mark.parametrize(("policy", "seconds"), [(SOFT, 60), ("", 900)])
def test_a_soft_gang_holds_room_until_its_timeout_and_then_starts_singly(policy, seconds):
    drive = Drive(yunikorn(), node("n"), yunikorn_gang("job", 5, policy=policy)).until(seconds - 1)
    assert (len(drive.on_nodes("tg-job-work-")), drive.on_nodes("job")) == (4, [])

    drive.until(seconds)

    assert (drive.on_nodes("tg-"), len(drive.on_nodes("job"))) == ([], 4)


def test_a_hard_gang_fails_at_its_timeout_and_stays_failed_after_a_restart():
    drive = Drive(yunikorn(), node("n"), yunikorn_gang("job", 5, policy=HARD)).until(100).restart().until(2000)

    report = drive.engine.report()
    assert (drive.state.where, report.jobs["lab/job"].state) == ({}, "failed")
    assert [reason.partition(":")[0] for reason in report.pending.values()] == ["ResourceReservationTimeout"] * 5


def test_a_gang_completes_when_room_is_freed():
    drive = Drive(yunikorn(), node("n"), yunikorn_pod("old", 2, on="n"), yunikorn_gang("job", 4, policy=HARD))

    drive.until(30).delete("old").until(100)

    assert [drive.bound_at[name] for name in drive.on_nodes("job")] == [30] * 4


def test_the_timer_starts_with_the_first_placeholder():
    drive = Drive(yunikorn(), node("n"), yunikorn_pod("old", 4, on="n"), yunikorn_gang("job", 5, policy=SOFT))

    drive.until(500).delete("old").until(1000)

    assert drive.bound_at["job-0"] == 560


def test_unused_placeholders_go_at_the_timeout_even_in_hard_style():
    drive = Drive(yunikorn(), node("n"), yunikorn_gang("job", 1, members=3, policy=HARD)).until(59)
    assert len(drive.on_nodes("tg-")) == 2

    assert drive.until(60).on_nodes("") == ["job-0"]


def test_placeholders_go_with_their_owner():
    drive = Drive(yunikorn(), node("n"), yunikorn_gang("job", 1, members=5)).until(10)

    assert not drive.delete("job-0").until(10).state.pods


def test_a_preempted_placeholder_ends_the_reserving():
    setup = yunikorn(yunikorn_queue("batch"), yunikorn_queue("online", guaranteed=1))
    drive = Drive(setup, node("n"), yunikorn_gang("job", 5, q="batch")).until(0)

    drive.create(yunikorn_pod("urgent", q="online")).until(40)

    assert (drive.bound_at["urgent"], len(drive.on_nodes("job")), drive.on_nodes("tg-")) == (30, 3, [])


@pytest.mark.parametrize(
    ("leaf", "words"),
    [({"max": 2}, "larger than max queue allocation"), ({"props": {"application.sort.policy": "fair"}}, "sort type")],
)
def test_a_queue_rejects_a_gang_that_it_cannot_run(leaf, words):
    result = run(yunikorn(yunikorn_queue("default", **leaf)), node("n"), yunikorn_gang("job", 3))

    assert (result.jobs["lab/job"].state, placed(result)) == ("failed", {})
    assert words in result.pending["lab/job-0"]


def test_gang_scheduling_can_be_switched_off():
    setup = yunikorn(flags={"service.disableGangScheduling": "true"})

    assert len(Drive(setup, node("n"), yunikorn_gang("job", 5)).until(0).on_nodes("job")) == 4


@pytest.mark.parametrize(
    ("version", "cores", "restart", "named", "starts"),
    [
        pytest.param("0.12.2", 8, False, "typo", 60, id="0.12-waits-for-the-timeout"),
        pytest.param("0.12.2", 8, True, "typo", None, id="0.12-is-stuck-after-a-restart"),
        pytest.param("0.12.2", 8, True, "work", 0, id="0.12-with-the-right-name"),
        pytest.param("1.0.0", 8, True, "typo", 60, id="1.0-keeps-the-deadline"),
        pytest.param("1.1.0", 8, True, "typo", 0, id="1.1-starts-beside-the-placeholders"),
        pytest.param("1.9.0", 3, True, "typo", 60, id="1.9-without-room-beside-them"),
    ],
)
def test_a_misspelled_task_group(version, cores, restart, named, starts):
    drive = Drive(yunikorn(version=version), node("n", cores), yunikorn_gang("job", 3, named=named, policy=SOFT)).until(
        20
    )
    if restart:
        drive.restart()

    drive.until(2000)

    assert [drive.bound_at.get(f"job-{index}") for index in range(3)] == [starts] * 3
    assert not drive.on_nodes("tg-")


def test_a_stuck_pod_starts_once_it_is_made_again():
    work = yunikorn_gang("job", 2, named="typo", policy=SOFT)
    drive = Drive(yunikorn(version="0.12.2"), node("n"), work).until(20).restart().until(919)
    assert len(drive.on_nodes("tg-")) == 2
    assert "dropped" in drive.until(920).engine.report().pending["lab/job-1"]

    drive.delete("job-1").create(work[1]).until(1000)

    assert drive.on_nodes("") == ["job-1"]


def test_a_report_spans_restarts():
    drive = (
        Drive(yunikorn(), node("n"), yunikorn_pod("done", on="n"), yunikorn_pods("new", 2))
        .until(1)
        .delete("done")
        .until(2)
    )

    report = drive.restart().until(3).engine.report()

    assert (report.jobs["lab/done"].state, report.jobs["lab/new"].attempts) == ("finished", 2)
    assert (report.queues["root"].before["cpu"], report.queues["root"].allocated["cpu"]) == (1, 2)


def test_it_notices_a_node_that_opens():
    drive = Drive(yunikorn(), node("n", spec={"unschedulable": True}), yunikorn_gang("job", 2)).until(50)

    drive.state.update_nodes([structs.replace(drive.state.nodes.list[0], unschedulable=False)])

    assert drive.until(60).bound_at == {"job-0": 50, "job-1": 50}


def test_a_gang_too_large_to_build_is_refused():
    with pytest.raises(scheduler.InputError, match="past the limit"):
        scheduler.simulate(cluster(node("n"), yunikorn_gang("job", 1, members=10**9)), yunikorn())
