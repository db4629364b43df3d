"""Findings about pods, which need no run."""

import pytest

import scheduler
from scheduler.yunikorn import workloads
from tests.engine.clusters import cluster, node, run, spread
from tests.yunikorn.building import Y, codes, config, gang, only, pod, queue

TOLERANT = [{"key": "gpu", "operator": "Exists"}]


def found(*objects):
    snapshot = cluster(*objects)
    return workloads.check(snapshot, scheduler.resolve(config(queue("default", max=4), queue("a")), snapshot))


def owned(name, labels):
    owner = {"kind": "ReplicaSet", "name": name, "uid": name, "controller": True}
    return pod(name, labels=labels, meta={"ownerReferences": [owner]})


@pytest.mark.parametrize(
    ("code", "trap", "near_miss"),
    [
        ("task-group-mismatch", gang("job", 2, named="workxxx"), gang("job", 2)),
        ("task-group-invalid", gang("job", 2, group={"minMember": 0}), gang("job", 2, group={"minMember": 1})),
        ("task-group-too-small", gang("job", 2, 2, holds=1), gang("job", 2, 1, holds=2)),
        ("task-group-ignored", [gang("job", 2)[0], gang("job", 3, at=1)[1]], [gang("job", 2)[0], pod("job-1", at=1)]),
        (
            "task-group-unconstrained",
            gang("job", 1, nodeSelector={"a": "b"}),
            gang("job", 1, nodeSelector={"a": "b"}, group={"nodeSelector": {"a": "b"}}),
        ),
        (
            "task-group-unconstrained",
            gang("job", 1, tolerations=TOLERANT),
            gang("job", 1, tolerations=TOLERANT, group={"tolerations": TOLERANT}),
        ),
        ("application-rejected", gang("job", 5), gang("job", 4)),
        ("queue-ignored", [pod("job", q="gone")], [pod("job", q="a")]),
        ("queue-ignored", [pod("job-0"), pod("job-1", q="a", at=1)], [pod("job-0", q="a"), pod("job-1", at=1)]),
        ("application-shared", [owned(name, {Y + "app-id": ""}) for name in "ab"], [owned(name, {}) for name in "ab"]),
        (
            "preference-ignored",
            [pod("job", topologySpreadConstraints=spread({"a": "b"}, when="ScheduleAnyway"))],
            [pod("job", topologySpreadConstraints=spread({"a": "b"}))],
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_trap_and_near_miss(code, trap, near_miss):
    assert codes(found(trap)) == [code]
    assert found(trap)[0].cure.summary
    assert found(near_miss) == []


def test_the_cure_of_a_mismatch_corrects_the_name():
    objects = [node("n"), gang("job", 2, named="workxxx")]
    cure = only(run(config(), *objects).findings, "task-group-mismatch").cure

    after = run(config(), *objects, scenario=scheduler.read_scenario(cure.scenario))

    assert f"-{Y}task-group-name: workxxx\n+{Y}task-group-name: work\n" in cure.diff
    assert "task-group-mismatch" not in codes(after.findings)
