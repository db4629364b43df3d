"""Every planted credential has `hunter2` in it."""

import base64
import gzip
import json
import random
from pathlib import Path

import msgspec
import pytest
import yaml

import scheduler
from scheduler.config.credentials import MASK, mask_text
from scheduler.config.tree import parse
from scheduler.masking.diffs import mask_diff, unified_diff
from scheduler.masking.documents import mask_config_map, mask_document

VOLCANO = "actions: allocate\ntiers:\n- plugins:\n  - name: binpack\n"
KUBE = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
SECRET = VOLCANO + "metrics:\n  type: elasticsearch\n  elasticsearch.password: hunter2\n"
RECORDED = sorted((Path(__file__).parents[2] / "conformance" / "cases").glob("*/config.yaml"))

IN_A_CONFIG = {
    "plain": "metrics:\n  elasticsearch.password: hunter2  # ours\n",
    "quoted": "metrics:\n  elasticsearch.password: 'hunter2 # it''s hunter2'\n",
    "in-braces": "metrics: {elasticsearch.password: hunter2, type: elasticsearch}\n",
    "nested-by-mistake": "metrics:\n  elasticsearch:\n    password: hunter2\n",
    "on-the-next-line": "metrics:\n  elasticsearch.password:\n    hunter2\n",
    "folded": "metrics:\n  elasticsearch.password: >-\n    hunter2\n    hunter2\n",
    "written-twice": "metrics:\n  elasticsearch.password: hunter2\n  elasticsearch.password: hunter2b\n",
    "through-an-anchor": "metrics:\n  other: &word hunter2\n  elasticsearch.password: *word\n",
    "commented-out": "# metrics:\n#   elasticsearch.password: hunter2\n",
    "url": "metrics:\n  address: https://elastic:hunter2@es:9200\n",
    "url-with-marks": "metrics:\n  address: https://elastic:a/hunter2@hunter2@es:9200\n",
    "url-with-a-token": "metrics:\n  address: https://hunter2@es:9200\n",
    "query": "metrics:\n  address: https://es:9200/?api_key=hunter2&pretty=1\n",
    "header": "metrics:\n  extra: Bearer hunter2hunter2\n",
    "tls-key": "extenders:\n- tlsConfig:\n    keyData: hunter2A\n",
    "pem": "pem: |\n  -----BEGIN EC PRIVATE KEY-----\n  hunter2\n  -----END EC PRIVATE KEY-----\n",
    "ldap": "usergroupresolver: {type: ldap, BindPassword: hunter2}\n",
}
AROUND_A_CONFIG = {
    "any-key": "alerts: {slack: https://hooks.example.com/T0/hunter2}\n",
    "variable": "env:\n- name: DB\n  value: hunter2\n",
    "flag": "args: [--token, hunter2, --other=hunter2]\n",
    "script": "script: |\n  curl -u admin:hunter2 example.com\n  echo done\n",
    "harmless-key-of-a-credential": "credentials: {name: hunter2}\n",
    "secret": "---\nkind: Secret\nstringData: {name: hunter2}\n",
}


def helm(config):
    return "custom:\n  scheduler_config_override: |\n" + "".join(f"    {line}\n" for line in config.splitlines())


def config_map(config):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "volcano"}, "data": {"volcano.conf": config}}


WRAPPERS = {
    "bare": str,
    "windows": lambda config: "\ufeff" + config.replace("\n", "\r\n"),
    "helm": helm,
    "helm-in-a-config-map": lambda config: yaml.safe_dump(config_map(helm(config)), default_style="|"),
    "folded-by-kubectl": lambda config: yaml.safe_dump(config_map(config), default_style='"', width=30),
    "json": lambda config: json.dumps(config_map(config + "# 🙂\n"), indent=1),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("planted", IN_A_CONFIG.values(), ids=IN_A_CONFIG)
def test_a_credential_is_masked_and_the_rest_keeps_its_lines(planted, wrap):
    text = wrap(VOLCANO + planted)

    masked = mask_document(text)

    assert "hunter2" not in masked.replace("\\\n", "")
    assert MASK in masked
    assert "binpack" in str(parse(masked)[0].plain())
    assert masked.count("\n") == text.count("\n")
    assert mask_document(masked) == masked


@pytest.mark.parametrize("planted", AROUND_A_CONFIG.values(), ids=AROUND_A_CONFIG)
def test_around_a_config_only_what_is_harmless_shows(planted):
    shown = helm(VOLCANO) + "basic: {image_tag_version: v1.12.2, replicas: 2, debug: true, period: 5m}\n"

    masked = mask_document(shown + planted)

    assert "hunter2" not in masked
    assert masked.startswith(shown)


def test_a_number_in_json_stays_json():
    masked = mask_document('{"tiers": [], "metrics": {"elasticsearch.password": 123456}}')

    assert json.loads(masked) == {"tiers": [], "metrics": {"elasticsearch.password": MASK}}


def test_a_config_that_cannot_be_parsed_is_masked_too():
    assert mask_document(f"\t{SECRET}[") == f"\t{SECRET}[".replace("hunter2", MASK)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(VOLCANO + "    arguments: {binpack.resources.example.com/token: 2}\n", id="resource"),
        pytest.param(VOLCANO + "metrics: {address: 'https://es:9200/a@b', tokenFile: /run/token}\n", id="references"),
        pytest.param("partitions: [{queues: [{name: secret, resources: {max: {token: 5}}}]}]", id="queue"),
        pytest.param(KUBE + "x: {topologyKey: zone, matchLabels: {secret: a}, key: pool}\n", id="selectors"),
    ],
)
def test_what_only_sounds_like_a_credential_shows(text):
    assert mask_document(text) == text


def test_no_recorded_config_is_changed():
    texts = [path.read_text() for path in RECORDED]

    assert len(texts) > 100
    assert list(map(mask_document, texts)) == texts


def test_damaged_text_never_fails_and_keeps_its_lines():
    rng, whole = random.Random(1), helm(VOLCANO + "".join(IN_A_CONFIG.values())) + "".join(AROUND_A_CONFIG.values())
    for _ in range(300):
        text = whole
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(["", *"\"'#&*!|>:-{[\n\\"]) + text[at + rng.randint(0, 9) :]

        diff = "\n".join(unified_diff(whole, text, "a", "b", masked=False))

        assert mask_document(text).count("\n") == mask_text(text).count("\n") == text.count("\n")
        assert mask_diff(diff).count("\n") == diff.count("\n")


def test_a_changed_credential_shows_as_a_changed_line():
    lines = list(unified_diff(SECRET, SECRET.replace("hunter2", "hunter2b"), "a", "b", masked=True))

    assert lines[-2:] == [f"-  elasticsearch.password: {MASK}", f"+  elasticsearch.password: {MASK}"]


def test_a_stored_diff_that_begins_within_a_credential_is_masked():
    before = KUBE + "keyData: |\n" + "  hunter2\n" * 5 + "weight: 1\npassword: hunter2\n"
    diff = "\n".join(unified_diff(before, before.replace("t: 1", "t: 2"), "a", "b", masked=False)) + "\n"

    assert mask_diff(diff) == diff.replace("hunter2", MASK)


@pytest.mark.parametrize("planted", [IN_A_CONFIG[name] for name in ("plain", "nested-by-mistake", "url")])
def test_findings_and_the_effective_config_quote_no_credential(planted):
    setup = scheduler.Setup(documents=(scheduler.Document("c", f"{VOLCANO}  - name: gangs\n{planted}"),))

    findings = scheduler.lint_config(setup)

    (cure,) = [finding.cure for finding in findings if "gangs" in finding.message]
    assert MASK in cure.diff
    assert "hunter2" in cure.documents["c"]
    assert "hunter2" not in str([cure.diff, *(finding.message for finding in findings)])
    assert b"hunter2" not in msgspec.json.encode(scheduler.effective(setup))


def test_yunikorns_settings_and_packed_queues_are_masked():
    queues = "partitions:\n- name: default\n  usergroupresolver: {BindPassword: hunter2}\n"
    packed = base64.b64encode(gzip.compress(queues.encode())).decode()
    settings = {"log.level": "INFO", "service.policyGroup": "queues", "ldap.bindPassword": "hunter2"}
    written = {"metadata": {"name": "yunikorn-configs"}, "data": settings, "binaryData": {"queues.yaml.gz": packed}}

    masked = mask_config_map(written)

    assert masked["data"] == settings | {"ldap.bindPassword": MASK}
    unpacked = gzip.decompress(base64.b64decode(masked["binaryData"]["queues.yaml.gz"])).decode()
    assert unpacked == queues.replace("hunter2", MASK)
