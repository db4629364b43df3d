import gzip
import io
import json

import pytest
import yaml

from scheduler import limits
from scheduler.errors import InputError
from scheduler.formats.decoding import parse_documents
from scheduler.snapshot.loader import load
from scheduler.snapshot.reader import Source, read
from tests.support.builders import cluster_of, kube_object, live, node, objects_in, pod_manifest, pod_spec
from tests.support.runs import assumed

ITEMS = [node("n1"), pod_manifest("a", pod_spec({"cpu": "500m"}), {"annotations": {"volcano.sh/note": "é"}})]
LIST = {"apiVersion": "v1", "items": ITEMS, "kind": "List"}
JSON, YAML = json.dumps(LIST, indent=1, ensure_ascii=False), yaml.safe_dump(LIST)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(YAML, id="yaml"),
        pytest.param(JSON.encode("utf-8-sig"), id="byte-order-mark"),
        pytest.param(JSON.replace("\n", "\r\n").encode("utf-16"), id="powershell"),
        pytest.param(gzip.compress(YAML.encode("utf-16")), id="gzip"),
        pytest.param(json.dumps(ITEMS), id="bare-array"),
        pytest.param("\n".join(map(json.dumps, ITEMS)), id="dumps-appended"),
        pytest.param("\n---\n".join(map(json.dumps, ITEMS)), id="json-between-dashes"),
        pytest.param("---\n# Source: a.yaml\n---\n" + yaml.safe_dump_all(ITEMS) + "---\n", id="helm-template"),
        pytest.param(YAML.replace("'2026-01-01T00:00:00Z'", "2026-01-01 00:00:00"), id="unquoted-time"),
        pytest.param(YAML.replace("  spec:\n", "  spec:\n    tolerations:\n"), id="null-for-a-list"),
        pytest.param(YAML.replace("- apiVersion", f"# {'x' * 2**20}\n- apiVersion"), id="large-yaml"),
        pytest.param(YAML + f"# {'x' * 2**20}\n", id="large-yaml-split-by-item"),
    ],
)
def test_a_file_as_people_save_it(data):
    assert objects_in(data) == objects_in(JSON) == ITEMS


def test_a_pipe_is_read_as_a_file_is():
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    assert list(read([Source("pipe", Pipe(gzip.compress(JSON.encode())))])) == ITEMS


def test_typed_lists_give_their_items_a_kind_and_are_known_even_if_empty():
    nodes = {"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": {"name": "n1"}}]}
    drivers = {"apiVersion": "storage.k8s.io/v1", "kind": "CSINodeList", "items": None}
    stored = objects_in(json.dumps([nodes, drivers]))

    assert objects_in(json.dumps(stored)) == stored
    assert [loaded.name for loaded in load(stored).nodes] == ["n1"]
    assert load(stored).kinds == {"Node", "CSINode"}


def test_another_groups_kind_of_the_same_name_is_not_ours():
    cluster = cluster_of(
        live(kube_object("longhorn.io/v1beta2", "Node", "n1")), kube_object("scheduling.x-k8s.io/v1", "PodGroup", "g")
    )

    assert (cluster.nodes, cluster.groups, cluster.kinds) == ((), (), set())


def test_a_workload_that_makes_no_pods_here_is_named():
    cluster = cluster_of(
        kube_object(
            "batch.volcano.sh/v1alpha1", "CronJob", "nightly", spec={"jobTemplate": {"template": {"spec": pod_spec()}}}
        )
    )

    assert assumed(cluster, "CronJob nightly") == []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "it is empty"),
        (b"\x89PNG\xff\xfe", "not UTF-8"),
        (gzip.compress(JSON.encode())[:-20], "cut short"),
        (JSON[:-40], "not valid JSON: the text ends too soon"),
        ('{"kind": "List",\n "items": [}', r"line 2, column \d+: this is not valid JSON"),
        ("kind: Pod\nspec:\n\t- a", "line 3, column 1: this is not valid YAML"),
        ("NAME   STATUS\nn1     Ready", "expected a Kubernetes object"),
        (YAML + YAML, "items is given twice"),
        ("actions: enqueue", "has no kind"),
        ("{apiVersion: v1, kind: pod}", "write Pod"),
        ("{apiVersion: v1, kind: Nodes}", "did you mean Node"),
        ("{apiVersion: v1, kind: Deployment}", "write apps/v1"),
        ("{apiVersion: v1, kind: Node}", "Node: it lacks metadata.name"),
        ("{kind: Status, status: Failure, message: forbidden}", "refusal, not a dump: forbidden"),
        (
            json.dumps(pod_manifest("a", pod_spec({"memory": "1GB"}))),
            r"Pod lab/a, spec.containers\[0\].resources.requests.*'1GB'",
        ),
        (json.dumps(pod_manifest("a", pod_spec({"cpu": -1}))), "negative"),
        (json.dumps(pod_manifest("a", pod_spec(nodeSelector={"gpu": True}))), "spec.nodeSelector.*put it in quotes"),
        (json.dumps(pod_manifest("a", pod_spec(tolerations={}))), "spec.tolerations: expected a list, got a mapping"),
    ],
)
def test_an_error_names_the_file_the_place_and_the_cause(data, message):
    with pytest.raises(InputError, match=f"^dump.json: .*{message}"):
        objects_in(data)


def test_a_line_deep_in_a_large_yaml_dump_is_counted_from_the_top():
    text = "apiVersion: v1\nitems:\n" + f"- kind: Event\n  message: {'x' * 2**11}\n" * 600 + "- a: b: c\nkind: List\n"

    with pytest.raises(InputError, match=f"line {2 + 2 * 600 + 1},"):
        objects_in(text)


def bomb(line):
    return "a0: &a0 {x: 1}\n" + "".join(line.format(n=n, aliases=", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 30))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param(bomb("a{n}: &a{n} [{aliases}]\n"), "aliases", id="aliases"),
        pytest.param(bomb("a{n}: &a{n} {{<<: [{aliases}]}}\n"), "aliases", id="merge-keys"),
        pytest.param("a: &a [*a]", "aliases", id="alias-of-itself"),
        pytest.param("[" * 200_000, "nesting", id="flow"),
        pytest.param("- " * 200_000, "nesting", id="block"),
        pytest.param('{"a":' * 200_000, "nesting", id="json"),
        pytest.param('{"kind": "Pod", "a": ' + "[" * 200 + "]" * 200 + "}", "nesting", id="json-that-decodes"),
        pytest.param('{"kind": "List", "items": ' + "[" * 700 + "]" * 700 + "}", "nesting", id="lists-in-lists"),
    ],
)
def test_past_a_limit(text, limit):
    for reader in (objects_in, parse_documents):
        with pytest.raises(InputError, match=f"limit of .*{limit}"):
            reader(text, "file")


@pytest.mark.parametrize("limit", ["FILE_BYTES", "UNPACKED_BYTES"])
def test_sizes_are_limited(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, limits.Limit(1000, "bytes"))

    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        objects_in(gzip.compress(b" " * 2**22))
