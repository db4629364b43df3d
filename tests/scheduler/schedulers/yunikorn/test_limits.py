"""Where an application goes, and what holds it there."""

import json

import pytest

from tests.support.builders import (
    GPU,
    YUNIKORN_PREFIX,
    kube_object,
    live,
    node,
    yunikorn,
    yunikorn_pod,
    yunikorn_pods,
    yunikorn_queue,
)
from tests.support.runs import Drive, placed, run

NAMESPACE = {"name": "tag", "value": "namespace", "create": True}


def limit(cores=None, apps=0, **who):
    return who | ({"maxresources": {"vcore": cores}} if cores else {}) | ({"maxapplications": apps} if apps else {})


@pytest.mark.parametrize(
    ("most", "expected"),
    [
        pytest.param({"vcore": "2500m"}, 2, id="millicores"),
        pytest.param({"memory": "3Gi"}, 3, id="memory"),
        pytest.param({"pods": 1}, 1, id="pods"),
        pytest.param({"cpu": 1}, 4, id="cpu-matches-nothing"),
        pytest.param({GPU: 0}, 4, id="all-zero-is-unlimited"),
        pytest.param({GPU: 0, "vcore": 9}, 0, id="zero-forbids-beside-a-positive"),
    ],
)
def test_max(most, expected):
    result = run(
        yunikorn(yunikorn_queue("default", max=most)), node("n", gpu=4), yunikorn_pods("a", 4, memory="1Gi", gpu=1)
    )

    assert len(placed(result)) == expected


def test_reports_name_the_limit_that_holds_a_job():
    setup = yunikorn(yunikorn_queue("team", yunikorn_queue("a", guaranteed=1), max=3))

    result = run(setup, node("n", 8), yunikorn_pod("old", on="n", q="team.a"), yunikorn_pods("new", 3, q="team.a"))

    job, leaf = result.jobs["lab/new"], result.queues["root.team.a"]
    assert (job.state, job.queue, job.limit, job.pods, job.placed) == ("running", "root.team.a", "root.team", 3, 2)
    assert job.arithmetic == "cpu: 3 allocated + 1 asked > 3, the max of root.team."
    assert job.reason == (
        "Request 'Pod-new-2' does not fit in queue 'root.team.a' "
        f"(requested map[pods:1 vcore:1000], available map[memory:{16 * 2**30} pods:107 vcore:0])"
    )
    cores = [
        amounts["cpu"] for amounts in (leaf.guaranteed, leaf.before, leaf.pending_before, leaf.allocated, leaf.pending)
    ]
    assert (cores, leaf.parent, result.queues["root.team"].limit) == ([1, 1, 3, 3, 1], "root.team", {"cpu": 3})


def test_a_full_cluster_is_no_queues_limit():
    assert run(yunikorn(), node("n", 1), yunikorn_pods("a", 2)).jobs["lab/a"].limit == ""


def test_max_applications_holds_the_next_until_one_ends():
    drive = Drive(
        yunikorn(yunikorn_queue("default", maxapplications=1)),
        node("n"),
        yunikorn_pods("a", 2),
        yunikorn_pod("b", at=5),
    ).until(10)
    job = drive.engine.report().jobs["lab/b"]
    assert (job.state, job.limit, job.arithmetic) == (
        "waiting",
        "root.default",
        "root.default runs 1 of 1 applications.",
    )

    drive.delete("a-0").until(20).delete("a-1").until(30)

    assert drive.bound_at["b"] == 20
    assert drive.engine.report().jobs["lab/a"].state == "finished"


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        pytest.param([limit(1, users=["ann"])], [1, 3, 3], id="one-user"),
        pytest.param([limit(2, users=["*"])], [2, 2, 2], id="the-wildcard-is-for-each-user"),
        pytest.param([limit(3, users=["ann"]), limit(1, users=["*"])], [3, 1, 1], id="a-name-replaces-the-wildcard"),
        pytest.param([limit(4, groups=["dev"])], [3, 1, 3], id="a-group-shares"),
        pytest.param([limit(1, groups=["ops"]), limit(4, groups=["*"])], [3, 1, 1], id="the-other-groups-share-one"),
        pytest.param([limit(apps=1, groups=["dev"])], [3, 0, 3], id="applications-of-a-group"),
    ],
)
def test_user_and_group_limits(limits, expected):
    people = {"ann": "dev", "bob": "dev", "cat": "ops"}
    work = [
        yunikorn_pods(user, 3, user=user, groups=[people[user]], at=10 * index) for index, user in enumerate(people)
    ]

    result = run(yunikorn(yunikorn_queue("default", limits=limits)), node("n", 16), *work)

    assert [len(placed(result, user)) for user in people] == expected


def test_a_limit_under_a_capital_never_applies():
    setup = yunikorn(yunikorn_queue("Default", limits=[limit(1, users=["ann"])]))

    assert len(placed(run(setup, node("n"), yunikorn_pods("a", 3, user="ann")))) == 3


@pytest.mark.parametrize(
    ("rules", "asked", "expected"),
    [
        pytest.param([], "a", "root.a", id="no-rules-is-provided"),
        pytest.param([], "missing", "root.default", id="falls-to-default"),
        pytest.param([], "teams", "root.default", id="a-parent-is-passed-over"),
        pytest.param([{"name": "provided", "create": True}], "teams.new", "root.teams.new", id="created"),
        pytest.param([NAMESPACE], "a", "root.lab", id="the-label-needs-a-provided-rule"),
        pytest.param([{"name": "user", "create": True}], None, "root.ann_dot_lee", id="dots"),
        pytest.param(
            [NAMESPACE | {"parent": {"name": "fixed", "value": "teams"}}], None, "root.teams.lab", id="parent"
        ),
        pytest.param([NAMESPACE | {"filter": {"type": "deny", "groups": ["dev"]}}], None, "root.default", id="deny"),
        pytest.param([NAMESPACE | {"filter": {"type": "Deny", "groups": ["dev"]}}], None, "root.lab", id="Deny-allows"),
        pytest.param([NAMESPACE | {"filter": {"users": ["^an+"]}}], None, "root.lab", id="regexp"),
        pytest.param([NAMESPACE | {"filter": {"users": ["^[[:lower:].]+$"]}}], None, "root.lab", id="regexp-as-in-go"),
    ],
)
def test_placement_rules(rules, asked, expected):
    setup = yunikorn(
        yunikorn_queue("a"), yunikorn_queue("default"), yunikorn_queue("teams", parent=True), placementrules=rules
    )

    result = run(setup, node("n"), yunikorn_pod("p", q=asked, user="ann.lee", groups=["dev"]))

    assert (result.jobs["lab/p"].queue, placed(result)) == (expected, {"p": "n"})


@pytest.mark.parametrize(
    ("acl", "user", "state"),
    [
        ("ann", "ann", "running"),
        ("bob dev", "ann", "running"),
        (" dev", "ann", "running"),
        ("bob ops", "ann", "failed"),
        ("", "ann", "failed"),
        ("*", "ann lee", "failed"),
    ],
)
def test_access(acl, user, state):
    setup = yunikorn(yunikorn_queue("a", submitacl=acl), root={"submitacl": ""})

    assert run(setup, node("n"), yunikorn_pod("p", q="a", user=user, groups=["dev"])).jobs["lab/p"].state == state


def test_without_a_queue_new_pods_fail_and_running_ones_are_recovered():
    result = run(
        yunikorn(yunikorn_queue("a")), node("n"), yunikorn_pod("new", q="gone"), yunikorn_pod("old", q="gone", on="n")
    )

    assert result.pending == {"lab/new": "application rejected: no placement rule matched"}
    assert result.jobs["lab/old"].queue == "root.@recovery@"
    assert [entry.pods for entry in result.unmodelled if "@recovery@" in entry.feature] == [("lab/old",)]


@pytest.mark.parametrize(("quota", "expected"), [(None, 1), ({"cpu": "3"}, 3)])
def test_a_created_queue_takes_the_template_unless_its_namespace_has_a_quota(quota, expected):
    setup = yunikorn(root={"childtemplate": {"resources": {"max": {"vcore": 1}}}}, placementrules=[NAMESPACE])
    notes = {YUNIKORN_PREFIX + "namespace.quota": json.dumps(quota)} if quota else {}

    result = run(
        setup, node("n"), live(kube_object("v1", "Namespace", "lab", {"annotations": notes})), yunikorn_pods("a", 4)
    )

    assert len(placed(result)) == expected
