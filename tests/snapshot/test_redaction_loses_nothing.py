"""The allow-list keeps all that the engine reads."""

import copy
import io
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect

import scheduler
from console.examples.catalogue import examples
from scheduler.snapshot import reading
from scheduler.snapshot.builders import objects
from scheduler.snapshot.builders.metadata import Written
from scheduler.snapshot.kinds import RESOURCES
from scheduler.snapshot.redaction import drop_nulls, redact
from scheduler.snapshot.workloads import (
    ascend_job,
    job,
    mpi_job,
    pytorch_job,
    ray_cluster,
    ray_job,
    replica_set,
    spark_application,
    stateful_set,
    volcano_job,
)
from scheduler.timeline import workloads as controllers

CASES = sorted((Path(__file__).parent.parent / "conformance" / "cases").iterdir())
WORKLOADS = {
    "deployments.apps": replica_set.ReplicaSet,
    "replicasets.apps": replica_set.ReplicaSet,
    "statefulsets.apps": stateful_set.StatefulSet,
    "jobs.batch": job.Job,
    "jobs.batch.volcano.sh": volcano_job.VolcanoJob,
    "ascendjobs.mindxdl.gitee.com": ascend_job.AscendJob,
    "pytorchjobs.kubeflow.org": pytorch_job.PyTorchJob,
    "mpijobs.kubeflow.org": mpi_job.MpiJob,
    "rayclusters.ray.io": ray_cluster.RayCluster,
    "rayjobs.ray.io": ray_job.RayJob,
    "sparkapplications.sparkoperator.k8s.io": spark_application.SparkApplication,
}
CONTROLLERS = {
    "jobs.batch": controllers.batch_job,
    "statefulsets.apps": controllers.stateful_set,
    "jobs.batch.volcano.sh": controllers.volcano_job,
}


def with_every_field(kind):
    """A mapping whose keys are free gets none. Only a scheduler's conditions keep their message."""
    if isinstance(kind, inspect.UnionType):
        return with_every_field(kind.types[0])
    if isinstance(kind, inspect.StructType):
        return {field.encode_name: with_every_field(field.type) for field in kind.fields if field.name != "message"}
    if isinstance(kind, inspect.DictType):
        is_struct = isinstance(kind.value_type, inspect.StructType)
        return {"Worker": with_every_field(kind.value_type)} if is_struct else {}
    return [with_every_field(kind.item_type)] if isinstance(kind, inspect.CollectionType) else "text"


def readers_of(resource):
    for struct in (objects._STRUCTS.get(resource.kind), WORKLOADS.get(resource.name)):
        if struct:
            yield struct
    for part in ("Spec", "Status"):
        if struct := getattr(CONTROLLERS.get(resource.name), f"_{part}", None):
            yield msgspec.defstruct(part, [(part.lower(), struct)], bases=(Written,))


@pytest.mark.parametrize(
    ("resource", "struct"),
    [(resource, struct) for resource in RESOURCES if resource.kind != "ConfigMap" for struct in readers_of(resource)],
    ids=lambda value: getattr(value, "kind", None) or value.__name__,
)
def test_every_field_that_a_struct_declares_is_kept(resource, struct):
    manifest = with_every_field(inspect.type_info(struct)) | {"apiVersion": resource.api_version, "kind": resource.kind}

    assert redact(copy.deepcopy(manifest)) == manifest


def unredacted(manifest):
    drop_nulls(manifest)
    return manifest


def answers(files, setup, scenario_text):
    cluster = scheduler.load(
        scheduler.read(scheduler.Source(file.name, io.BytesIO(file.read_bytes())) for file in files)
    )
    scenario = scheduler.read_scenario(scenario_text) if scenario_text else None
    result = msgspec.to_builtins(scheduler.simulate(cluster, setup, scenario=scenario).result)
    del result["seconds"]
    return result, scheduler.summarise(cluster), scheduler.installed(cluster), scheduler.reality_check(cluster)


def assert_same_without_redaction(monkeypatch, *inputs):
    redacted = answers(*inputs)
    monkeypatch.setattr(reading, "redact", unredacted)

    assert answers(*inputs) == redacted


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_recording_gives_the_same_answers_without_redaction(case, monkeypatch):
    setup = scheduler.Setup(documents=(scheduler.Document("config.yaml", (case / "config.yaml").read_text()),))

    assert_same_without_redaction(monkeypatch, [case / "snapshot.json.gz"], setup, "")


@pytest.mark.parametrize("example", examples().values(), ids=examples())
def test_an_example_gives_the_same_answers_without_redaction(example, monkeypatch):
    assert_same_without_redaction(monkeypatch, example.files, example.setup, example.scenario_text)
