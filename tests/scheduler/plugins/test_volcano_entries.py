import pytest
import yaml

from scheduler.config.setup import Document, Setup
from scheduler.model.cards import CardSharing
from scheduler.model.cluster import Cluster
from scheduler.plugins.nodepoolaffinity import NodePoolAffinity
from scheduler.plugins.numaaware import NumaAwareScorer
from scheduler.plugins.resourcestrategyfit import LEAST, MOST, Proportional, ResourceStrategyFit
from scheduler.plugins.usage import UsageFilter, UsageScorer
from scheduler.setups import controls, edit, lint_config, resolve
from tests.support.builders import GPU, model_node

STRATEGY = "resource-strategy-fit"
VGPU = {"deviceshare.VGPUEnable": True}
METRICS = {"type": "prometheus_adaptor", "address": "http://prometheus.example:9090"}


def setup_of(name, arguments=None, *, version="1.15.1", flavour="upstream", metrics=METRICS, **flags):
    plugins = [{"name": "gang"}, {"name": "predicates"}, {"name": name, "arguments": arguments or {}, **flags}]
    text = yaml.safe_dump({"actions": "allocate, backfill", "tiers": [{"plugins": plugins}], "metrics": metrics})
    return Setup(documents=(Document("config.yaml", text),), scheduler="volcano", flavour=flavour, version=version)


def rules(setup):
    plugin = resolve(setup).tiers[0][-1]
    return [*plugin.filters.values(), *plugin.scorers.values()]


def codes(setup):
    return [finding.code for finding in lint_config(setup) if finding.code != "vendor-defaults"]


@pytest.mark.parametrize(
    ("setup", "expected", "findings"),
    [
        (setup_of("usage"), [UsageFilter(80, 80), UsageScorer(5, 1, 1)], []),
        (
            setup_of("usage", {"usage.weight": 2, "cpu.weight": 3, "thresholds": {"cpu": 65, "mem": 60}}),
            [UsageFilter(65, 60), UsageScorer(2, 3, 1)],
            [],
        ),
        (setup_of("usage", enablePredicate=False), [UsageScorer(5)], []),
        (setup_of("usage", metrics={}), [], ["plugin-idle"]),
        (setup_of("usage", metrics={"type": "prometheus"}), [], ["plugin-idle"]),
        (
            setup_of("usage", {"weight": 9, "thresholds": {"memory": 50}}),
            [UsageFilter(), UsageScorer(5)],
            ["unknown-key"] * 2,
        ),
        *(
            (
                setup_of("usage", {"thresholds": {"cpu": unfit}}),
                [UsageFilter(0, 80), UsageScorer(5)],
                ["weight-ignored"],
            )
            for unfit in ("70", 70.5, 70.0, None)
        ),
        (
            setup_of("usage", {"thresholds": {"CPUUsageAvg.5m": "70.5", "mem": 9}}, version="1.8.0"),
            [UsageFilter(70.5, 100), UsageScorer(1, 1, 0)],
            ["unknown-key"],
        ),
        (
            setup_of("nodepoolaffinity", {"nodepoolaffinity.label": "a=b"}, flavour="cce"),
            [NodePoolAffinity(10000, "a=b")],
            [],
        ),
        (setup_of("nodepoolaffinity", flavour="cce"), [NodePoolAffinity(10000)], ["plugin-idle"]),
        (setup_of("numa-aware", enablePredicate=False), [], []),
        (setup_of("deviceshare"), [], []),
        (setup_of(STRATEGY), [ResourceStrategyFit(10)], []),
        (setup_of(STRATEGY, {"resourceStrategyFitWeight": -1}), [ResourceStrategyFit(10)], ["weight-ignored"]),
        (setup_of(STRATEGY, {"resourceStrategyFitWeight": 2.9}), [ResourceStrategyFit(2)], ["weight-ignored"]),
        (setup_of(STRATEGY, {"resourceStrategyFitWeight": None}), [ResourceStrategyFit(0)], []),
        (
            setup_of(STRATEGY, {"resources": {GPU: {"Type": MOST, "WEIGHT": 2}, "a/*": None}}),
            [ResourceStrategyFit(10, {GPU: (MOST, 2), "a/*": (LEAST, 1)})],
            [],
        ),
        (
            setup_of(STRATEGY, {"resources": {"*": {}, "a*b": {}, "cpu": {"type": "Most", "weight": 0}}}),
            [ResourceStrategyFit(10, {"cpu": (LEAST, 1)})],
            ["value-ignored"] * 3 + ["weight-ignored"],
        ),
        (
            setup_of(STRATEGY, {"sra": {"enable": True, "resources": "a, b", "weight": 4, "resourceWeight": {"a": 3}}}),
            [ResourceStrategyFit(10, scarce_weight=4, scarce={"a": 3, "b": 1})],
            [],
        ),
        (setup_of(STRATEGY, {"sra": {"resources": "a", "weight": 4}}), [ResourceStrategyFit(10)], []),
        (
            setup_of(STRATEGY, {"sra": {"enable": True, "resources": "a"}}),
            [ResourceStrategyFit(10, scarce={"a": 1})],
            ["plugin-idle"],
        ),
        (
            setup_of(
                STRATEGY, {"proportional": {"enable": True, "resources": "a", "resourceProportion": {"a.cpu": 4}}}
            ),
            [Proportional({"a": (4, 1)}), ResourceStrategyFit(10)],
            [],
        ),
    ],
)
def test_rules_and_findings(setup, expected, findings):
    assert rules(setup) == expected
    assert sorted(codes(setup)) == findings


@pytest.mark.parametrize(("weight", "expected"), [(6, 6), ("6", 1)])
def test_numa_weight(weight, expected):
    assert rules(setup_of("numa-aware", {"weight": weight}))[-1] == NumaAwareScorer(expected)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        (STRATEGY, {"resourceStrategyFitWeight": "10"}),
        (STRATEGY, {"resources": "cpu, memory"}),
        (STRATEGY, {"resources": ["cpu"]}),
        (STRATEGY, {"resources": {"cpu": MOST}}),
        (STRATEGY, {"resources": {"cpu": {"weight": "2"}}}),
        (STRATEGY, {"resources": {"cpu": {"type": 1}}}),
        (STRATEGY, {"sra": True}),
        (STRATEGY, {"sra": {"enable": "true"}}),
        (STRATEGY, {"sra": {"enable": False, "resources": [GPU]}}),
        (STRATEGY, {"proportional": {"resources": "a", "resourceProportion": {"a.cpu": "4"}}}),
        ("deviceshare", VGPU | {"deviceshare.GPUSharingEnable": True}),
        ("deviceshare", {"deviceshare.GPUNumberEnable": True, "deviceshare.GPUSharingEnable": True}),
    ],
)
def test_what_ends_the_process(name, arguments):
    assert codes(setup_of(name, arguments)) == ["config-fatal"]


@pytest.mark.parametrize(
    ("setup", "code"),
    [
        (setup_of("nodepoolaffinity"), "unknown-key"),
        (setup_of(STRATEGY, version="1.12"), "unknown-key"),
        (setup_of("usage", {"cpu.weight": 0, "memory.weight": 0}), "weight-ignored"),
        (setup_of("deviceshare", VGPU | {"deviceshare.SchedulePolicy": "binpack"}), "plugin-idle"),
        (setup_of("deviceshare", VGPU | {"deviceshare.ScheduleWeight": 5}), "weight-ignored"),
        (
            setup_of("deviceshare", VGPU | {"deviceshare.SchedulePolicy": "spread", "deviceshare.ScheduleWeight": 5}),
            "weight-ignored",
        ),
    ],
)
def test_traps(setup, code):
    assert codes(setup) == [code]


@pytest.mark.parametrize(
    ("version", "sharing", "reason", "bare_reason"),
    [
        ("1.15.1", CardSharing(), "error", ""),
        ("1.15.0", CardSharing(needs_totals=False), "error", ""),
        ("1.14.4", CardSharing(policy_orders_cards=False, spread_scores=True, reads_first_only=False), "error", ""),
        (
            "1.11.2",
            CardSharing(policy_orders_cards=False, spread_scores=True, reads_first_only=False, needs_totals=False),
            "not enough gpu fitted on this node",
            "node not initialized with devicehamivgpu",
        ),
    ],
)
def test_deviceshare_by_version(version, sharing, reason, bare_reason):
    fit, scorer = rules(setup_of("deviceshare", VGPU, version=version))

    assert fit.sharing == scorer.sharing == sharing
    assert (fit.reason, fit.bare_reason) == (f"hami-vgpuDeviceSharing {reason}", bare_reason)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"cpu.weight": 4}, {"cpu": (LEAST, 4), "memory": (LEAST, 1)}),
        ({f"{GPU}.type": MOST, f"{GPU}.weight": 3}, {"cpu": (LEAST, 1), "memory": (LEAST, 1), GPU: (MOST, 3)}),
    ],
)
def test_tuning_one_resource_keeps_the_default_others(changes, expected):
    changes = {f"{STRATEGY}.resources.{key}": value for key, value in changes.items()}

    edited = edit(setup_of(STRATEGY), changes, Cluster(nodes=[model_node("a", {GPU: 8})]))

    assert rules(edited) == [ResourceStrategyFit(10, expected)]


@pytest.mark.parametrize("name", ["usage", "numa-aware", "deviceshare", STRATEGY, "nodepoolaffinity"])
def test_every_slider_sets_its_value(name):
    setup, cluster = setup_of(name, flavour="cce"), Cluster(nodes=[model_node("a", {GPU: 8})])
    sliders = [control.id for control in controls(setup, cluster) if control.kind == "slider" and control.group == name]
    assert sliders

    for slider in sliders:
        after = controls(edit(setup, {slider: 7}, cluster), cluster)
        assert [control.value for control in after if control.id == slider] == [7]
