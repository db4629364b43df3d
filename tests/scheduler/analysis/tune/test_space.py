from random import Random

import pytest
import yaml

import scheduler
from scheduler.analysis.tune.space import SearchSpace
from scheduler.model.quantities import VGPU_CORES
from tests.scheduler.analysis.cases import STOCK
from tests.support.builders import GPU, cluster, node, pod, pod_manifest, pod_spec

FIT = "resource-strategy-fit"
RDMA = "rdma/hca"
GPUS = cluster(node("a", gpu=8), pod("p", gpu=1))


def written(setup):
    return yaml.safe_load(setup.documents[0].text)


def arguments_of(setup, name):
    (plugin,) = (plugin for tier in written(setup)["tiers"] for plugin in tier["plugins"] if plugin["name"] == name)
    return plugin.get("arguments", {})


def test_a_strategy_for_gpus_keeps_the_defaults_that_it_would_switch_off():
    space = SearchSpace(STOCK, GPUS)
    packing = {f"plugins.{FIT}": True, f"{FIT}.resources.{GPU}.type": "MostAllocated"}

    assert packing in space.first_trials()
    assert arguments_of(space.setup_with(packing), FIT)["resources"] == {
        "cpu": {"type": "LeastAllocated", "weight": 1},
        "memory": {"type": "LeastAllocated", "weight": 1},
        GPU: {"type": "MostAllocated", "weight": 1},
    }


@pytest.mark.parametrize(("version", "exists"), [("1.12.4", False), ("1.13.3", True)])
def test_only_what_the_version_has_and_scores_is_searched(version, exists):
    shared = cluster(node("a", **{VGPU_CORES: 800, "volcano.sh/vgpu-memory": 8000}))

    names = SearchSpace(scheduler.default_setup("volcano", version=version), shared).dimensions

    assert (f"plugins.{FIT}" in names, f"binpack.resources.{VGPU_CORES}" in names) == (exists, exists)
    assert not any("vgpu-memory" in name for name in names)


@pytest.mark.parametrize(
    ("family", "prefix"), [("volcano", "binpack.resources."), ("kube-scheduler", "NodeResourcesFit.resources.")]
)
def test_unlisted_resources_are_searched_if_they_are_gpus_or_requested(family, prefix):
    nodes = node("a", gpu=8, **{RDMA: 4, "example.com/fpga": 2})
    snapshot = cluster(nodes, pod_manifest("p", pod_spec({RDMA: "1"})))

    names = SearchSpace(scheduler.default_setup(family), snapshot).dimensions

    assert [prefix + name in names for name in (GPU, RDMA, "example.com/fpga")] == [True, True, False]


def test_kube_scheduler_can_be_given_gpus_alone_to_score():
    space = SearchSpace(scheduler.default_setup("kube-scheduler"), GPUS)
    weights = {f"NodeResourcesFit.resources.{name}": weight for name, weight in {"cpu": 0, "memory": 0, GPU: 5}.items()}

    (fit,) = written(space.setup_with(space.effective(weights)))["profiles"][0]["pluginConfig"]

    assert fit["args"]["scoringStrategy"]["resources"] == [{"name": GPU, "weight": 5}]


@pytest.mark.parametrize("family", ["volcano", "kube-scheduler", "yunikorn"])
def test_every_point_is_read_back_as_it_was_meant(family):
    space, chance = SearchSpace(scheduler.default_setup(family), GPUS), Random(0)
    points = [
        space.effective({name: chance.choice(dimension.values) for name, dimension in space.dimensions.items()})
        for _ in range(8)
    ]
    accepted = [(changes, setup) for changes in points if (setup := space.setup_with(changes))]

    assert len(accepted) > len(points) / 2
    for changes, setup in accepted:
        assert {found.id: found.value for found in scheduler.controls(setup, GPUS) if found.id in changes} == changes
        assert not [setting.key for setting in scheduler.effective(setup, GPUS) if setting.origin == "ignored"]
        for strategy in arguments_of(setup, FIT).get("resources", {}).values() if f"plugins.{FIT}" in changes else ():
            # `calculateWeight` replaces any other type with LeastAllocated, and a lower weight with 1.
            assert strategy["type"] in ("LeastAllocated", "MostAllocated")
            assert strategy["weight"] >= 1


def test_no_setting_of_a_scorer_whose_weight_is_zero_is_tried():
    space = SearchSpace(STOCK, GPUS)
    idle_fit = {f"plugins.{FIT}": True, f"{FIT}.resourceStrategyFitWeight": 0, f"{FIT}.resources.cpu.weight": 5}

    assert space.effective({"binpack.weight": 0, "binpack.cpu": 5} | idle_fit) == {"binpack.weight": 0}


def test_nor_is_any_weight_of_a_plugin_that_is_told_not_to_score():
    setup = scheduler.edit(STOCK, {"binpack.enableNodeOrder": False})

    assert [name for name in SearchSpace(setup, GPUS).dimensions if "binpack" in name] == []
