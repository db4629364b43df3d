from console.runs.queue_usage import Usage, compare_queues
from scheduler.model.result import QueueReport


def report(**amounts):
    return QueueReport(**{"deserved": {}, "allocated": {}, **amounts})


def test_no_share_or_limit_differs_from_one_of_zero_and_from_no_queue():
    saved = {"a": report(allocated={"cpu": 2})}
    draft = {"a": report(pending={"cpu": 2}, limit={"cpu": 0}), "b": report(deserved={"cpu": 4})}

    a, b = compare_queues(saved, draft, {"cpu": 0.5})

    assert a.resources == [("cpu", Usage(2, 0, None, None), Usage(0, 2, None, 0))]
    assert b.resources == [("cpu", None, Usage(0, 0, 4, None))]


def test_a_limit_on_what_nothing_requests_shows_only_if_it_changes():
    limit = {"cpu": 8, "hugepages-2Mi": 0, "ephemeral-storage": 9}

    (queue,) = compare_queues(
        {"a": report(limit=limit)}, {"a": report(limit=limit | {"ephemeral-storage": 5})}, {"cpu": 0.5}
    )

    assert [row.resource for row in queue.resources] == ["cpu", "ephemeral-storage"]


def test_changed_queues_lead_then_waiting_then_busy_ones():
    saved = {"a": report(), "b": report(allocated={"cpu": 1}), "c": report(pending={"cpu": 1}), "d": report()}

    queues = compare_queues(saved, saved | {"d": report(limit={"cpu": 1})}, {})

    assert [(queue.name, queue.is_changed) for queue in queues] == [
        ("d", True),
        ("c", False),
        ("b", False),
        ("a", False),
    ]
