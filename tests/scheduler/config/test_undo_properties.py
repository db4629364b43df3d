"""Whatever the config, its wrapping and the moves, a control that is back at its saved value leaves no trace."""

import json
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

import console.examples
import scheduler
from tests.scheduler.config.configs import FULL_KUBE, FULL_VOLCANO, GPUS, setup_of, text_of, values
from tests.scheduler.config.drafts import Draft, typed
from tests.scheduler.config.test_controls import SETUPS, other_values
from tests.scheduler.config.test_wrappers import WRAPPERS

SEED = 0
EXAMPLES = Path(console.examples.__file__).parent
CONFIG_NAMES = ("volcano-scheduler.yaml", "volcano-add-on.json", "kube-scheduler.yaml", "queues.yaml")
EXAMPLE_SETUPS = {
    str(path.relative_to(EXAMPLES)): setup_of(path.read_text())
    for path in sorted(EXAMPLES.rglob("*"))
    if path.name in CONFIG_NAMES
}
FORMS = WRAPPERS | {
    "json": lambda config: json.dumps(yaml.safe_load(config), indent=2),
    "one-line-json": lambda config: json.dumps(yaml.safe_load(config)),
    "json-config-map": lambda config: json.dumps({"kind": "ConfigMap", "data": {"config": config}}, indent=4),
    "flow": lambda config: yaml.safe_dump(yaml.safe_load(config), default_flow_style=True, sort_keys=False),
    "comments": lambda config: "".join(f"{line} # (a{n})\n# (b{n})\n" for n, line in enumerate(config.splitlines())),
}
CONFIGS = {"volcano": FULL_VOLCANO, "kube": FULL_KUBE, "yunikorn": text_of(EXAMPLE_SETUPS["doomed-asks/queues.yaml"])}
WRAPPED = {f"{name}-{form}": setup_of(FORMS[form](config)) for name, config in CONFIGS.items() for form in FORMS}
STOCK_AND_FULL = SETUPS | {"no-documents": scheduler.Setup(scheduler="volcano")}
PLAIN = STOCK_AND_FULL | EXAMPLE_SETUPS
EVERY = PLAIN | WRAPPED


def random_move(draft, chance, controls):
    """Each kind of control is as likely as another, though queues' amounts outnumber all else."""
    kind = chance.choice(sorted({(control.kind, control.section) for control in controls}))
    control = chance.choice([control for control in controls if (control.kind, control.section) == kind])
    value = chance.choice(other_values(control))
    with suppress(scheduler.ControlError):
        draft.move(control.id, value)
        assert control.kind == "text" or (draft.values.get(control.id) or 0) == (value or 0)


def move_all_back(draft, chance):
    saved = values(draft.saved, GPUS)
    for _ in range(100):
        controls = draft.controls
        changed = [name for name in saved if name in controls and controls[name].value != saved[name]]
        if not changed:
            return
        name = chance.choice(changed)
        # A tier's order waits for its plugins, and a resource's strategy, which was not set, for its weight.
        with suppress(scheduler.ControlError):
            draft.move(name, saved[name])
    pytest.fail(f"{changed} cannot be moved back")


@pytest.mark.parametrize("name", PLAIN)
def test_each_control_moved_and_moved_back_leaves_the_saved_setup(name):
    saved = PLAIN[name]
    # One of the snapshot's two queues stands for both.
    controls = [control for control in scheduler.controls(saved, GPUS) if control.group != "default"]
    if name in EXAMPLE_SETUPS:
        # The stock and full setups try every plugin's controls. The examples add layouts, and queues.
        controls = random.Random(f"{name} {SEED}").sample(controls, min(len(controls), 20))
    for control in controls:
        draft = Draft(saved)
        try:
            draft.move(control.id, other_values(control)[-1])
        except scheduler.ControlError:
            continue
        draft.move(control.id, control.value)
        assert draft.setup == saved, control.id


@pytest.mark.parametrize("name", [*STOCK_AND_FULL, *list(WRAPPED)[::2]])
def test_any_moves_taken_back_in_any_order_leave_only_what_was_typed(name):
    chance, draft = random.Random(f"{name} {SEED}"), Draft(EVERY[name])
    expected = draft.saved
    for number in range(6):
        random_move(draft, chance, list(draft.controls.values()))
        if number == 3 and expected.documents:
            expected, draft.setup = with_blank_line(expected), with_blank_line(draft.setup)

    move_all_back(draft, chance)

    assert draft.setup == expected


def with_blank_line(setup):
    mark = "\ufeff" * text_of(setup).startswith("\ufeff")
    newline = next(end for end in ("\r\n", "\r", "\n", "") if end in text_of(setup)) or " "
    return typed(setup, mark, mark + newline)


@pytest.mark.parametrize("name", [*STOCK_AND_FULL, *list(WRAPPED)[1::2]])
def test_a_control_moved_back_among_other_moves_is_as_if_never_touched(name):
    chance, touched, untouched = random.Random(f"{name} {SEED}"), Draft(EVERY[name]), Draft(EVERY[name])
    controls = list(touched.controls.values())
    kind = chance.choice(sorted({control.kind for control in controls}))
    control = chance.choice([control for control in controls if control.kind == kind and control.value is not None])
    for _ in range(4):
        with suppress(scheduler.ControlError):
            if control.id in touched.controls:
                touched.move(control.id, chance.choice(other_values(control)))
        shown, plain = touched.values, untouched.values
        # A move that is given a value which depends on the touched control is not the same move in both drafts.
        others = [other for other in controls if other.group != control.group and other.kind != "order"]
        other = chance.choice([other for other in others if shown.get(other.id, 1) == plain.get(other.id, 2)])
        value = chance.choice(other_values(other))
        with suppress(scheduler.ControlError):
            scheduler.edit(untouched.setup, {other.id: value}, GPUS)
            touched.move(other.id, value)
            untouched.move(other.id, value)
    back = untouched.values.get(control.id, control.value)

    touched.move(control.id, back)

    assert touched.setup == untouched.setup


@pytest.mark.parametrize("name", [*STOCK_AND_FULL, *list(WRAPPED)[1::8]])
def test_a_preset_means_the_same_with_a_log_and_can_be_undone_by_hand(name):
    chance, saved = random.Random(f"{name} {SEED}"), EVERY[name]
    presets = scheduler.presets(saved)
    for preset in presets if name.endswith(("upstream", "cce")) else [chance.choice(presets)]:
        draft = Draft(saved)
        try:
            plain = scheduler.apply_preset(saved, preset.id, GPUS)
        except scheduler.InputError:
            continue
        draft.preset(preset.id)
        assert values(draft.setup, GPUS) == values(plain, GPUS)
        assert used(draft.setup) == used(plain)

        if draft.values != values(saved, GPUS):
            move_all_back(draft, chance)
            assert draft.setup == saved, preset.id


def used(setup):
    return {setting.key: setting.used for setting in scheduler.effective(setup, GPUS)}


@pytest.mark.parametrize("wrapper", ["bare", "windows-config-map", "json-config-map"])
@pytest.mark.parametrize("name", CONFIGS)
def test_comments_that_are_reworded_between_moves_stay(name, wrapper):
    chance, expected = (
        random.Random(f"{name} {wrapper} {SEED}"),
        setup_of(FORMS[wrapper](FORMS["comments"](CONFIGS[name]))),
    )
    draft = Draft(expected)
    for _ in range(5):
        random_move(draft, chance, list(draft.controls.values()))
        comment = chance.choice(re.findall(r"\(\w+\)", text_of(draft.setup)))
        expected = typed(expected, comment, f"reworded {comment}")
        draft.type(comment, f"reworded {comment}")

    move_all_back(draft, chance)

    assert draft.setup == expected
