import pytest
import yaml

import scheduler
from tests.scheduler.config.configs import (
    FULL_KUBE,
    FULL_VOLCANO,
    GPUS,
    faults,
    plugins_of,
    setup_of,
    text_of,
    values,
    volcano,
)
from tests.support.builders import GPU, cluster, gang, node, pod, queue
from tests.support.runs import placed, run

SETUPS = {
    "volcano": scheduler.default_setup("volcano"),
    "volcano-1.7": scheduler.default_setup("volcano", version="1.7"),
    "cce": scheduler.default_setup("volcano", "cce"),
    "short-volcano": volcano(),
    "full-volcano": setup_of(FULL_VOLCANO),
    "kube": scheduler.default_setup("kube-scheduler"),
    "full-kube": setup_of(FULL_KUBE),
}


@pytest.mark.parametrize(
    ("name", "preset"), [(name, preset.id) for name in SETUPS for preset in scheduler.presets(SETUPS[name])]
)
def test_a_preset_leaves_no_fault_and_applies_once(name, preset):
    applied = scheduler.apply_preset(SETUPS[name], preset, GPUS)

    # Before 1.8.2, only a Prometheus whose address we cannot know gives the load.
    assert [
        message for message in faults(applied, GPUS) if not (name == "volcano-1.7" and "`address`" in message)
    ] == []
    assert scheduler.apply_preset(applied, preset, GPUS) == applied


@pytest.mark.parametrize("name", ["volcano", "cce", "short-volcano"])
@pytest.mark.parametrize(
    ("preset", "resources"),
    [
        ("binpack", {"cpu": 1, "memory": 1}),
        ("binpack-cpu", {"cpu": 5, "memory": 1}),
        ("binpack-memory", {"cpu": 1, "memory": 5}),
        ("binpack-gpu", {"cpu": 1, "memory": 1, GPU: 10}),
    ],
)
def test_packing_has_the_recommended_weights(name, preset, resources):
    binpack = plugins_of(scheduler.apply_preset(SETUPS[name], preset))["binpack"].scorers["binpack"]

    assert (binpack.weight, binpack.resources) == (10, resources)


@pytest.mark.parametrize("name", ["volcano", "kube"])
def test_gpu_first_favours_the_cluster_s_own_accelerator(name):
    npus = cluster(node("a", **{"huawei.com/Ascend910": 8}))

    applied = scheduler.apply_preset(SETUPS[name], "binpack-gpu", npus)

    assert [
        value for control, value in values(applied, npus).items() if control.endswith("resources.huawei.com/Ascend910")
    ][:1] == [10]
    assert GPU not in text_of(applied)


@pytest.mark.parametrize(
    ("name", "pods"), [("volcano", gang("job", 2, gpu=1)), ("kube", [pod("a", gpu=1), pod("b", gpu=1)])]
)
def test_gpu_first_packs(name, pods):
    objects = [node("a", 8, gpu=8), node("b", 8, gpu=8), queue("default"), pods]

    nodes = placed(run(scheduler.apply_preset(SETUPS[name], "binpack-gpu"), *objects))

    assert (len(nodes), len(set(nodes.values()))) == (2, 1)


@pytest.mark.parametrize(("preset", "limits"), [("load-aware", (80, 80)), ("load-aware-descheduling", (65, 60))])
@pytest.mark.parametrize("name", ["volcano", "cce"])
def test_load_aware_replaces_packing(name, preset, limits):
    plugins = plugins_of(scheduler.apply_preset(SETUPS[name], preset))
    usage = plugins["usage"]

    assert "binpack" not in plugins
    assert (usage.scorers["usage"].weight, usage.filters["usage"].cpu, usage.filters["usage"].memory) == (5, *limits)


def test_descheduling_is_the_add_on_s_in_cce_and_shuffle_upstream():
    limits = {"thresholds": {"cpu": 30, "memory": 30}, "targetThresholds": {"cpu": 75, "memory": 70}}
    add_on = yaml.safe_load(text_of(scheduler.apply_preset(SETUPS["cce"], "load-aware-descheduling")))
    upstream = scheduler.apply_preset(SETUPS["volcano"], "load-aware-descheduling")

    assert add_on["descheduler_enable"] == "true"
    assert limits.items() <= add_on["deschedulerPolicy"]["profiles"][0]["pluginConfig"][1]["args"].items()
    assert scheduler.resolve(upstream).actions[-1] == "shuffle"
    assert plugins_of(upstream)["rescheduling"].arguments["strategies"][0]["params"] == limits


def test_an_unknown_preset_lists_the_real_ones():
    with pytest.raises(scheduler.InputError, match="choose from binpack, "):
        scheduler.apply_preset(SETUPS["kube"], "fast")
