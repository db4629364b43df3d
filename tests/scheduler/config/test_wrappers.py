"""Finding a config in what holds it, and editing it there."""

import json
import textwrap

import pytest

import scheduler
from tests.scheduler.config.configs import FULL_KUBE, FULL_VOLCANO, KUBE_HEAD, changed_lines, setup_of, text_of, values


def config_map(config, key="config.yaml"):
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: scheduler  # ours\ndata:\n"
    return f"{head}  {key}: |\n{textwrap.indent(config, '    ')}  other: kept\n"


WRAPPERS = {
    "bare": lambda config: config,
    "windows": lambda config: "\ufeff" + config.replace("\n", "\r\n"),
    "carriage-returns": lambda config: config_map(config).replace("\n", "\r"),
    "config-map": config_map,
    "windows-config-map": lambda config: config_map(config).replace("\n", "\r\n"),
    "among-documents": lambda config: f"---\nkind: Namespace\n---\n{config_map(config)}---\n# the end\n",
    "list": lambda config: "kind: List\nitems:\n- " + textwrap.indent(config_map(config), "  ")[2:],
    "helm-text": lambda config: "image: x\nsub:\n  custom:\n    override: |-\n" + textwrap.indent(config, " " * 6),
    "helm-mapping": lambda config: "a:\n  b:\n    config:\n" + textwrap.indent(config, " " * 6) + "  replicas: 2\n",
    "argo": lambda config: "helm:\n  values: |\n    custom:\n      override: |\n" + textwrap.indent(config, " " * 8),
}
CONFIGS = {
    "volcano": (FULL_VOLCANO, "binpack.weight", ["-binpack.weight: 7", "+binpack.weight: 9"]),
    "kube-scheduler": (
        FULL_KUBE,
        "default-scheduler/NodeAffinity.weight",
        ["-weight: 4  # ours", "+weight: 9  # ours"],
    ),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", CONFIGS)
def test_a_wrapped_config_reads_as_the_bare_one_and_edits_in_one_line(name, wrapper):
    config, control, diff = CONFIGS[name]
    setup = setup_of(WRAPPERS[wrapper](config))

    edited = scheduler.edit(setup, {control: 9})

    assert scheduler.resolve(setup).id.name == name
    assert values(setup) == values(setup_of(config))
    assert changed_lines(setup, edited) == diff
    line = next(offered.line for offered in scheduler.controls(edited) if offered.id == control)
    assert text_of(edited).splitlines()[line - 1].strip() == diff[1][1:]
    assert scheduler.edit(edited, {control: values(setup)[control]}) == setup


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_new_key_only_adds_lines(wrapper):
    setup = setup_of(WRAPPERS[wrapper](FULL_VOLCANO))

    assert changed_lines(setup, scheduler.edit(setup, {"numa-aware.weight": 3})) == ["+arguments:", "+weight: 3"]


def test_a_config_map_as_kubectl_prints_it_in_json_stays_json():
    stale = {"kubectl.kubernetes.io/last-applied-configuration": "actions: allocate\ntiers: []\n"}
    manifest = {
        "kind": "ConfigMap",
        "metadata": {"annotations": stale},
        "data": {"volcano-scheduler.conf": FULL_VOLCANO},
    }

    edited = scheduler.edit(setup_of(json.dumps(manifest, indent=4)), {"binpack.weight": 9})

    manifest["data"]["volcano-scheduler.conf"] = FULL_VOLCANO.replace("binpack.weight: 7", "binpack.weight: 9")
    assert json.loads(text_of(edited)) == manifest


def test_json_may_escape_any_character():
    config = FULL_VOLCANO.replace("# Ours", "# 😀 \\ud83d\\ude00")
    setup = setup_of(json.dumps({"note": "😀", "data": {"volcano-scheduler.conf": config}}))

    edited = json.loads(text_of(scheduler.edit(setup, {"binpack.weight": 9})))

    assert edited == {"note": "😀", "data": {"volcano-scheduler.conf": config.replace("weight: 7", "weight: 9")}}


ADD_ON = """\
{"spec": {"values": {"custom": {
  "colocation_enable": "",  // not ours
  "default_scheduler_conf": {
    "actions": "allocate, backfill",
    "tiers": [{"plugins": [
      {"name": "gang", "enablePreemptable": "false"},
      {"name": "predicates"},
      {"name": "binpack", "arguments": {"binpack.weight": 4}},
    ]}]
  }
}}}}
"""


def test_the_add_on_is_cce_and_keeps_its_comments():
    setup = setup_of(ADD_ON)

    edited = scheduler.edit(setup, {"binpack.weight": 5, "plugins.nodeorder": True})

    assert scheduler.resolve(setup).id.flavour == "cce"
    assert text_of(edited) == ADD_ON.replace(": 4}},", ': 5}},\n      {"name": "nodeorder"},')


def test_the_config_map_of_cce_is_cce():
    assert scheduler.resolve(setup_of(config_map(FULL_VOLCANO, "default-scheduler.conf"))).id.flavour == "cce"


def test_a_change_that_would_orphan_an_alias_is_refused():
    setup = setup_of("actions: allocate\ntiers:\n- plugins:\n  - &it {name: gang}\n  - name: drf\nx: *it\n")

    with pytest.raises(scheduler.InputError, match="must be made in the text"):
        scheduler.edit(setup, {"plugins.gang": False})


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        pytest.param([""], "config-0.yaml.*holds no config", id="empty"),
        pytest.param(["kind: Pod\n"], "holds no config", id="another-object"),
        pytest.param(["actions: allocate\ntiers:\n\t- x\n"], "line 3.*not tabs", id="tabs"),
        pytest.param([config_map("actions: allocate\ntiers: [\n")], "line [89].*not valid", id="inner-syntax"),
        pytest.param([f"```yaml\n{FULL_KUBE}```"], "Markdown fence", id="fence"),
        pytest.param([FULL_KUBE.replace(": ", ":\u00a0", 1)], "no-break spaces", id="no-break-space"),
        pytest.param(["actions: " + "allocate," * 200], "200 names", id="names"),
        pytest.param([FULL_VOLCANO, FULL_KUBE], "volcano and kube-scheduler", id="two-schedulers"),
        pytest.param([FULL_VOLCANO, "actions: allocate\n"], "second config", id="two-configs"),
        pytest.param(["actions: allocate\ntiers: {{ .Values.tiers }}\n"], "Helm template", id="template"),
        pytest.param(["a: " + "[" * 200 + "]" * 200], "levels of nesting", id="deep"),
        pytest.param(["actions: allocate\ntiers: [" + "{}," * 5000 + "]"], "5,000 values", id="long"),
        pytest.param([KUBE_HEAD + "profiles: [" + "{}," * 101 + "]"], "100 profiles", id="profiles"),
        pytest.param(
            ["a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))],
            "aliases counted in full",
            id="aliases",
        ),
    ],
)
def test_bad_input_names_its_cause(texts, words):
    with pytest.raises(scheduler.InputError, match=words):
        scheduler.lint_config(setup_of(*texts))
