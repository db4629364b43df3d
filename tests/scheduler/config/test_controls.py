"""Every control of every scheduler can be set, and reads back."""

import pytest
import yaml

import scheduler
from tests.scheduler.config.configs import (
    FULL_KUBE,
    FULL_VOLCANO,
    GPUS,
    changed_lines,
    faults,
    plugins_of,
    setup_of,
    text_of,
    values,
    volcano,
    with_queue,
)
from tests.support.builders import GPU, cluster, node

STOCK = [("volcano", "upstream"), ("volcano", "cce"), ("kube-scheduler", "upstream"), ("yunikorn", "upstream")]
SETUPS = {f"{name}-{flavour}": scheduler.default_setup(name, flavour) for name, flavour in STOCK} | {
    "full-volcano": with_queue(setup_of(FULL_VOLCANO), "weight: 2, capability: {cpu: 9}"),
    "full-kube": setup_of(FULL_KUBE),
    "volcano-1.7": scheduler.default_setup("volcano", version="1.7"),
}
TEXTS = {
    "time": "2h",
    "interval": "2h",
    "Period": "2h",
    "shape": "0:2, 50:9",
    "ignoredResourceGroups": "example.com",
    "esources": GPU,
    "label": "pool=x",
    "delay": "45s",
}
# Volcano stops on two GPU modes at once.
EXCLUSIVE = ("deviceshare.GPUSharingEnable", "deviceshare.GPUNumberEnable")


def other_values(control):
    match control.kind:
        case "switch":
            return [not control.value]
        case "choice":
            return [choice for choice in control.choices if choice != control.value]
        case "order":
            return [control.value[::-1]]
        case "text":
            return [next((text for end, text in TEXTS.items() if control.id.endswith(end)), "4")]
    low = control.low or 0
    return [bound for bound in (low, control.high or low + 7) if bound != control.value]


@pytest.mark.parametrize("name", SETUPS)
def test_every_control_reads_back(name):
    setup = SETUPS[name]
    controls = [control for control in scheduler.controls(setup, GPUS) if control.id not in EXCLUSIVE]

    assert controls
    for control in controls:
        for value in other_values(control):
            edited = scheduler.edit(setup, {control.id: value}, GPUS)
            # A plugin that is not modelled has a switch only while it is listed.
            assert values(edited, GPUS).get(control.id, False) == value, control.id


@pytest.mark.parametrize("name", SETUPS)
def test_setting_every_control_to_its_value_changes_nothing(name):
    now = {control: value for control, value in values(SETUPS[name], GPUS).items() if value is not None}

    assert scheduler.edit(SETUPS[name], now, GPUS) == SETUPS[name]


@pytest.mark.parametrize("name", ["full-volcano", "full-kube"])
def test_a_slider_names_its_score_and_moves_no_other_slider(name):
    sliders = [control for control in scheduler.controls(SETUPS[name], GPUS) if control.kind == "slider"]

    for slider in sliders:
        after = values(scheduler.edit(SETUPS[name], {slider.id: slider.high}, GPUS), GPUS)
        assert bool(slider.scorer) is (slider.section == "Weights") is ("thresholds" not in slider.id)
        assert [slider.id for slider in sliders if after[slider.id] != slider.value] == [slider.id]


@pytest.mark.parametrize(("name", "flavour"), STOCK)
def test_a_stock_config_has_no_faults_in_any_version(name, flavour):
    for version in scheduler.VERSIONS[name]:
        assert faults(scheduler.default_setup(name, flavour, version), GPUS) == []


def test_a_plugin_brings_its_controls_in_the_same_edit():
    edited = scheduler.edit(volcano(), {"numa-aware.weight": "6", "plugins.numa-aware": "on"})

    assert plugins_of(edited)["numa-aware"].scorers["numa-aware"].weight == 6


def test_a_gpu_slider_lists_the_resource():
    edited = scheduler.edit(volcano("binpack"), {f"binpack.resources.{GPU}": 10}, GPUS)

    assert plugins_of(edited)["binpack"].scorers["binpack"].resources == {"cpu": 1, "memory": 1, GPU: 10}


def test_shared_gpus_have_a_slider():
    shared = cluster(node("a", **{"volcano.sh/vgpu-cores": 800}))

    assert values(volcano("binpack"), shared)["binpack.resources.volcano.sh/vgpu-cores"] == 0


def test_a_plugin_moves_between_tiers_with_its_comment():
    edited = scheduler.edit(setup_of(FULL_VOLCANO), {"gang.tier": 1})

    assert [plugin.name for plugin in scheduler.resolve(edited).tiers[0]] == ["sla", "gang"]
    assert "1h\n  - name: gang  # all or nothing\n    enablePreemptable: false\n- plugins:" in text_of(edited)


def test_actions_keep_their_quotes():
    stock = scheduler.default_setup("volcano")

    edited = scheduler.edit(stock, {"actions": ["allocate", "preempt"]})

    assert changed_lines(stock, edited)[1] == '+actions: "allocate, preempt"'


def test_sampling_is_a_flag_and_leaves_the_text():
    edited = scheduler.edit(volcano(), {"flags.percentage-nodes-to-find": 100})

    assert (edited.documents, edited.flags) == (volcano().documents, {"percentage-nodes-to-find": "100"})
    assert scheduler.resolve(edited).percentage == 100


def test_a_queue_of_the_snapshot_joins_the_setup_when_it_is_changed():
    changes = {"queues.lab.guarantee.cpu": "1", "queues.lab.deserved.cpu": "2", f"queues.lab.capability.{GPU}": "4"}

    edited = scheduler.edit(volcano("capacity"), changes, GPUS)

    spec = {"weight": 3, "guarantee": {"resource": {"cpu": "1"}}, "deserved": {"cpu": "2"}, "capability": {GPU: "4"}}
    assert yaml.safe_load(edited.documents[1].text)["spec"] == spec
    (lab,) = scheduler.resolve(edited, GPUS).queues
    assert (lab.weight, lab.guarantee, lab.deserved, lab.capability) == (3, {"cpu": 1000}, {"cpu": 2000}, {GPU: 4})
    assert (
        scheduler.resolve(scheduler.edit(edited, {"queues.lab.deserved.cpu": ""}, GPUS), GPUS).queues[0].deserved == {}
    )


@pytest.mark.parametrize(
    ("name", "control", "value", "words"),
    [
        ("full-volcano", "binpack.wieght", 1, "did you mean `binpack.weight`"),
        ("full-volcano", "binpack.weight", 1.5, "a whole number"),
        ("full-volcano", "binpack.weight", "nan", "a whole number"),
        ("full-volcano", "binpack.cpu", -1, "at least 0"),
        ("full-volcano", "actions", "allocate, nap", "expected from"),
        ("full-volcano", "gang.tier", 9, "from 1 to 4"),
        ("full-volcano", "deviceshare.GPUSharingEnable", True, "both on"),
        ("full-volcano", "sla.sla-waiting-time", "soon", "not a duration"),
        ("full-volcano", "flags.percentage-nodes-to-find", 101, "from 0 to 100"),
        ("full-volcano", "queues.lab.weight", 0, "at least 1"),
        ("full-volcano", "queues.lab.capability.cpu", "1 GB", "not a quantity"),
        ("full-kube", "packer/NodeResourcesFit.resources.cpu", 101, "at most 100"),
        ("full-kube", "packer/NodeResourcesFit.shape", "50:1, 0:2", "must rise"),
        ("full-kube", "packer/NodeResourcesFit.shape", "steep", "expected points"),
        ("full-kube", "packer/percentageOfNodesToScore", 101, "at most 100"),
    ],
)
def test_a_value_that_the_scheduler_would_not_use_is_refused(name, control, value, words):
    with pytest.raises(scheduler.InputError, match=words):
        scheduler.edit(SETUPS[name], {control: value}, GPUS)
