"""The allow-list keeps all that the engine reads."""

import copy
import io
import sys
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect

import scheduler
from console.examples.catalogue import examples
from scheduler.allow_lists.filters import drop_nulls
from scheduler.formats.objects import kinds
from scheduler.formats.objects.metadata import ApiStruct
from scheduler.snapshot import reader
from scheduler.snapshot.redaction import redact
from scheduler.snapshot.resources import RESOURCES
from scheduler.workloads.plans import object_struct
from scheduler.workloads.registry import KINDS
from scheduler.workloads.replica_set import ReplicaSetSpec
from scheduler.workloads.training_jobs import FRAMEWORKS

CASES = sorted((Path(__file__).parents[2] / "conformance" / "cases").iterdir())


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
    if struct := kinds._STRUCTS.get(resource.key):
        yield struct
    kind = KINDS.get((resource.group, resource.kind))
    if not kind or not kind.plan:
        return
    module = sys.modules[kind.plan.__module__]
    yield manifest_struct(module, resource.kind)
    for part in ("Spec", "Status"):
        if struct := getattr(module, f"_{part}", None):
            yield msgspec.defstruct(part, [(part.lower(), struct)], bases=(ApiStruct,))


def manifest_struct(module, kind):
    """A Deployment's manifest is read as a ReplicaSet's, and a CronJob's has a status too."""
    if kind == "CronJob":
        return module.CronJob
    name = "TrainingJob" if kind in FRAMEWORKS else {"SparkApplication": "Spark"}.get(kind, kind)
    return object_struct(ReplicaSetSpec if kind == "Deployment" else getattr(module, f"{name}Spec"))


@pytest.mark.parametrize(
    ("resource", "struct"),
    [(resource, struct) for resource in RESOURCES if resource.kind != "ConfigMap" for struct in readers_of(resource)],
    ids=lambda value: getattr(value, "kind", None) or value.__name__,
)
def test_every_field_that_a_struct_declares_is_kept(resource, struct):
    manifest = with_every_field(inspect.type_info(struct)) | {"apiVersion": resource.api_version, "kind": resource.kind}

    assert redact(copy.deepcopy(manifest)) == manifest


def unredacted(manifest, _):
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
    monkeypatch.setattr(reader, "redact_as", unredacted)

    assert answers(*inputs) == redacted


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_recording_gives_the_same_answers_without_redaction(case, monkeypatch):
    setup = scheduler.Setup(documents=(scheduler.Document("config.yaml", (case / "config.yaml").read_text()),))

    assert_same_without_redaction(monkeypatch, [case / "snapshot.json.gz"], setup, "")


@pytest.mark.parametrize("example", examples().values(), ids=examples())
def test_an_example_gives_the_same_answers_without_redaction(example, monkeypatch):
    assert_same_without_redaction(monkeypatch, example.files, example.setup, example.scenario_text)
