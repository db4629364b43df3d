"""Reading, checking and editing queues.yaml."""

import json

import pytest
import yaml

import scheduler
from tests.engine.clusters import GPU, cluster, node, placed, run, thing
from tests.yunikorn.building import codes, config, cured, only, pod, pods, queue, setup

NAMESPACE = {"name": "tag", "value": "namespace", "create": True}
ANN = {"users": ["ann"], "maxresources": {"vcore": 2}}
FAIR = {"application.sort.policy": "fair"}


def config_map(name, config=None, **data):
    data |= {"queues.yaml": config.documents[0].text} if config else {}
    return thing("ConfigMap", name, namespace="yunikorn", data=data)


@pytest.mark.parametrize(
    ("refused", "words"),
    [
        (config(queue("a", maxapps=1)), "maxapps"),
        (config(queue("a", max={"vcore": "0.5"})), "invalid quantity"),
        (config(queue("a", max={"memory": "5m"})), "invalid suffix"),
        (config(root={"max": 1}), "root queue must not have resource limits"),
        (config(queue("a.b")), "invalid queue name"),
        (config(queue("a"), queue("A")), "duplicate child name"),
        (config(queue("a", submitacl="a b c")), "multiple spaces"),
        (config(queue("a", guaranteed=2, max=1)), "larger than maximum"),
        (config(queue("a", queue("b", max=2), max=1)), "max resource of parent"),
        (config(queue("a", queue("b", guaranteed=1), queue("c", guaranteed=1), guaranteed=1)), "sum of guaranteed"),
        (config(queue("a", queue("b"), maxapplications=1)), "needs `maxapplications`"),
        (config(queue("a", limits=[{"maxapplications": 1}])), "empty user and group"),
        (config(queue("a", limits=[{"users": ["ann"]}])), "all resource limits are null"),
        (config(queue("a", limits=[ANN | {"users": ["*"]}, ANN])), "must come before"),
        (config(queue("a", limits=[{"groups": ["*"], "maxapplications": 1}])), "named group"),
        (config(queue("a", limits=[ANN], max=1)), "above its queue's max"),
        (config(queue("a", limits=[ANN]), limits=[ANN | {"maxresources": {"vcore": 1}}]), "an ancestor allows"),
        (config(nodesortpolicy={"type": "binpack"}), "binpacking"),
        (config(nodesortpolicy={"resourceweights": {"vcore": -1}}), "negative resource weight"),
        (config(placementrules=[{"name": "fixed", "value": "gone"}]), "does not exist"),
        (config(placementrules=[NAMESPACE | {"filter": {"type": "block"}}]), "filter type"),
        (config(placementrules=[NAMESPACE | {"filter": {"users": ["^(?!bob)"]}}]), "neither a name nor a regexp"),
        (setup("partitions:\n- name: default\n"), "queue config is not set"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_refused(refused, words):
    assert any(words in each.message for each in scheduler.lint_config(refused) if each.code == "config-fatal")
    with pytest.raises(scheduler.InputError):
        scheduler.resolve(refused)


@pytest.mark.parametrize(
    ("trap", "code"),
    [
        pytest.param(config(queue("a", max={"cpu": 2})), "value-ignored", id="cpu"),
        pytest.param(config(queue("a", max={"vcore": "0.5"})), "config-fatal", id="fraction"),
        pytest.param(config(queue("a", max={"memory": 512})), "memory-in-bytes", id="bytes"),
        pytest.param(config(queue("a", max={GPU: 0})), "value-ignored", id="all-zero"),
        pytest.param(
            config(nodesortpolicy={"resourceweights": {"cpu": 1, "memory": 1}}), "weight-ignored", id="weight"
        ),
        pytest.param(config(nodesortpolicy={"resourceweights": {GPU: 1}}), "weight-dropped", id="dropped"),
        pytest.param(config(nodesortpolicy={"type": "binpacking"}), "gpu-not-packed", id="gpus"),
        pytest.param(config(root={"submitacl": ""}), "no-access", id="acl"),
        pytest.param(config(placementrules=[NAMESPACE, {"name": "provided"}]), "value-ignored", id="late-rule"),
        pytest.param(config(placementrules=[{"name": "provide"}]), "rule-broken", id="rule-name"),
        pytest.param(config(placementrules=[NAMESPACE | {"filter": {"type": "Deny"}}]), "value-ignored", id="Deny"),
        pytest.param(config(queue("A", limits=[ANN])), "value-ignored", id="capital"),
        pytest.param(config(queue("a", props={"application.sort.polcy": "fair"})), "unknown-key", id="property"),
        pytest.param(config(queue("a", props={"application.sort.policy": "Fair"})), "value-ignored", id="value"),
        pytest.param(config(root={"props": FAIR}, placementrules=[NAMESPACE]), "value-ignored", id="not-inherited"),
        pytest.param(config(preemption={"enabled": True}), "value-ignored", id="no-guarantee"),
    ],
)
def test_each_trap_is_found_and_its_cure_leaves_a_clean_config(trap, code, request):
    snapshot = cluster(node("n", gpu=1), pod("p", gpu=1))

    (finding,) = scheduler.lint_config(trap, snapshot)

    assert (finding.code, bool(finding.cure.summary)) == (code, True)
    if request.node.callspec.id != "no-guarantee":
        assert scheduler.lint_config(cured(trap, finding), snapshot) == []


def test_the_shipped_config_is_clean():
    assert scheduler.lint_config(scheduler.default_setup("yunikorn")) == []


@pytest.mark.parametrize(
    ("new", "found"),
    [
        pytest.param(config(queue("a")), True, id="deleted"),
        pytest.param(config(queue("a", props={"application.sort.policy": "fifo"})), False, id="reset"),
        pytest.param(config(queue("a"), root={"props": FAIR}), False, id="inherited"),
    ],
)
def test_a_deleted_property_lingers(new, found):
    snapshot = cluster(config_map("yunikorn-configs", config(queue("a", props=FAIR))))

    findings = scheduler.lint_config(new, snapshot)

    assert codes(findings) == ["property-lingers"] * found
    if found:
        assert scheduler.lint_config(cured(new, only(findings, "property-lingers")), snapshot) == []


@pytest.mark.parametrize(("own", "expected"), [(config(queue("default", max=2)), 2), (None, 1)])
@pytest.mark.parametrize("in_snapshot", [False, True])
def test_configs_lie_over_defaults(own, expected, in_snapshot):
    maps = [
        config_map("yunikorn-configs", own, **{"log.level": "INFO"}),
        config_map("yunikorn-defaults", config(queue("default", max=1))),
    ]
    given = scheduler.Setup() if in_snapshot else setup(yaml.safe_dump_all(maps))

    assert len(placed(run(given, node("n"), maps if in_snapshot else [], pods("a", 4)))) == expected


def test_the_what_if_can_be_switched_off_where_a_config_map_holds_it():
    key = "weighbridge.sparkAtOnce"
    given = setup(yaml.safe_dump(config_map("yunikorn-configs", config(), **{key: "true"})))

    assert scheduler.edit(given, {key: False}) == setup(yaml.safe_dump(config_map("yunikorn-configs", config())))


def test_every_control_can_be_set():
    start, snapshot = (
        config(queue("a", queue("b")), root={"childtemplate": {"maxapplications": 1}}),
        cluster(node("n", gpu=1)),
    )
    for control in scheduler.controls(start, snapshot):
        if control.id in ("queue.root.maxapplications", "queue.root.a.maxapplications"):
            continue  # A parent's needs its children's first.
        text = "45s" if control.id.endswith("delay") else "vcore=2, memory=1Gi"
        by_kind = {"switch": not control.value, "text": text, "choice": (control.choices or [""])[-1]}
        value = by_kind.get(control.kind, 3)

        after = scheduler.controls(scheduler.edit(start, {control.id: value}, snapshot), snapshot)

        assert {each.id: each.value for each in after}[control.id] == value


def test_only_what_the_version_has_is_offered():
    ids = {each.id.removeprefix("queue.root.default.") for each in scheduler.controls(config(version="0.12.2"))}

    assert {"guaranteed", "max", "application.sort.policy", "nodesortpolicy.type"} <= ids
    assert not ids & {"preemption.enabled", "priority.offset", "maxapplications", "application.unschedasks.backoff"}


def test_a_first_weight_writes_out_the_defaults_that_it_would_drop():
    packed = scheduler.apply_preset(config(), "binpack-gpu", cluster(node("n", gpu=1)))

    policy = json.loads(packed.documents[0].text)["partitions"][0]["nodesortpolicy"]
    assert policy == {"type": "binpacking", "resourceweights": {"vcore": 1, "memory": 1, GPU: 10}}


def test_what_is_not_modelled_is_said():
    result = run(config(preemption={"quotapreemptionenabled": True}), node("n"), pod("p"))

    assert any("quota preemption" in each.feature for each in result.unmodelled)
