"""Whatever is put wherever, a reader gives a value or an InputError."""

import copy
import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.errors import InputError
from scheduler.scenario.changes import apply_scenario
from scheduler.scenario.text import read_scenario, write_scenario
from scheduler.snapshot.loader import load
from scheduler.snapshot.summary import summarise
from tests.scheduler.scenario.test_scenarios import CLUSTER, EVERYTHING
from tests.scheduler.snapshot.test_openb import NODES, PODS
from tests.scheduler.snapshot.test_redaction import CONFIG, config_map, scheduler_pod
from tests.scheduler.workloads.test_plans import ray, replicas, spark
from tests.support import builders

ODD = [None, True, -1, 0, 1.5, 10**30, "", "x", "volcano", [], [None], ["x"], {}, {"x": 1}]
SELECTOR = {"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "k", "operator": "In", "values": ["v"]}]}
TERM = {"topologyKey": "zone", "labelSelector": SELECTOR, "matchLabelKeys": ["a"]}
RULES = {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": TERM}]}}
GANG_LABELS = {"labels": {"ray.io/scheduler-name": "yunikorn", "ray.io/gang-scheduling-enabled": "true"}}
SAMPLES = [
    builders.node("n", spec={"taints": [{"key": "a", "effect": "NoSchedule"}]}),
    builders.pod_manifest(
        "a",
        builders.pod_spec({"cpu": 1}, affinity=RULES, volumes=[{"name": "v", "ephemeral": {}}]),
        builders.owned_by("Job", "j"),
    ),
    scheduler_pod("vc", "vc-scheduler:v1.15.1", "c", args=["--scheduler-name=a"]),
    scheduler_pod("yk", "yunikorn:scheduler-1.9.0", env=[{"name": "DISABLE_RESERVATION", "value": "1"}]),
    config_map("c", conf=CONFIG),
    config_map("yunikorn-configs") | {"binaryData": {"queues.yaml.gz": "H4sIAAAAAAAAAwMAAAAAAAAAAAA="}},
    builders.deployment("web", 2, builders.pod_spec(schedulerName="volcano"), meta={"annotations": {"a": "b"}}),
    builders.deployment("set", 2, kind="ReplicaSet"),
    builders.volcano_job(
        "j", builders.volcano_task("w", 2, builders.pod_spec({"cpu": 1})), networkTopology={"mode": "soft"}
    ),
    builders.kube_object(
        "kubeflow.org/v1", "PyTorchJob", "p", spec={"pytorchReplicaSpecs": {"Master": replicas(1, 1)}}
    ),
    builders.kube_object("ray.io/v1", "RayJob", "r", GANG_LABELS, spec={"rayClusterSpec": ray()}),
    spark(
        {"template": {"spec": {"nodeSelector": {"a": "b"}}}, "tolerations": [{"key": "a"}]}, batchScheduler="yunikorn"
    ),
    builders.kube_object("policy/v1", "PodDisruptionBudget", "b", spec={"selector": SELECTOR, "minAvailable": "5%"}),
    builders.kube_object(builders.VOLCANO, "Queue", "q", spec={"guarantee": {"resource": {"cpu": 1}}}),
    {"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": {"name": "n"}}]},
]


def damaged(value):
    """Every copy of `value` with one part replaced by an odd one."""
    yield from ODD
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for part in damaged(value[key]):
            whole = copy.copy(value)
            whole[key] = part
            yield whole


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["kind"])
def test_a_damaged_manifest(sample):
    sample = json.loads(json.dumps(sample))
    assert summarise(load(builders.objects_in(json.dumps(sample))))
    for manifest in damaged(sample):
        with suppress(InputError):
            stored = builders.objects_in(json.dumps(manifest))
            assert summarise(load(stored))
            assert builders.objects_in(json.dumps(stored)) == stored


def test_a_damaged_scenario():
    for key, value in yaml.safe_load(EVERYTHING).items():
        for part in damaged(value):
            with suppress(InputError):
                scenario = read_scenario(json.dumps({key: part}))
                assert read_scenario(write_scenario(scenario)) == scenario
                assert apply_scenario(CLUSTER, scenario, "volcano").nodes


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from([yaml.safe_dump(SAMPLES[1]), json.dumps(SAMPLES[1]), NODES, PODS]),
    st.integers(0, 500),
    st.lists(st.sampled_from([*"\"'{}[]:,-&*!|>%\t\r\n\\\0 é", "!!int ", "!!timestamp ", "<<: ", "---\n", "\\ud800"])),
)
def test_damaged_text(text, at, noise):
    with suppress(InputError):
        assert load(builders.objects_in(text[:at] + "".join(noise) + text[at:])).now >= 0
