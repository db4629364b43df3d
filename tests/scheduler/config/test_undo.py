"""What a draft's text is after moves that take earlier ones back."""

import pytest
from msgspec import structs

import scheduler
from tests.scheduler.config.configs import (
    FULL_KUBE,
    FULL_VOLCANO,
    GPUS,
    METRICS,
    changed_lines,
    kube,
    plugins_of,
    setup_of,
    text_of,
    values,
    volcano,
    with_queue,
)
from tests.scheduler.config.drafts import Draft, typed
from tests.support.builders import GPU, cluster, node

VOLCANO = setup_of("""\
actions: enqueue, allocate, backfill
tiers:
- plugins:
  - name: priority
  # Ask the batch team first.
  - name: gang  # all or nothing
    enablePreemptable: false
  - name: conformance
- plugins:
  - name: predicates
  - name: binpack
    enableNodeOrder: true
    arguments:
      binpack.weight: 7  # measured
  - name: ours
    arguments: {a: 1}
  - name: nodeorder
""")
KUBE, YUNIKORN = scheduler.default_setup("kube-scheduler"), scheduler.default_setup("yunikorn")
CCE = scheduler.default_setup("volcano", "cce")
QUEUES = setup_of("""\
partitions:
- name: default
  nodesortpolicy:
    resourceweights: {vcore: 1.5, memory: 1}
  queues:
  - name: root
    queues:
    - name: lab
      resources:
        max: {memory: 65536Mi}  # the budget
""")
GPU_STRATEGY = f"resource-strategy-fit.resources.{GPU}"
TIER_2 = ["predicates", "binpack", "ours", "nodeorder"]


def after(saved, *moves, on=GPUS):
    draft = Draft(saved, on)
    for name, value in moves:
        draft.move(name, value)
    return draft


def off_and_on(plugin, *between):
    return [(f"plugins.{plugin}", False), *between, (f"plugins.{plugin}", True)]


@pytest.mark.parametrize(
    ("saved", "moves"),
    [
        pytest.param(VOLCANO, off_and_on("gang"), id="switches-comments-and-place"),
        pytest.param(VOLCANO, off_and_on("binpack") * 2, id="arguments-twice"),
        pytest.param(VOLCANO, off_and_on("ours"), id="unknown-plugin"),
        pytest.param(VOLCANO, off_and_on("gang", *off_and_on("priority")), id="nested"),
        pytest.param(VOLCANO, [("plugins.sla", True), ("sla.tier", 3), ("plugins.sla", False)], id="on-and-off"),
        pytest.param(VOLCANO, [("binpack.cpu", 5), ("binpack.cpu", 6), ("binpack.cpu", "1")], id="unwritten-default"),
        pytest.param(VOLCANO, [(f"binpack.resources.{GPU}", 5), (f"binpack.resources.{GPU}", 0)], id="resource"),
        pytest.param(VOLCANO, [("queues.lab.weight", 5), ("queues.lab.weight", 3)], id="snapshot's-queue"),
        pytest.param(VOLCANO, [("gang.tier", 3), ("ours.tier", 4), ("gang.tier", 1), ("ours.tier", 2)], id="tiers"),
        pytest.param(VOLCANO, [("tiers.2", TIER_2[::-1]), ("tiers.2", TIER_2)], id="order"),
        pytest.param(VOLCANO, [("flags.minimum-feasible-nodes", 5), ("flags.minimum-feasible-nodes", 100)], id="flag"),
        pytest.param(
            volcano(actions="enqueue,allocate"),
            [("actions", "allocate"), ("actions", "enqueue, allocate")],
            id="actions",
        ),
        pytest.param(
            volcano("resource-strategy-fit"),
            [(f"{GPU_STRATEGY}.weight", 5), (f"{GPU_STRATEGY}.type", "MostAllocated"), (f"{GPU_STRATEGY}.weight", 0)],
            id="a-value-that-only-absence-gives",
        ),
        pytest.param(CCE, off_and_on("predicates"), id="add-on-json"),
        pytest.param(KUBE, [("ImageLocality.weight", 0), ("plugins.ImageLocality", True)], id="back-by-the-switch"),
        pytest.param(KUBE, [("plugins.ImageLocality", False), ("ImageLocality.weight", 1)], id="back-by-the-weight"),
        pytest.param(
            setup_of(FULL_KUBE),
            [("default-scheduler/PodTopologySpread.defaultingType", kind) for kind in ("System", "List")],
            id="constraints-of-a-choice",
        ),
        pytest.param(QUEUES, [("queue.root.lab.max", ""), ("queue.root.lab.max", "memory=64Gi")], id="spelling"),
        pytest.param(QUEUES, [("nodesortpolicy.resourceweights.vcore", weight) for weight in (2, 1.5)], id="fraction"),
        pytest.param(YUNIKORN, [("nodesortpolicy.resourceweights.vcore", weight) for weight in (2, 1)], id="defaults"),
    ],
)
def test_moves_that_cancel_out_leave_the_saved_setup(saved, moves):
    assert after(saved, *moves).setup == saved


@pytest.mark.parametrize(
    ("saved", "moves", "remaining"),
    [
        pytest.param(
            VOLCANO,
            [("binpack.weight", 9), ("binpack.cpu", 4), *off_and_on("binpack", ("gang.enablePreemptable", True))],
            {"binpack.weight": 9, "binpack.cpu": 4, "gang.enablePreemptable": True},
            id="the-draft's-arguments-come-back",
        ),
        pytest.param(
            VOLCANO,
            [("plugins.usage", True), ("usage.weight", 9), ("usage.tier", 1), *off_and_on("usage")],
            {"plugins.usage": True, "usage.weight": 9, "usage.tier": 1},
            id="of-a-plugin-that-the-draft-added",
        ),
        pytest.param(
            VOLCANO,
            off_and_on("binpack", ("tiers.2", ["nodeorder", "ours", "predicates"])),
            {"tiers.2": ["nodeorder", "binpack", "ours", "predicates"]},
            id="its-place-in-a-tier-that-was-reordered",
        ),
        pytest.param(
            VOLCANO,
            [("queues.lab.weight", 5), ("queues.default.weight", 2), ("queues.lab.weight", 3)],
            {"queues.default.weight": 2},
            id="one-of-two-queues",
        ),
        pytest.param(
            KUBE,
            [("NodeAffinity.weight", 7), ("NodeAffinity.filter", False), *off_and_on("NodeAffinity")],
            {"NodeAffinity.weight": 7, "NodeAffinity.filter": False},
            id="weight-and-filter",
        ),
        pytest.param(
            KUBE,
            [("NodeAffinity.weight", 0), ("ImageLocality.weight", 3), ("NodeAffinity.weight", 7)],
            {"NodeAffinity.weight": 7, "ImageLocality.weight": 3},
            id="a-slider-that-passed-through-0",
        ),
    ],
)
def test_the_text_holds_only_the_changes_that_remain(saved, moves, remaining):
    assert after(saved, *moves).setup == scheduler.edit(saved, remaining, GPUS)


def test_a_restored_plugin_runs_with_its_arguments_and_switches():
    plugins = plugins_of(after(VOLCANO, ("binpack.cpu", 4), *off_and_on("binpack", *off_and_on("gang"))).setup)

    assert list(plugins) == ["priority", "gang", "conformance", "predicates", "binpack", "nodeorder"]
    assert "Preemptable" not in plugins["gang"].flags
    assert plugins["binpack"].scorers["binpack"].weight == 7
    assert plugins["binpack"].scorers["binpack"].resources["cpu"] == 4


@pytest.mark.parametrize(
    ("move", "back", "old", "new"),
    [
        pytest.param(("binpack.weight", 9), 7, "# measured", "# measured in May", id="on-the-same-line"),
        pytest.param(("plugins.binpack", False), True, "  - name: ours", "  # Ours.\n  - name: ours", id="in-the-gap"),
        pytest.param(("plugins.nodeorder", False), True, "{a: 1}\n", "{a: 1}\n    b: 2\n", id="under-the-one-above"),
        pytest.param(("plugins.gang", False), True, "binpack.weight: 7", "binpack.weight: 8", id="another-control"),
        pytest.param(("binpack.tier", 1), 2, "# measured", "# guessed", id="on-a-line-that-moved"),
        pytest.param(("ours.tier", 1), 2, "{a: 1}\n", "{a: 1}\n    b: 2\n", id="under-a-plugin-that-moved"),
        pytest.param(("tiers.2", TIER_2[::-1]), TIER_2, "{a: 1}", "{a: 2}", id="in-a-tier-that-was-reordered"),
        pytest.param(("queues.lab.weight", 9), 3, "{a: 1}", "{a: 2}", id="in-another-document"),
        pytest.param(("binpack.cpu", 9), 1, "tiers:", "metrics: {type: prometheus}\ntiers:", id="no-control's"),
    ],
)
def test_typed_text_stays_when_a_move_is_taken_back(move, back, old, new):
    draft = after(VOLCANO, move)
    draft.type(old, new)

    draft.move(move[0], back)

    assert draft.setup == typed(VOLCANO, old, new)


def test_text_typed_into_a_plugin_comes_back_with_it():
    draft = after(VOLCANO, ("plugins.usage", True))
    draft.type("name: usage\n", "name: usage  # on trial\n")
    before = draft.setup

    draft.move("plugins.usage", False)
    assert draft.setup == VOLCANO
    draft.move("plugins.usage", True)
    assert draft.setup == before


def test_a_key_typed_under_a_line_that_a_move_added_keeps_its_parent():
    draft = after(VOLCANO, ("nodeorder.leastrequested.weight", 5))
    draft.type("leastrequested.weight: 5\n", "leastrequested.weight: 5\n      ours: 1\n")

    draft.move("nodeorder.leastrequested.weight", 1)

    assert text_of(draft.setup) == text_of(VOLCANO) + "    arguments:\n      ours: 1\n"


def test_a_comment_typed_on_a_line_that_a_move_added_is_not_lost():
    draft = after(VOLCANO, ("binpack.cpu", 5))
    draft.type("binpack.cpu: 5", "binpack.cpu: 5  # see the ticket")

    draft.move("binpack.cpu", 1)

    assert changed_lines(VOLCANO, draft.setup) == ["+binpack.cpu: 1  # see the ticket"]


def test_a_plugin_that_was_deleted_in_the_text_comes_back_by_its_switch():
    draft = Draft(VOLCANO)
    draft.type("  - name: gang  # all or nothing\n    enablePreemptable: false\n", "")

    draft.move("plugins.gang", True)

    assert draft.setup == VOLCANO


def test_a_cure_is_undone_by_its_control():
    draft = Draft(VOLCANO)
    draft.setup = scheduler.edit(VOLCANO, {"queues.lab.weight": 9}, GPUS)

    draft.move("queues.lab.weight", 3)

    assert draft.setup == VOLCANO


def test_a_version_that_was_chosen_meanwhile_stays():
    draft = after(VOLCANO, ("plugins.gang", False))
    draft.setup = structs.replace(draft.setup, version="1.9", flags={"scheduler-name": "batch"})

    draft.move("plugins.gang", True)

    assert draft.setup == structs.replace(VOLCANO, version="1.9", flags={"scheduler-name": "batch"})


def test_reverting_forgets_the_draft():
    draft = after(VOLCANO, ("plugins.usage", True), ("usage.weight", 9), ("plugins.usage", False), ("binpack.cpu", 2))
    draft.setup = VOLCANO

    draft.move("plugins.usage", True)

    assert draft.setup == scheduler.edit(VOLCANO, {"plugins.usage": True}, GPUS)


def test_a_change_survives_a_snapshot_that_does_not_offer_its_control():
    draft = after(VOLCANO, (f"binpack.resources.{GPU}", 5), ("queues.lab.weight", 9), ("binpack.cpu", 3))
    draft.cluster = cluster(node("plain"))

    draft.move("binpack.cpu", 1)

    shown = draft.values
    assert (shown[f"binpack.resources.{GPU}"], shown["queues.lab.weight"], shown["binpack.cpu"]) == (5, 9, 1)


def test_text_that_the_scheduler_refuses_is_not_brought_back():
    draft = after(volcano("drf, enablePreemptable: maybe"), ("drf.enablePreemptable", False))

    draft.move("drf.enablePreemptable", True)

    assert "Preemptable" in plugins_of(draft.setup)["drf"].flags


@pytest.mark.parametrize("saved", [VOLCANO, CCE, KUBE, YUNIKORN], ids=["volcano", "cce", "kube", "yunikorn"])
def test_the_gpu_preset_is_undone_by_hand_on_a_cluster_without_gpus(saved):
    draft = Draft(saved, cluster(node("plain")))
    before = draft.values
    draft.preset("binpack-gpu")

    for name, value in draft.values.items():
        if name in draft.controls and (GPU in name or before.get(name, value) != draft.values[name]):
            draft.move(name, before.get(name, 0))

    assert draft.setup == saved


def test_one_preset_undoes_another():
    draft = Draft(KUBE)

    for preset in ("binpack-gpu", "binpack-cpu", "spread"):
        draft.preset(preset)
    draft.move(f"NodeResourcesFit.resources.{GPU}", 0)

    assert draft.setup == KUBE


def test_part_of_a_preset_is_undone():
    draft = Draft(VOLCANO)
    draft.preset("load-aware")

    draft.move("plugins.binpack", True)

    assert all(line.startswith("+") for line in changed_lines(VOLCANO, draft.setup))
    assert plugins_of(draft.setup)["usage"].scorers["usage"].weight == 5


@pytest.mark.parametrize(
    ("saved", "name", "value", "cause"),
    [
        pytest.param(QUEUES, "queue.root.lab.max", "64 GB", "expected amounts", id="amounts"),
        pytest.param(QUEUES, "queue.root.lab.max", "memory=64 GB", "64 GB", id="quantity"),
        pytest.param(QUEUES, "queue.root.lab.preemption.delay", "soon", "would not use", id="property"),
        pytest.param(VOLCANO, "queues.lab.capability.memory", "64 GB", "64 GB", id="volcano-queue"),
        pytest.param(VOLCANO, "queues.lab.weight", 0, "at least 1", id="queue-weight"),
        pytest.param(VOLCANO, "binpack.cpu", "much", "a whole number", id="type"),
        pytest.param(VOLCANO, "binpack.cpu", -1, "at least 0", id="ignored"),
        pytest.param(VOLCANO, "flags.percentage-nodes-to-find", 101, "from 0 to 100", id="flag"),
        pytest.param(VOLCANO, "binpack.wieght", 1, "did you mean", id="unknown"),
        pytest.param(KUBE, "percentageOfNodesToScore", 101, "100", id="fatal"),
    ],
)
def test_a_refusal_names_its_control_and_leaves_the_log_alone(saved, name, value, cause):
    log = scheduler.EditLog(saved=saved)
    switch = next(control for control in scheduler.controls(saved, GPUS)[::-1] if control.kind == "switch")

    with pytest.raises(scheduler.ControlError, match=cause) as refusal:
        scheduler.edit(saved, {switch.id: not switch.value, name: value}, GPUS, log=log)

    assert refusal.value.control == name
    assert log == scheduler.EditLog(saved=saved)


def test_a_moved_control_still_refuses_what_the_scheduler_would_ignore():
    draft = after(VOLCANO, ("binpack.cpu", 3))

    with pytest.raises(scheduler.ControlError, match="at least 0"):
        draft.move("binpack.cpu", -1)


def test_dragging_a_slider_neither_grows_the_log_nor_replays_it(monkeypatch):
    draft = after(setup_of(FULL_VOLCANO), ("binpack.cpu", 2), ("plugins.drf", False), ("queues.lab.weight", 5))
    reads, read = [], scheduler.setups.read_setup
    monkeypatch.setattr(
        "scheduler.setups.read_setup", lambda setup, cluster: reads.append(setup) or read(setup, cluster)
    )

    for weight in range(3, 8):
        draft.move("binpack.cpu", weight)

    # One before each move, and one after.
    assert (len(reads), len(draft.log.edits)) == (2 * 5, 3)
    assert values(draft.setup)["binpack.cpu"] == 7


@pytest.mark.parametrize(
    ("saved", "there", "back"),
    [
        pytest.param(KUBE, {"ImageLocality.weight": 0}, {"ImageLocality.weight": 1}, id="inherited-weight"),
        pytest.param(KUBE, {"plugins.NodeAffinity": False}, {"plugins.NodeAffinity": True}, id="emptied-list"),
        pytest.param(QUEUES, {"queue.root.preemption.delay": "5s"}, {"queue.root.preemption.delay": ""}, id="property"),
        pytest.param(
            with_queue(VOLCANO, "weight: 2"),
            {"queues.lab.guarantee.cpu": "4"},
            {"queues.lab.guarantee.cpu": ""},
            id="queue's-amount",
        ),
    ],
)
def test_without_a_log_an_edit_leaves_no_empty_parent_or_entry_that_changes_nothing(saved, there, back):
    assert scheduler.edit(scheduler.edit(saved, there, GPUS), back, GPUS) == saved


def test_an_emptied_parent_stays_for_its_comment():
    saved = kube("plugins:\n  score:  # ours\n    disabled:\n    - name: ImageLocality")

    edited = scheduler.edit(saved, {"ImageLocality.weight": 1})

    assert "# ours" in text_of(edited)
    assert values(edited)["ImageLocality.weight"] == 1


def test_a_preset_does_not_write_out_what_a_listed_plugin_uses_already():
    saved = volcano("usage", more=METRICS)

    assert scheduler.apply_preset(saved, "load-aware") == saved
