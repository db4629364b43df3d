"""What is stored of a scenario's text: all of it, as typed, but for what redaction takes out."""

import json
import random
from pathlib import Path

import pytest
import yaml

import console.examples
from console.scenarios.redaction import redacted_scenario
from console.scenarios.services import checked_scenario
from console.scenarios.yaml_rewriter import rewrite
from scheduler import read_scenario
from scheduler.errors import InputError
from scheduler.formats.decoding import parse_documents

TYPED = """\
# Friday's load test. Owner: platform team
# env: staging
# data: taken from the March capture
until:   90m   # an hour and a half

add:
    # why: the web tier grows first
    -   kind: Pod   # no apiVersion
        metadata:
            name: 'web'
            labels:
                tier: "front"
                # team: shop
        spec:
            # TODO: ask about the size
            # priorityClassName: high
            tolerations:
            - key: spot
              operator: Exists
            # - key: pool
            #   value: batch
            containers:
            - name: main  # was: sidecar
              # image: web:2
              resources: {requests: {cpu: 0.5}}
events:
  - {at: 120s, fail: [a, b]}  # both at once
  # - {at: 5m, recover: a}
  - at: 60s
    cordon: {matchLabels: {rack: "7"}}
# the end"""

POD = """\
# the web tier
apiVersion: v1
kind: Pod
metadata:
  name: web  # its name
{metadata}spec:
  containers:
  - name: main
{container}    image: web:1  # pinned
"""


def pod(container="", metadata=""):
    return POD.format(container=container, metadata=metadata)


def stored(text):
    kept = checked_scenario(text, "scenario")
    assert redacted_scenario(kept) == kept == checked_scenario(kept, "scenario")
    return kept


@pytest.mark.parametrize(
    "text",
    [
        TYPED,
        TYPED.replace("\n", "\r\n"),
        f"\ufeff{TYPED}",
        "# nothing yet\n",
        '{\n\t"remove_nodes": ["a#b"]\n}',
        "trace: |  # two jobs\n  arrival,duration,name\n  0,60,a\n  5,60,b\n",
        "add_nodes: [&big {like: a, count: 2}, {<<: *big, like: b}, *big]\n",
        "kind: Pod\nmetadata: {generateName: web-}\nspec: {containers: [{name: main}]}\n",
    ],
)
def test_text_with_nothing_to_redact_is_stored_as_typed(text):
    assert stored(text) == text


@pytest.mark.parametrize("path", sorted(Path(console.examples.__file__).parent.rglob("scenario.yaml")), ids=str)
def test_an_examples_scenario_reads_back_the_same(path):
    assert read_scenario(stored(path.read_text())) == read_scenario(path.read_text())


@pytest.mark.parametrize(
    "typed",
    [
        pod("    env:  # hunter2\n    - name: A\n      value: hunter2  # or hunter2\n    # - hunter2\n"),
        pod("    args:\n    - |\n      # hunter2\n      run hunter2\n\n      # hunter2\n"),
        pod("    command:\n#      - hunter2\n"),
        pod("    env: [{name: A, value: hunter2}]\n    env: []\n"),
        pod("    <<: {command: [hunter2]}\n"),
        pod("    image: hunter2\n"),
        pod().replace("  - name: main", "  - env: [{name: A, value: hunter2}]\n    args: [hunter2]\n    name: main"),
        pod() + "---\napiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  a: hunter2\n  # b: hunter2\n",
        pod() + "---\nkind: ConfigMap\napiVersion: v1\nmetadata: {name: db}\ndata: {a: hunter2}\n",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_what_redaction_drops_leaves_the_text(typed, line_end):
    assert stored(typed.replace("\n", line_end)) == pod().replace("\n", line_end)


@pytest.mark.parametrize(
    "typed",
    [
        pod("    # env:\n    # - name: DB\n    #   value: hunter2\n"),
        pod("#    env:\n#      - name: DB\n#        value: hunter2\n"),
        pod("    # - name: DB\n    #   value: hunter2\n"),
        pod("    ## command: [run, hunter2]\n"),
        pod("    # command: run it with hunter2\n"),
        pod("    # args:\n    # - |\n    #   run\n\n    #   with hunter2\n"),
        pod("    # - --db=hunter2\n"),
        pod("    # readinessProbe:\n    #   httpGet:\n    #     path: /hunter2\n"),
        pod("    # readinessProbe: {httpGet: {path: /hunter2}}\n"),
        pod("    # someNewField: hunter2\n"),
        pod("    ports: []  # args: [hunter2]\n"),
        pod("    ports: []  # someNewField: hunter2\n"),
        pod("    ports: []  # - hunter2\n"),
        pod("    ports: []  # --db=hunter2\n"),
        pod('    # "--db=hunter2",\n'),
        pod("    # args:\n    # the database\n    # - connect with hunter2\n"),
        pod(metadata="  annotations:\n    # db: hunter2\n    volcano.sh/preemptable: 'true'\n"),
        pod(metadata="  # annotations: {db: hunter2}\n"),
        pod(metadata="  # annotations:\n  #   example.com/db: the word is hunter2\n"),
        pod(metadata="  annotations: {db: hunter2, # hunter2\n    volcano.sh/preemptable: 'true'}\n"),
        pod() + "# ---\n# apiVersion: v1\n# kind: Secret\n# data:\n#   name: hunter2\n",
        "# kind: Secret\n# stringData:\n#   conf: |\n#     the word is hunter2\n" + pod(),
        '# {"kind": "Secret", "data": {"a": "hunter2"}}\n' + pod(),
        "# password: hunter2\n# see postgres://app:hunter2@db/x\n# export DB=hunter2\n" + pod(),
        "# -----BEGIN PRIVATE KEY-----\n# hunter2\n# -----END PRIVATE KEY-----\n" + pod(),
        pod("    env: &env [{name: A, value: hunter2}]\n") + "  - {name: other, env: *env}\n",
        pod().replace("- name: main", "- &main\n    name: main\n    args: [hunter2]") + "  - {<<: *main, name: b}\n",
        pod() + "---\napiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata:\n  a: YQ==\n# b: hunter2\n",
        pod() + "---\nkind: List\nmetadata: {note: hunter2}\nitems: []\n",
        pod() + "---\nkind: Workflow\napiVersion: argoproj.io/v1\nmetadata: {name: w}\nspec: {script: hunter2}\n",
    ],
)
def test_a_secret_is_never_stored_and_the_other_comments_are(typed):
    kept = stored(typed)

    assert "hunter2" not in kept
    assert read_scenario(kept) == read_scenario(typed)
    assert {"# the web tier", "  name: web  # its name", "    image: web:1  # pinned"} <= set(kept.splitlines())


MANIFEST = {"kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "args": ["a #hunter2"]}]}}
POLICY = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\nprofiles: []\nauthToken: hunter2\n"


@pytest.mark.parametrize(
    "typed",
    [
        json.dumps({"add": [MANIFEST]}, indent=2),
        json.dumps(MANIFEST) + json.dumps(MANIFEST | {"metadata": {"name": "b"}}),
        '{"add": {"note": "\\ud83d\\ude00 hunter2"}, "add": []}',
        yaml.dump({"add": MANIFEST}),
        yaml.dump([[MANIFEST]]),
        yaml.dump({"add_copies": [{"count": 2, "manifests": [MANIFEST]}]}),
        yaml.dump({"events": {"at": "1m", "submit": {"items": [MANIFEST], "note": "hunter2"}}}),
        yaml.dump({"apiVersion": "v1", "kind": "PodList", "items": [MANIFEST | {"kind": None}]}),
        yaml.dump({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"a": "hunter2"}}),
    ],
)
def test_manifests_are_redacted_wherever_they_stand(typed):
    assert "hunter2" not in stored(typed)
    assert read_scenario(stored(typed)) == read_scenario(typed)


@pytest.mark.parametrize("mark", [" |", ""])
def test_a_policy_is_masked_in_place(mark):
    typed = f"# evict\ndescheduler:{mark}\n" + "".join(f"  {line}\n" for line in POLICY.splitlines())

    assert redacted_scenario(typed) == typed.replace("hunter2", "CredentialMasked")


def test_a_patch_keeps_only_the_annotations_that_bear_on_scheduling():
    typed = "patch:\n- workloads: [lab/web]  # all\n  annotations:\n    db: hunter2\n    volcano.sh/a: b\n"

    assert stored(typed) == typed.replace("    db: hunter2\n", "")


def test_an_autoscaler_keeps_its_least_size():
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": 5}
    typed = yaml.dump(
        {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec}
    )

    assert read_scenario(stored(typed)).add[0]["spec"] == {"scales": "Deployment/web", "least": 5}


def test_an_events_selector_is_not_read_in_part():
    with pytest.raises(InputError, match="matchExpressions"):
        read_scenario("events: [{at: 1m, fail: {matchLabels: {rack: a}, matchExpressions: [{key: spot}]}}]")


def random_value(chance, depth):
    if depth == 0 or chance.random() < 0.3:
        return chance.choice([1, True, "y", "a b", "two\nlines\n", "a: #b", "", 0.5, "word " * 30 + "end"])
    size = chance.randrange(4)
    if chance.random() < 0.5:
        return [random_value(chance, depth - 1) for _ in range(size)]
    return {key: random_value(chance, depth - 1) for key in chance.sample("abcde", size)}


def mutated(chance, value):
    if chance.random() < 0.15:
        return random_value(chance, 2)
    if isinstance(value, dict):
        kept = {key: mutated(chance, child) for key, child in value.items() if chance.random() < 0.7}
        return kept | ({"z": random_value(chance, 2)} if chance.random() < 0.3 else {})
    if isinstance(value, list):
        return [mutated(chance, item) for item in value if chance.random() < 0.7] + [1] * chance.randrange(2)
    return value


@pytest.mark.parametrize("flow", [False, None, True])
def test_rewritten_text_holds_the_wanted_values(flow):
    chance = random.Random(1)
    for _ in range(500):
        text = yaml.dump({"top": random_value(chance, 4)}, default_flow_style=flow, indent=chance.choice([2, 4]))
        wanted = {"top": mutated(chance, parse_documents(text, "")[0]["top"])}

        changed = rewrite(f"# first\n{text}# last\n", [wanted])

        assert parse_documents(changed, "") == [wanted], text
        assert changed.startswith("# first\n")
        assert changed.endswith("# last\n")
