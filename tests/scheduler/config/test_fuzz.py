"""Whatever a config holds, the answer is a value or an InputError."""

import copy
import json
import random
from contextlib import suppress

import pytest
import yaml

import scheduler
from tests.scheduler.config.configs import FULL_KUBE, FULL_VOLCANO, GPUS, cured, setup_of, text_of, volcano, with_queue
from tests.scheduler.config.test_splices import collections_in
from tests.scheduler.config.test_wrappers import config_map
from tests.support.builders import cluster, gang, node, pod, queue

SEEDS = range(60)
TEXTS = {
    "volcano": FULL_VOLCANO,
    "kube": FULL_KUBE,
    "cce": text_of(scheduler.apply_preset(scheduler.default_setup("volcano", "cce"), "load-aware-descheduling")),
    "queue": "---\n".join(
        document.text for document in with_queue(volcano("capacity"), "deserved: {cpu: 1}").documents
    ),
    "yunikorn": text_of(scheduler.default_setup("yunikorn")),
}
ODD = [None, True, 0, -1, 1.5, 2**31, 2**70, 1e308, "", "*", "7", "x", "a, b", "é\n", [], [1], [None], [[]], [{}], {}]
ODD += [{"name": None}, {"name": ["a"]}, [{"name": "cpu"}], {"a": {"b": 1}}, float("inf"), float("nan")]
MARKS = [
    *"[]{}:,-#&*!|>'\"\t\n ?",
    "&a ",
    "*a",
    "<<: ",
    "---\n",
    "!!int ",
    "\r",
    "\x85",
    "\u2028",
    "😀",
    "\x00",
    "\ud800",
]
WORK = cluster(node("a", gpu=8), node("b", gpu=8), queue("default"), gang("job", 2, gpu=1), pod("p", gpu=1))


def with_odd_values(draw, text):
    documents = list(yaml.safe_load_all(text))
    for _ in range(draw.randint(1, 3)):
        holders = [collection for path, collection in collections_in(documents) if path and collection] or [documents]
        holder = draw.choice(holders)
        step = draw.choice(list(holder if isinstance(holder, dict) else range(len(holder))))
        holder[step] = copy.deepcopy(draw.choice(ODD if draw.random() < 0.8 else holders))
    if len(documents) == 1 and draw.random() < 0.3:
        return json.dumps(documents[0], indent=1)
    return yaml.dump_all(documents, Dumper=yaml.CSafeDumper, default_flow_style=draw.choice((False, None)))


def with_odd_marks(draw, text):
    for _ in range(draw.randint(1, 2)):
        at = draw.randrange(len(text))
        text = text[:at] + draw.choice([*MARKS, ""]) + text[at + draw.choice((0, 0, 1, 9)) :]
    return text


def use(draw, setup):
    for finding in scheduler.lint_config(setup, GPUS)[:3]:
        if finding.cure and finding.cure.documents:
            with suppress(scheduler.InputError):
                scheduler.lint_config(cured(setup, finding), GPUS)
    controls = scheduler.controls(setup, GPUS)
    for control in draw.sample(controls, min(len(controls), 4)):
        fitting = not control.value if control.kind == "switch" else draw.choice(control.choices or (0, 1, 2))
        with suppress(scheduler.InputError):
            scheduler.edit(setup, {control.id: fitting if draw.random() < 0.8 else draw.choice(ODD[:16])}, GPUS)
    with suppress(scheduler.InputError):
        scheduler.apply_preset(setup, draw.choice(scheduler.presets(setup)).id, GPUS)
    scheduler.simulate(WORK, setup)


@pytest.mark.parametrize("spoil", [with_odd_values, with_odd_marks])
@pytest.mark.parametrize("name", TEXTS)
def test_a_spoilt_config_never_gives_a_traceback(name, spoil):
    outcomes = set()
    for seed in SEEDS:
        draw = random.Random(seed)
        text = spoil(draw, TEXTS[name])
        version = draw.choice(scheduler.VERSIONS["volcano"]) if name == "volcano" else ""
        try:
            use(draw, setup_of(config_map(text) if draw.random() < 0.3 else text, version=version))
            outcomes.add("ran")
        except scheduler.InputError:
            outcomes.add("refused")

    assert outcomes == {"ran", "refused"}
