"""Findings about pods, which need no run."""

import pytest

import scheduler
from scheduler.schedulers.yunikorn.findings import pod_findings
from tests.support.builders import (
    YUNIKORN_PREFIX,
    cluster,
    node,
    spread,
    yunikorn,
    yunikorn_gang,
    yunikorn_pod,
    yunikorn_queue,
)
from tests.support.runs import codes, only, run

TOLERANT = [{"key": "gpu", "operator": "Exists"}]


def found(*objects):
    snapshot = cluster(*objects)
    return pod_findings(
        snapshot, scheduler.resolve(yunikorn(yunikorn_queue("default", max=4), yunikorn_queue("a")), snapshot)
    )


def owned(name, labels):
    owner = {"kind": "ReplicaSet", "name": name, "uid": name, "controller": True}
    return yunikorn_pod(name, labels=labels, meta={"ownerReferences": [owner]})


@pytest.mark.parametrize(
    ("code", "mistake", "near_miss"),
    [
        ("task-group-mismatch", yunikorn_gang("job", 2, named="workxxx"), yunikorn_gang("job", 2)),
        (
            "task-group-invalid",
            yunikorn_gang("job", 2, group={"minMember": 0}),
            yunikorn_gang("job", 2, group={"minMember": 1}),
        ),
        ("task-group-too-small", yunikorn_gang("job", 2, 2, holds=1), yunikorn_gang("job", 2, 1, holds=2)),
        (
            "task-group-ignored",
            [yunikorn_gang("job", 2)[0], yunikorn_gang("job", 3, at=1)[1]],
            [yunikorn_gang("job", 2)[0], yunikorn_pod("job-1", at=1)],
        ),
        (
            "task-group-unconstrained",
            yunikorn_gang("job", 1, nodeSelector={"a": "b"}),
            yunikorn_gang("job", 1, nodeSelector={"a": "b"}, group={"nodeSelector": {"a": "b"}}),
        ),
        (
            "task-group-unconstrained",
            yunikorn_gang("job", 1, tolerations=TOLERANT),
            yunikorn_gang("job", 1, tolerations=TOLERANT, group={"tolerations": TOLERANT}),
        ),
        ("application-rejected", yunikorn_gang("job", 5), yunikorn_gang("job", 4)),
        ("queue-ignored", [yunikorn_pod("job", q="gone")], [yunikorn_pod("job", q="a")]),
        (
            "queue-ignored",
            [yunikorn_pod("job-0"), yunikorn_pod("job-1", q="a", at=1)],
            [yunikorn_pod("job-0", q="a"), yunikorn_pod("job-1", at=1)],
        ),
        (
            "application-shared",
            [owned(name, {YUNIKORN_PREFIX + "app-id": ""}) for name in "ab"],
            [owned(name, {}) for name in "ab"],
        ),
        (
            "preference-ignored",
            [yunikorn_pod("job", topologySpreadConstraints=spread({"a": "b"}, when="ScheduleAnyway"))],
            [yunikorn_pod("job", topologySpreadConstraints=spread({"a": "b"}))],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistake_and_near_miss(code, mistake, near_miss):
    assert codes(found(mistake)) == [code]
    assert found(mistake)[0].cure.summary
    assert found(near_miss) == []


def test_the_cure_of_a_mismatch_corrects_the_name():
    objects = [node("n"), yunikorn_gang("job", 2, named="workxxx")]
    cure = only(run(yunikorn(), *objects).findings, "task-group-mismatch").cure

    after = run(yunikorn(), *objects, scenario=scheduler.read_scenario(cure.scenario))

    assert f"-{YUNIKORN_PREFIX}task-group-name: workxxx\n+{YUNIKORN_PREFIX}task-group-name: work\n" in cure.diff
    assert "task-group-mismatch" not in codes(after.findings)
