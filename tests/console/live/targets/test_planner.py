"""From a revision to the writes, with no server."""

import json
import subprocess
import textwrap

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import scheduler
from console.live.targets import TARGETS, diffs, exports, fidelity, planner
from console.live.targets.deployment_tools import deployment_tool_of
from console.profiles.services import clean_setup
from scheduler import InputError
from scheduler.registry import SCHEDULERS
from tests.console.rollouts import objects
from tests.console.rollouts.objects import BINPACKING, KEY, PACKING, VOLCANO, VOLCANO_MAP, YUNIKORN, config_map, queue
from tests.support import samples
from tests.support.plane import program

DEFAULTS_MAP = "/api/v1/namespaces/yunikorn/configmaps/yunikorn-defaults"
CCE_MAP = "/api/v1/namespaces/kube-system/configmaps/volcano-scheduler-configmap"


def prepared(*texts, live=None, choice="", **fields):
    manifests = live or [*objects.configs(), *objects.workloads()]
    cluster = scheduler.load(json.loads(json.dumps(manifests)))
    setup = clean_setup(objects.setup(*texts, **fields))
    running, live_setup = planner.find_scheduler(cluster, setup, choice)
    plan = planner.make_plan(cluster, setup, running, live_setup)
    return plan, fidelity.check(cluster, setup, running, live_setup, plan)


def plan_of(*texts, **fields):
    return prepared(*texts, **fields)[0]


def exported(plan, name):
    return exports.available_formats(plan)[name].render(plan)


def indented(text, spaces):
    return textwrap.indent(text, " " * spaces)


QUEUE_TEXT = yaml.safe_dump(queue("default", weight=1))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(PACKING, id="bare"),
        pytest.param(f"kind: ConfigMap\ndata:\n  other: x\n  {KEY}: |\n{indented(PACKING, 4)}", id="config-map"),
        pytest.param(json.dumps(config_map(VOLCANO_MAP, {KEY: PACKING})), id="json"),
        pytest.param(f"custom:\n  replicas: 2\n  scheduler_config_override: |\n{indented(PACKING, 4)}", id="helm"),
        pytest.param(f"{QUEUE_TEXT}---\n{PACKING}---\n{QUEUE_TEXT}", id="between-queues"),
        pytest.param(f"{PACKING}---\n{QUEUE_TEXT}", id="before-a-queue"),
    ],
)
def test_what_is_written_is_the_config_itself(text):
    plan, checked = prepared(text)

    assert [(edit.name, edit.after) for edit in plan.written] == [
        ("volcano-scheduler-configmap", {f"data/{KEY}": PACKING})
    ]
    assert checked == ([], [], [])


def test_cce_json_becomes_a_file_that_volcano_reads():
    add_on = """{"default_scheduler_conf": {  // from the console
        "actions": "allocate", "tiers": [{"plugins": [{"name": "gang", "enablePreemptable": "false"},]}]},
        "descheduler_enable": "true"}"""

    plan, checked = prepared(add_on, live=[config_map(CCE_MAP, {"default-scheduler.conf": VOLCANO})])

    written = {"actions": "allocate", "tiers": [{"plugins": [{"name": "gang", "enablePreemptable": False}]}]}
    assert yaml.safe_load(plan.config.after["data/default-scheduler.conf"]) == written
    assert json.loads(exported(plan, "cce")) == {"default_scheduler_conf": written}
    assert (checked.obstacles, "descheduler_enable" in checked.unwritten[0]) == ([], True)
    assert (plan.config.manager, list(exports.available_formats(plan))) == (
        "CCE's Volcano add-on",
        ["manifests", "patch", "cce"],
    )


@pytest.mark.parametrize(
    ("texts", "fields", "cause"),
    [
        ([PACKING], {"version": "1.10.0"}, "runs as volcano 1.10.0"),
        ([PACKING], {"flavour": "cce"}, "(cce)"),
        ([PACKING], {"flags": {"percentage-nodes-to-find": "50"}}, "--percentage-nodes-to-find=50"),
        ([PACKING], {"flags": {"scheduler-name": "batch"}}, "--scheduler-name=batch"),
        ([BINPACKING], {"flags": {"weighbridge.sparkAtOnce": "true"}}, "what-if"),
        ([{"data": {"queues.yaml": BINPACKING, "weighbridge.sparkAtOnce": "true"}}], {}, "what-if"),
        ([{"data": {"queues.yaml": BINPACKING, "service.disableGangScheduling": "true"}}], {}, "is False in the run"),
    ],
)
def test_what_a_rollout_cannot_set_is_an_obstacle(texts, fields, cause):
    assert cause in " ".join(prepared(*texts, **fields)[1].obstacles)


def test_a_flag_at_the_value_that_the_cluster_uses_is_none():
    flags = {"minimum-feasible-nodes": "100", "scheduler-conf": "/elsewhere/volcano.conf"}

    assert prepared(PACKING, flags=flags, version="1.15.1")[1].obstacles == []


def test_what_the_cluster_does_not_show_is_assumed_aloud():
    checked = prepared(PACKING, live=objects.configs(), version="1.12.0", flags={"minimum-feasible-nodes": "7"})[1]

    assert checked.obstacles == []
    assert ["1.12" in checked.assumed[0], "--minimum-feasible-nodes=7" in checked.assumed[1]] == [True, True]


def test_what_is_left_out_is_said():
    labelled = queue("default", weight=2) | {"metadata": {"name": "default", "labels": {"team": "a"}}}

    assert "labels and annotations: team" in prepared(PACKING, labelled)[1].unwritten[0]
    assert "the DeschedulerPolicy at 0.yaml:14" in prepared(f"{PACKING}---\nkind: DeschedulerPolicy\n")[1].unwritten[0]
    assert "log.level" in prepared({"data": {"queues.yaml": BINPACKING, "log.level": "DEBUG"}})[1].unwritten[0]
    assert prepared({"data": {"queues.yaml": BINPACKING, "log.level": "INFO"}})[1].unwritten == []


def test_a_queue_gets_what_the_run_took_it_to_have():
    live = [*objects.configs()[:1], queue("q", weight=4, parent="root", capability={"cpu": "1"}, type="kube")]

    (edit,) = plan_of(VOLCANO, queue("q", priority=2), live=live).written

    assert edit.patch(edit.before, "after") == {"spec": {"weight": 1, "priority": 2, "capability": None}}


def test_a_queue_that_only_spells_out_its_defaults_is_not_written():
    assert plan_of(VOLCANO, queue("default", reclaimable=True, guarantee={})).written == []


def test_parents_are_written_first_and_the_config_last():
    plan = plan_of(PACKING, queue("leaf", parent="team"), queue("team", parent="root"))

    assert [edit.name for edit in plan.written] == ["team", "leaf", "volcano-scheduler-configmap"]


def test_yunikorn_is_written_where_its_config_is_and_an_override_would_be_drift():
    plan = plan_of(BINPACKING, live=[config_map(DEFAULTS_MAP, {"queues.yaml": YUNIKORN})])

    (overrides,) = plan.others
    assert [edit.name for edit in plan.written] == ["yunikorn-defaults"]
    assert overrides.holds(None, "before")
    assert not overrides.holds({"data": {"queues.yaml": YUNIKORN}}, "before")


def test_every_scheduler_has_a_target():
    assert TARGETS.keys() == SCHEDULERS.keys()


def test_a_target_that_is_absent_or_unclear_is_named():
    second = config_map("/api/v1/namespaces/batch/configmaps/second", {"config.yaml": samples.SPREAD})
    static = objects.kube_pod()

    with pytest.raises(InputError, match="shows no volcano"):
        plan_of(PACKING, live=[second])
    with pytest.raises(InputError, match="no config in a ConfigMap"):
        plan_of(samples.PACK, live=[static])
    with pytest.raises(InputError, match="batch/second, kube-system/kube-scheduler-config"):
        plan_of(samples.PACK, live=[*objects.configs(), second])
    assert plan_of(samples.PACK, live=[*objects.configs(), second], choice="batch/second").config.name == "second"


ARGUMENT = "configurations:\n- name: allocate\n  arguments: {predicateErrorCacheEnable: false}\n"
PROPERTY = "        properties: {application.sort.priority: disabled}\n"


@pytest.mark.parametrize(
    ("text", "live", "forth", "back"),
    [
        (PACKING, [], "", ""),
        (PACKING + ARGUMENT, [], "", "predicateErrorCacheEnable"),
        (PACKING + "  - {name: deviceshare, arguments: {deviceshare.VGPUEnable: true}}\n", [], "", "VGPUEnable"),
        (PACKING, [objects.volcano_pod(subPath=KEY)], "subPath", "subPath"),
        (samples.PACK, [], "only when it starts", "only when it starts"),
        (BINPACKING, [], "", ""),
        (YUNIKORN + PROPERTY, [], "", "application.sort.priority of root"),
        (PACKING + "metrics: {interval: 5s}\n", [], "interval", "interval"),
        (
            BINPACKING,
            [config_map(DEFAULTS_MAP, {"service.enableConfigHotRefresh": "false"})],
            "HotRefresh",
            "HotRefresh",
        ),
    ],
)
def test_what_needs_a_restart(text, live, forth, back):
    restart = plan_of(text, live=[*objects.configs(), *live]).restart

    for reasons, word in ((restart["after"], forth), (restart["before"], back)):
        assert [word in reason for reason in reasons] == ([True] if word else [])


@pytest.mark.parametrize(
    ("metadata", "manager"),
    [
        ({"labels": {"app": "volcano"}}, ""),
        ({"annotations": {"meta.helm.sh/release-name": "vc"}}, "Helm (release vc)"),
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "Helm"),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "infra:/ConfigMap:a/b"}}, "Argo CD (application infra)"),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, "Flux (Kustomization apps)"),
        (
            {"labels": {"helm.toolkit.fluxcd.io/name": "vc"}, "annotations": {"meta.helm.sh/release-name": "vc"}},
            "Flux (HelmRelease vc)",
        ),
    ],
)
def test_who_owns_an_object(metadata, manager):
    assert deployment_tool_of({"metadata": metadata}) == manager


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.text(" \té\"'#:-\\{", max_size=12), st.sampled_from(["\n", "\r\n", " \n\n", ""]))
def test_every_export_holds_the_approved_bytes(comment, end):
    text = f"{PACKING}# {comment}{end}"
    plan = plan_of(text)

    manifest, values, patches = (yaml.safe_load(exported(plan, name)) for name in ("manifests", "helm", "patch"))

    assert manifest == config_map(VOLCANO_MAP, {KEY: text})
    assert values == {"custom": {"scheduler_config_override": text}}
    assert [yaml.safe_load(patch["patch"]) for patch in patches["patches"]] == [manifest]


def test_kustomize_makes_the_approved_objects_from_the_patches(tmp_path):
    plan = plan_of(PACKING, queue("research", weight=5, capability={"cpu": "16"}))
    (tmp_path / "live.yaml").write_text(yaml.safe_dump_all(objects.configs()))
    (tmp_path / "kustomization.yaml").write_text(f"resources: [live.yaml]\n{exported(plan, 'patch')}")

    printed = subprocess.check_output([program("kubectl"), "kustomize", tmp_path])

    built = {manifest["metadata"]["name"]: manifest for manifest in yaml.safe_load_all(printed)}
    assert built["volcano-scheduler-configmap"]["data"] == {KEY: PACKING, "notes": "not ours"}
    assert built["research"]["spec"] == {"weight": 5, "capability": {"cpu": "16"}, "dequeueStrategy": "fifo"}


def test_only_forms_that_can_hold_the_change_are_offered():
    assert list(exports.available_formats(plan_of(samples.PACK))) == ["manifests", "patch"]
    assert list(exports.available_formats(plan_of(VOLCANO, queue("new")))) == ["manifests"]
    assert yaml.safe_load(exported(plan_of(BINPACKING), "helm")) == {"yunikornDefaults": {"queues.yaml": BINPACKING}}


@pytest.mark.parametrize(
    ("text", "path", "image", "offered"),
    [
        (PACKING, VOLCANO_MAP, "vc-scheduler:v1.9.1", False),
        (PACKING, VOLCANO_MAP, "vc-scheduler:v1.10.0", True),
        (BINPACKING, objects.YUNIKORN_MAP, "yunikorn:scheduler-1.1.0", False),
        (BINPACKING, objects.YUNIKORN_MAP, "yunikorn:scheduler-1.2.0", True),
    ],
)
def test_helm_values_are_offered_only_where_the_chart_reads_them(text, path, image, offered):
    plan = plan_of(text, live=[*objects.configs(), objects.scheduler_pod(path, image)])

    assert ("helm" in exports.available_formats(plan)) == offered


def test_helm_values_are_not_offered_for_a_file_that_they_would_remove():
    plan = plan_of(PACKING, live=[config_map(VOLCANO_MAP, {"volcano-scheduler-ci.conf": VOLCANO})])

    assert list(exports.available_formats(plan)) == ["manifests", "patch"]


def test_a_scheduler_in_the_middle_of_an_upgrade_is_an_obstacle():
    old = objects.scheduler_pod(VOLCANO_MAP, "vc-scheduler:v1.14.0", name="old")

    _, checked = prepared(PACKING, live=[*objects.configs(), objects.volcano_pod(), old])

    assert "vc-scheduler:v1.14.0 and vc-scheduler:v1.15.1" in checked.obstacles[0]


def test_a_queues_diff_does_not_depend_on_the_order_of_its_keys():
    text = "kind: Queue\nmetadata: {name: research}\nspec: {weight: 3, capability: {memory: 8Gi, cpu: '8'}}\n"

    lines = diffs.diff(plan_of(VOLCANO, text)).splitlines()[2:]

    assert [line for line in lines if line[0] in "+-"] == ["-  weight: 2", "+  weight: 3"]


def test_the_diff_shows_what_prints_as_nothing():
    text = VOLCANO.replace("edit.\n", "edit.\u2028metrics: {}\r\n").rstrip()

    added = [line for line in diffs.diff(plan_of(text)).splitlines()[2:] if line.startswith("+")]

    assert added[0].endswith("edit.⟨U+2028⟩metrics: {}⟨U+000D⟩")
    assert added[1] == "+      binpack.weight: 1⟨no newline⟩"
