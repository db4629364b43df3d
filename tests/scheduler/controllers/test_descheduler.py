from collections import Counter

import pytest

import scheduler
from tests.support.builders import kube_object, owned_by
from tests.support.rescheduling import KUBE, codes, host, inputs, load, pod_load, rehearse, replica, replicas, volcano

LIMITS = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}
USAGE = {"name": "usage", "arguments": {"thresholds": {"cpu": 65, "mem": 60}}}
METRICS = {"type": "prometheus_adaptor"}
MOST = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
PACKING = KUBE | {
    "profiles": [
        {"pluginConfig": [MOST], "plugins": {"score": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}]}}}
    ]
}


def policy(name="LowNodeUtilization", args=LIMITS, evictor=None, **top):
    configs = [{"name": "DefaultEvictor", "args": evictor or {}}, {"name": name, "args": args}]
    profile = {"name": "p", "pluginConfig": configs, "plugins": {"balance": {"enabled": [name]}}}
    return {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile], **top}


def one_pass(manifests, written):
    return [eviction.pod for eviction in rehearse(manifests, KUBE, descheduler=written, until="1m").evictions]


def budget(**bound):
    meta = {"namespace": "lab"}
    return kube_object(
        "policy/v1", "PodDisruptionBudget", "web", meta, spec={"selector": {"matchLabels": {"app": "web"}}, **bound}
    )


@pytest.mark.parametrize(
    ("written", "on_b", "evicted"),
    [
        pytest.param(policy(), 0, 9 - 5, id="down-to-the-target"),
        pytest.param(policy(), 2, 5 - 2, id="until-the-receiver-would-reach-it"),
        pytest.param(policy(), 3, 0, id="no-low-node"),
        pytest.param(policy(args=LIMITS | {"numberOfNodes": 1}), 0, 0, id="too-few-low-nodes"),
        pytest.param(policy(args=LIMITS | {"evictionLimits": {"node": 1}}), 0, 1, id="the-strategys-limit"),
        pytest.param(policy(maxNoOfPodsToEvictPerNode=2), 0, 2, id="per-node"),
        pytest.param(policy(maxNoOfPodsToEvictPerNamespace=3), 0, 3, id="per-namespace"),
        pytest.param(policy(maxNoOfPodsToEvictTotal=0), 0, 0, id="in-all"),
        pytest.param(policy(nodeSelector="kubernetes.io/hostname notin (b)"), 0, 0, id="one-node-selected"),
        pytest.param(policy(args=LIMITS | {"evictableNamespaces": {"exclude": ["lab"]}}), 0, 0, id="excluded"),
        pytest.param(
            policy(args={"thresholds": {"cpu": 25}, "targetThresholds": {"cpu": 25}, "useDeviationThresholds": True}),
            *(1, 2),
            id="to-25-above-a-mean-of-50",
        ),
    ],
)
def test_low_node_utilization_on_a_node_at_90_percent(written, on_b, evicted):
    assert len(one_pass([host("a"), host("b"), *replicas(9, "a"), *replicas(on_b, "b")], written)) == evicted


def test_pods_go_by_priority():
    pods = [replica(f"p{priority}", "a", 2, priority=priority) for priority in (3, 1, 4, 2)]

    assert one_pass([host("a"), host("b"), *pods], policy()) == ["lab/p1", "lab/p2"]


SCRATCH = {"volumes": [{"name": "tmp", "emptyDir": {}}]}
CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
FORCED = {"annotations": {"descheduler.alpha.kubernetes.io/evict": ""}}
PINNED = {"nodeSelector": {"kubernetes.io/hostname": "a"}}


@pytest.mark.parametrize(
    ("fields", "evictor", "goes"),
    [
        ({"meta": {"ownerReferences": []}}, {}, False),
        ({"meta": {"ownerReferences": []} | FORCED}, {}, True),
        ({"meta": owned_by("DaemonSet", "agent")}, {}, False),
        ({"meta": {"ownerReferences": [{"kind": "ConfigMap", "name": "run"}]}}, {}, True),
        ({"meta": {"ownerReferences": [{"kind": "ConfigMap", "name": "run"}]}}, {"minReplicas": 2}, False),
        ({"meta": {"ownerReferences": [{"kind": "DaemonSet", "name": "agent"}]}}, {}, False),
        ({"meta": {"ownerReferences": [{"kind": "App", "name": name} for name in "xy"]}}, {"minReplicas": 2}, True),
        ({"volumes": [{"name": "scratch", "ephemeral": {}}]}, {"ignorePvcPods": True}, True),
        (SCRATCH, {}, False),
        (SCRATCH, {"evictLocalStoragePods": True}, True),
        (SCRATCH, {"podProtections": {"defaultDisabled": ["PodsWithLocalStorage"]}}, True),
        (CLAIM, {}, True),
        (CLAIM, {"ignorePvcPods": True}, False),
        ({"priority": 2_000_000_000}, {}, False),
        ({"priority": 99}, {"priorityThreshold": {"value": 100}}, True),
        ({"priority": 100}, {"priorityThreshold": {"value": 100}}, False),
        ({}, {"ignorePodsWithoutPDB": True}, False),
        ({}, {"minReplicas": 2}, False),
        ({}, {"minPodAge": "1h"}, False),
        ({}, {"labelSelector": {"matchLabels": {"app": "other"}}}, False),
        (PINNED, {}, True),
        (PINNED, {"nodeFit": True}, False),
        (PINNED | {"meta": FORCED}, {"nodeFit": True}, False),
        ({}, {"nodeFit": True}, True),
    ],
)
def test_the_default_evictor(fields, evictor, goes):
    assert bool(one_pass([host("a"), host("b"), replica("p", "a", 6, **fields)], policy(evictor=evictor))) == goes


def test_a_pod_goes_in_the_first_pass_at_which_it_is_old_enough():
    written = policy(evictor={"minPodAge": "5m"})

    result = rehearse([host("a"), host("b"), *replicas(6, "a")], KUBE, descheduler=written)

    assert [event.at for event in result.events if event.kind == "evicted"] == [3 * 120]


def test_a_pod_must_tolerate_a_receivers_taints():
    tainted = host("b", spec={"taints": [{"key": "spot", "effect": "PreferNoSchedule"}]})

    result = rehearse([host("a"), tainted, *replicas(9, "a")], KUBE, descheduler=policy())

    assert not result.evictions
    assert "9 barred by the receivers' taints" in next(
        finding.message for finding in result.findings if finding.code == "node-left-hot"
    )


def test_a_budget_spreads_the_evictions_over_passes():
    result = rehearse([host("a"), host("b"), *replicas(9, "a"), budget(minAvailable=7)], KUBE, descheduler=policy())

    assert Counter(event.at for event in result.events if event.kind == "evicted") == {0: 2, 120: 2}
    assert list(result.placements.values()) == ["b"] * 4


def test_high_node_utilization_empties_a_node_for_a_packing_scheduler():
    manifests = [host("a"), host("b"), *replicas(2, "a"), *replicas(6, "b")]

    result = rehearse(manifests, PACKING, descheduler=policy("HighNodeUtilization", {"thresholds": {"cpu": 20}}))

    assert list(result.placements.values()) == ["b", "b"]
    assert not codes(result) & {"evicted-pod-returns", "eviction-loop"}


def test_with_a_spreading_scheduler_its_pods_come_straight_back_until_the_run_says_enough():
    manifests = [host("a"), host("b"), *replicas(1, "a"), *replicas(6, "b", app="other")]

    result = rehearse(manifests, KUBE, descheduler=policy("HighNodeUtilization", {"thresholds": {"cpu": 20}}))

    assert [eviction.node for eviction in result.evictions] == ["a"] * 3
    assert codes(result) >= {"evicted-pod-returns", "eviction-loop"}


def hot_cluster(**fields):
    """Node a uses 9 of its 10 cores, in pods that ask for a tenth of a core."""
    uses = {"a-0": 1, "a-1": 3, "a-2": 2.5, "a-3": 2.5}
    pods = [*replicas(4, "a", "100m", **fields), *(pod_load(*use) for use in uses.items())]
    return [host("a"), host("b"), load("a", 9), load("b", 1), *pods]


def add_on(enabled):
    written = policy(
        "LoadAware", {"thresholds": {"cpu": 30, "memory": 30}, "targetThresholds": {"cpu": 75, "memory": 70}}
    )
    config = volcano("nodeorder", USAGE, metrics=METRICS)
    return {
        "default_scheduler_conf": config,
        "descheduler_enable": enabled,
        "deschedulerPolicy": {"profiles": written["profiles"]},
    }


@pytest.mark.parametrize(
    ("enabled", "evicted", "loads"), [("false", [], [0.9, 0.1]), ("true", ["lab/a-1"], [0.6, 0.4])]
)
def test_load_aware_moves_the_heaviest_pod_and_its_load(enabled, evicted, loads):
    result = rehearse(hot_cluster(schedulerName="volcano"), add_on(enabled), until="30m")

    assert [eviction.pod for eviction in result.evictions] == evicted
    assert [report.usage["cpu"] for report in result.nodes.values()] == pytest.approx(loads)


@pytest.mark.parametrize(("providers", "evicts"), [([{"source": "KubernetesMetrics"}], True), ([], False)])
def test_low_node_utilization_sees_measured_usage_only_through_a_provider(providers, evicts):
    written = policy(args=LIMITS | {"metricsUtilization": {"source": "KubernetesMetrics"}}, metricsProviders=providers)

    assert bool(one_pass(hot_cluster(), written)) == evicts


def shuffling(period="10m", *others):
    strategies = [
        {"name": "lowNodeUtilization", "params": {"thresholds": {"cpu": 30}, "targetThresholds": {"cpu": 70}}}
    ]
    plugin = {"name": "rescheduling", "arguments": {"metricsPeriod": period, "strategies": strategies}}
    return volcano(USAGE, plugin, *others, actions="enqueue, allocate, backfill, shuffle", metrics=METRICS)


def busy_node():
    return [host("a"), host("b"), load("a", 9), load("b", 1), *replicas(9, "a", schedulerName="volcano")]


@pytest.mark.parametrize(("period", "evicted"), [("10m", 3), ("5m", 0)])
def test_shuffle_takes_pods_until_the_load_is_under_its_target(period, evicted):
    result = rehearse(busy_node(), shuffling(period), until="30m")

    assert [eviction.reason for eviction in result.evictions] == ["shuffle"] * evicted
    assert list(result.placements.values()) == ["b"] * evicted


def test_shuffle_asks_no_budget_and_the_run_says_so():
    result = rehearse([*busy_node(), budget(minAvailable=8)], shuffling(), until="1m")

    assert len(next(finding.objects for finding in result.findings if finding.code == "budget-broken")) == 3 - 1


def test_pdb_offers_shuffle_every_pod_that_no_budget_protects():
    result = rehearse(busy_node(), shuffling("5m", "pdb"), until="0s")

    assert len(result.evictions) == 9


@pytest.mark.parametrize("wrapped", [False, True], ids=["upstream", "cce"])
def test_the_preset_cools_what_load_aware_scheduling_leaves_hot(wrapped):
    config = {"default_scheduler_conf": volcano("nodeorder")} if wrapped else volcano("nodeorder")
    cluster, setup, scenario = inputs(busy_node(), config, until="30m")

    def load_of_a(preset):
        result = scheduler.simulate(cluster, scheduler.apply_preset(setup, preset), scenario=scenario).result
        assert not result.pending
        return result.nodes["a"].usage["cpu"]

    assert load_of_a("load-aware") == pytest.approx(0.9)
    assert load_of_a("load-aware-descheduling") == pytest.approx(0.7)


def test_a_plain_run_says_that_it_does_not_deschedule():
    def says(result):
        return any("give the scenario an `until`" in entry.feature for entry in result.unmodelled)

    plain = rehearse(busy_node(), add_on("true"))

    assert (plain.evictions, says(plain)) == ([], True)
    assert not says(rehearse(busy_node(), add_on("true"), until="1m"))
