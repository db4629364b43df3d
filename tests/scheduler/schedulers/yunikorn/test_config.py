"""Reading, checking and editing queues.yaml."""

import json

import pytest
import yaml

import scheduler
from tests.support.builders import (
    GPU,
    cluster,
    config_setup,
    kube_object,
    live,
    node,
    yunikorn,
    yunikorn_pod,
    yunikorn_pods,
    yunikorn_queue,
)
from tests.support.runs import codes, cured, only, placed, run

NAMESPACE = {"name": "tag", "value": "namespace", "create": True}
ANN = {"users": ["ann"], "maxresources": {"vcore": 2}}
FAIR = {"application.sort.policy": "fair"}


def config_map(name, config=None, **data):
    data |= {"queues.yaml": config.documents[0].text} if config else {}
    return live(kube_object("v1", "ConfigMap", name, namespace="yunikorn", data=data))


@pytest.mark.parametrize(
    ("refused", "words"),
    [
        (yunikorn(yunikorn_queue("a", maxapps=1)), "maxapps"),
        (yunikorn(yunikorn_queue("a", max={"vcore": "0.5"})), "invalid quantity"),
        (yunikorn(yunikorn_queue("a", max={"memory": "5m"})), "invalid suffix"),
        (yunikorn(root={"max": 1}), "root queue must not have resource limits"),
        (yunikorn(yunikorn_queue("a.b")), "invalid queue name"),
        (yunikorn(yunikorn_queue("a"), yunikorn_queue("A")), "duplicate child name"),
        (yunikorn(yunikorn_queue("a", submitacl="a b c")), "multiple spaces"),
        (yunikorn(yunikorn_queue("a", guaranteed=2, max=1)), "larger than maximum"),
        (yunikorn(yunikorn_queue("a", yunikorn_queue("b", max=2), max=1)), "max resource of parent"),
        (
            yunikorn(
                yunikorn_queue("a", yunikorn_queue("b", guaranteed=1), yunikorn_queue("c", guaranteed=1), guaranteed=1)
            ),
            "sum of guaranteed",
        ),
        (yunikorn(yunikorn_queue("a", yunikorn_queue("b"), maxapplications=1)), "needs `maxapplications`"),
        (yunikorn(yunikorn_queue("a", limits=[{"maxapplications": 1}])), "empty user and group"),
        (yunikorn(yunikorn_queue("a", limits=[{"users": ["ann"]}])), "all resource limits are null"),
        (yunikorn(yunikorn_queue("a", limits=[ANN | {"users": ["*"]}, ANN])), "must come before"),
        (yunikorn(yunikorn_queue("a", limits=[{"groups": ["*"], "maxapplications": 1}])), "named group"),
        (yunikorn(yunikorn_queue("a", limits=[ANN], max=1)), "above its queue's max"),
        (
            yunikorn(yunikorn_queue("a", limits=[ANN]), limits=[ANN | {"maxresources": {"vcore": 1}}]),
            "an ancestor allows",
        ),
        (yunikorn(nodesortpolicy={"type": "binpack"}), "binpacking"),
        (yunikorn(nodesortpolicy={"resourceweights": {"vcore": -1}}), "negative resource weight"),
        (yunikorn(placementrules=[{"name": "fixed", "value": "gone"}]), "does not exist"),
        (yunikorn(placementrules=[NAMESPACE | {"filter": {"type": "block"}}]), "filter type"),
        (yunikorn(placementrules=[NAMESPACE | {"filter": {"users": ["^(?!bob)"]}}]), "neither a name nor a regexp"),
        (config_setup("partitions:\n- name: default\n", name="queues.yaml"), "queue config is not set"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused(refused, words):
    assert any(words in finding.message for finding in scheduler.lint_config(refused) if finding.code == "config-fatal")
    with pytest.raises(scheduler.InputError):
        scheduler.resolve(refused)


@pytest.mark.parametrize(
    ("mistake", "code"),
    [
        pytest.param(yunikorn(yunikorn_queue("a", max={"cpu": 2})), "value-ignored", id="cpu"),
        pytest.param(yunikorn(yunikorn_queue("a", max={"vcore": "0.5"})), "config-fatal", id="fraction"),
        pytest.param(yunikorn(yunikorn_queue("a", max={"memory": 512})), "memory-in-bytes", id="bytes"),
        pytest.param(yunikorn(yunikorn_queue("a", max={GPU: 0})), "value-ignored", id="all-zero"),
        pytest.param(
            yunikorn(nodesortpolicy={"resourceweights": {"cpu": 1, "memory": 1}}), "weight-ignored", id="weight"
        ),
        pytest.param(yunikorn(nodesortpolicy={"resourceweights": {GPU: 1}}), "weight-dropped", id="dropped"),
        pytest.param(yunikorn(nodesortpolicy={"type": "binpacking"}), "gpu-not-packed", id="gpus"),
        pytest.param(yunikorn(root={"submitacl": ""}), "no-access", id="acl"),
        pytest.param(yunikorn(placementrules=[NAMESPACE, {"name": "provided"}]), "value-ignored", id="late-rule"),
        pytest.param(yunikorn(placementrules=[{"name": "provide"}]), "rule-broken", id="rule-name"),
        pytest.param(yunikorn(placementrules=[NAMESPACE | {"filter": {"type": "Deny"}}]), "value-ignored", id="Deny"),
        pytest.param(yunikorn(yunikorn_queue("A", limits=[ANN])), "value-ignored", id="capital"),
        pytest.param(
            yunikorn(yunikorn_queue("a", props={"application.sort.polcy": "fair"})), "unknown-key", id="property"
        ),
        pytest.param(
            yunikorn(yunikorn_queue("a", props={"application.sort.policy": "Fair"})), "value-ignored", id="value"
        ),
        pytest.param(yunikorn(root={"props": FAIR}, placementrules=[NAMESPACE]), "value-ignored", id="not-inherited"),
        pytest.param(yunikorn(preemption={"enabled": True}), "value-ignored", id="no-guarantee"),
    ],
)
def test_each_mistake_is_found_and_its_cure_leaves_a_clean_config(mistake, code, request):
    snapshot = cluster(node("n", gpu=1), yunikorn_pod("p", gpu=1))

    (finding,) = scheduler.lint_config(mistake, snapshot)

    assert (finding.code, bool(finding.cure.summary)) == (code, True)
    if request.node.callspec.id != "no-guarantee":
        assert scheduler.lint_config(cured(mistake, finding), snapshot) == []


def test_the_shipped_config_is_clean():
    assert scheduler.lint_config(scheduler.default_setup("yunikorn")) == []


@pytest.mark.parametrize(
    ("new", "found"),
    [
        pytest.param(yunikorn(yunikorn_queue("a")), True, id="deleted"),
        pytest.param(yunikorn(yunikorn_queue("a", props={"application.sort.policy": "fifo"})), False, id="reset"),
        pytest.param(yunikorn(yunikorn_queue("a"), root={"props": FAIR}), False, id="inherited"),
    ],
)
def test_a_deleted_property_lingers(new, found):
    snapshot = cluster(config_map("yunikorn-configs", yunikorn(yunikorn_queue("a", props=FAIR))))

    findings = scheduler.lint_config(new, snapshot)

    assert codes(findings) == ["property-lingers"] * found
    if found:
        assert scheduler.lint_config(cured(new, only(findings, "property-lingers")), snapshot) == []


@pytest.mark.parametrize(("own", "expected"), [(yunikorn(yunikorn_queue("default", max=2)), 2), (None, 1)])
@pytest.mark.parametrize("in_snapshot", [False, True])
def test_configs_lie_over_defaults(own, expected, in_snapshot):
    maps = [
        config_map("yunikorn-configs", own, **{"log.level": "INFO"}),
        config_map("yunikorn-defaults", yunikorn(yunikorn_queue("default", max=1))),
    ]
    given = scheduler.Setup() if in_snapshot else config_setup(yaml.safe_dump_all(maps), name="queues.yaml")

    assert len(placed(run(given, node("n"), maps if in_snapshot else [], yunikorn_pods("a", 4)))) == expected


def test_the_what_if_can_be_switched_off_where_a_config_map_holds_it():
    key = "weighbridge.sparkAtOnce"
    given = config_setup(
        yaml.safe_dump(config_map("yunikorn-configs", yunikorn(), **{key: "true"})), name="queues.yaml"
    )

    assert scheduler.edit(given, {key: False}) == config_setup(
        yaml.safe_dump(config_map("yunikorn-configs", yunikorn())), name="queues.yaml"
    )


def test_every_control_can_be_set():
    start, snapshot = (
        yunikorn(yunikorn_queue("a", yunikorn_queue("b")), root={"childtemplate": {"maxapplications": 1}}),
        cluster(node("n", gpu=1)),
    )
    for control in scheduler.controls(start, snapshot):
        if control.id in ("queue.root.maxapplications", "queue.root.a.maxapplications"):
            continue  # A parent's needs its children's first.
        text = "45s" if control.id.endswith("delay") else "vcore=2, memory=1Gi"
        by_kind = {"switch": not control.value, "text": text, "choice": (control.choices or [""])[-1]}
        value = by_kind.get(control.kind, 3)

        after = scheduler.controls(scheduler.edit(start, {control.id: value}, snapshot), snapshot)

        assert {control.id: control.value for control in after}[control.id] == value


def test_only_what_the_version_has_is_offered():
    ids = {control.id.removeprefix("queue.root.default.") for control in scheduler.controls(yunikorn(version="0.12.2"))}

    assert {"guaranteed", "max", "application.sort.policy", "nodesortpolicy.type"} <= ids
    assert not ids & {"preemption.enabled", "priority.offset", "maxapplications", "application.unschedasks.backoff"}


def test_a_first_weight_writes_out_the_defaults_that_it_would_drop():
    packed = scheduler.apply_preset(yunikorn(), "binpack-gpu", cluster(node("n", gpu=1)))

    policy = json.loads(packed.documents[0].text)["partitions"][0]["nodesortpolicy"]
    assert policy == {"type": "binpacking", "resourceweights": {"vcore": 1, "memory": 1, GPU: 10}}


def test_what_is_not_modelled_is_said():
    result = run(yunikorn(preemption={"quotapreemptionenabled": True}), node("n"), yunikorn_pod("p"))

    assert any("quota preemption" in entry.feature for entry in result.unmodelled)
