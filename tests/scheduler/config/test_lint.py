"""Each mistake is reported, a near miss is not, and the cure removes it."""

import pytest

import scheduler
from tests.scheduler.config import lint_cases
from tests.scheduler.config.configs import (
    FULL_KUBE,
    FULL_VOLCANO,
    codes,
    cured,
    faults,
    kube,
    setup_of,
    volcano,
    with_queue,
)
from tests.support.builders import cluster, group, node, queue

CURABLE = {f"volcano-{name}": case for name, case in lint_cases.VOLCANO.items()}
CURABLE |= {f"kube-{name}": case for name, case in (lint_cases.KUBE | lint_cases.KUBE_BROKEN).items()}
ALL = CURABLE | lint_cases.VOLCANO_INCURABLE | lint_cases.KUBE_INCURABLE
PLACED = {"affinity": {"nodeGroupAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": ["a"]}}}
NEEDING_A_CLUSTER = {
    "no-affinity": (
        "queue-shut-out",
        volcano("nodegroup"),
        [queue("default"), group("g")],
        [queue("default", **PLACED), group("g")],
    ),
    "no-inherited-affinity": (
        "queue-shut-out",
        volcano("nodegroup, enableHierarchy: true"),
        [queue("root"), queue("default"), group("g")],
        [queue("root", **PLACED), queue("default"), group("g")],
    ),
    "no-topology-plugin": ("plugin-missing", volcano(), [group("g", networkTopology={"mode": "hard"})], [group("g")]),
    "deserved": ("deserved-ignored", volcano("proportion"), [queue("a", deserved={"cpu": 1})], [queue("a")]),
    "sampling": ("nodes-sampled", kube(), [node(f"n{i}") for i in range(101)], [node(f"n{i}") for i in range(100)]),
}


def assert_cured(code, setup, on=None):
    finding = next(finding for finding in scheduler.lint_config(setup, on) if finding.code == code)
    after = cured(setup, finding)

    assert finding.cure.diff
    assert code not in codes(after, on)
    assert len(faults(after, on)) <= len(faults(setup, on)) - (finding.severity != "note")


@pytest.mark.parametrize("name", ALL)
def test_a_mistake_is_reported_and_its_near_miss_is_not(name):
    code, mistake, near_miss = ALL[name]

    assert code in codes(mistake)
    assert not {code, lint_cases.FATAL} & set(codes(near_miss))


@pytest.mark.parametrize("name", CURABLE)
def test_its_cure_removes_it(name):
    assert_cured(*CURABLE[name][:2])


@pytest.mark.parametrize("name", NEEDING_A_CLUSTER)
def test_a_mistake_that_depends_on_the_cluster(name):
    code, setup, mistake, near_miss = NEEDING_A_CLUSTER[name]

    assert code not in codes(setup, cluster(near_miss))
    assert_cured(code, setup, cluster(mistake))


def test_a_pool_that_no_node_is_in_is_reported():
    setup = volcano("nodepoolaffinity, arguments: {nodepoolaffinity.label: pool=x}", flavour="cce")

    assert "plugin-idle" in codes(setup, cluster(node("a")))
    assert "plugin-idle" not in codes(setup, cluster(node("a", labels={"pool": "x"})))


def test_a_refused_config_does_not_run_and_says_what_a_restart_does():
    with pytest.raises(scheduler.InputError, match=r"config-0.yaml.*line 1.*no action `alocate`.*has no binpack"):
        scheduler.resolve(volcano(actions="alocate"))


def test_findings_come_worst_first_with_their_lines():
    findings = scheduler.lint_config(volcano("nodeorder", "binpack", "zebra", 'drf, enableJobOrder: "no"'))

    assert [(finding.severity, finding.objects) for finding in findings] == [
        ("error", ["config-0.yaml:11"]),
        ("warning", ["config-0.yaml:10"]),
        ("note", ["config-0.yaml:9"]),
    ]


def rows(setup):
    return {row.key: (row.used, row.written, row.origin, row.line) for row in scheduler.effective(setup)}


def test_volcano_s_effective_config():
    setup = volcano('binpack, arguments: {binpack.weight: "9", binpack.cpu: 2, binpack.memroy: 3}', "proportion")
    found, under = (
        rows(with_queue(setup, "weight: 2, deserved: {cpu: 1}")),
        "tiers[1].plugins[binpack].arguments.binpack",
    )

    assert found[f"{under}.weight"] == (1, "9", "ignored", 8)
    assert found[f"{under}.cpu"] == (2, 2, "written", 8)
    assert found[f"{under}.memory"] == (1, None, "default", None)
    assert found[f"{under}.memroy"] == (None, 3, "ignored", 8)
    assert found["queues[lab].weight"] == (2, 2, "written", 5)
    assert found["queues[lab].deserved"] == (None, {"cpu": 1}, "ignored", 5)
    assert any("Did you mean `binpack.memory`?" in row.note for row in scheduler.effective(setup))


def test_kube_scheduler_s_effective_config():
    found, under = rows(lint_cases.KUBE["zero-weight"][1]), "profiles[0].plugins.score.enabled"

    assert found[f"{under}[NodeAffinity].weight"] == (1, 0, "ignored", 5)
    assert found[f"{under}[TaintToleration].weight"] == (3, None, "default", None)
    assert found["profiles[0].pluginConfig[InterPodAffinity].args.hardPodAffinityWeight"] == (1, None, "default", None)


@pytest.mark.parametrize("name", [name for name, (code, *_) in ALL.items() if code.endswith(("-ignored", "-key"))])
def test_what_a_finding_calls_ignored_is_struck_out(name):
    struck = [row for row in scheduler.effective(ALL[name][1]) if row.origin == "ignored"]

    # In these two nothing that is written goes unused.
    assert bool(struck) is (name not in ("kube-omitted-weight", "volcano-usage-no-weights"))
    assert all(row.line and row.note for row in struck)


@pytest.mark.parametrize("text", [FULL_VOLCANO, FULL_KUBE], ids=["volcano", "kube"])
def test_the_effective_config_has_each_key_once(text):
    keys = [row.key for row in scheduler.effective(setup_of(text))]

    assert sorted(keys) == sorted(set(keys))
