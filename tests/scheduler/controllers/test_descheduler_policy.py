import json
import textwrap

import pytest
import yaml

from scheduler.controllers.descheduler.discovery import read_policy
from scheduler.controllers.descheduler.v1alpha2 import parse_selector
from scheduler.errors import InputError
from tests.scheduler.controllers.test_descheduler import LIMITS, policy

BARE = yaml.safe_dump(policy())
PROFILES = {"profiles": policy()["profiles"]}
CONFIG_MAP = (
    f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: d}}\ndata:\n  policy.yaml: |\n{textwrap.indent(BARE, '    ')}"
)
DEPLOYMENT = "kind: Deployment\nspec: {template: {spec: {containers: [{args: [--descheduling-interval, 7m]}]}}}\n"


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        pytest.param(BARE, 2, id="bare"),
        pytest.param("\ufeff" + BARE.replace("\n", "\r\n"), 2, id="from-windows"),
        pytest.param(CONFIG_MAP, 2, id="config-map"),
        pytest.param(f"{CONFIG_MAP}---\nkind: CronJob\nspec: {{schedule: '0 */3 * * *'}}\n", 180, id="with-a-cron-job"),
        pytest.param(f"{CONFIG_MAP}---\n{DEPLOYMENT}", 7, id="with-a-deployment"),
        pytest.param(json.dumps({"kind": "Deployment", "deschedulerPolicy": PROFILES}), 5, id="helm-deployment"),
        pytest.param(
            json.dumps({"schedule": "*/15 * * * *", "deschedulingInterval": "5m", "deschedulerPolicy": PROFILES}),
            15,
            id="helm-cron-job",
        ),
        pytest.param(json.dumps({"descheduler_enable": "true", "deschedulerPolicy": PROFILES}), 10, id="cce"),
    ],
)
def test_a_policy_is_found_in_its_wrapper(text, minutes):
    found = read_policy(text)

    assert [(strategy.thresholds, strategy.targets) for strategy in found.strategies] == [({"cpu": 20}, {"cpu": 50})]
    assert found.interval_seconds == 60 * minutes


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (policy(args=LIMITS | {"thresholds": {"cpu": 60}}), "thresholds.cpu: 60 is above its target, 50"),
        (policy(args=LIMITS | {"thresholds": {"memory": 10}}), "must name the same resources"),
        (policy(args=LIMITS | {"targetThresholds": {"cpu": 101}}), "<= 100"),
        (policy(args=LIMITS | {"thresholds": {"cpu": "20"}}), "expected a number, got text"),
        (policy(args=LIMITS | {"evictableNamespaces": {"include": ["a"]}}), "only `exclude`"),
        (policy(args={}), "it lacks thresholds"),
        (policy("LowNodeUtilisation"), "did you mean LowNodeUtilization"),
        (policy(evictor={"nodefit": True}), "did you mean nodeFit"),
        (policy(evictor={"ignorePvcPods": True, "podProtections": {"extraEnabled": ["PodsWithPVC"]}}), "cannot stand"),
        (policy(nodeSelector="a=b=c"), "not a selector"),
        ({"apiVersion": "descheduler/v1alpha1", "kind": "DeschedulerPolicy", "strategies": {}}, "v1alpha2"),
        ({"kind": "KubeSchedulerConfiguration", "profiles": [{}]}, "holds no DeschedulerPolicy"),
    ],
)
def test_what_the_descheduler_would_refuse(written, message):
    with pytest.raises(InputError, match=f"policy.json.*{message}"):
        read_policy(json.dumps(written), "policy.json")


def test_what_is_ignored_or_not_modelled_is_said():
    written = policy(maxNoOfPodsToEvictPernode=1)
    written["profiles"][0]["pluginConfig"].append({"name": "RemoveDuplicates"})
    written["profiles"][0]["plugins"] = {"balance": {"enabled": ["RemoveDuplicates"]}}

    found = read_policy(json.dumps(written))

    assert not found.strategies
    assert "did you mean maxNoOfPodsToEvictPerNode" in found.ignored[0]
    assert "LowNodeUtilization is configured, but not enabled" in found.ignored[1]
    assert "RemoveDuplicates" in found.unmodelled[0]


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("a=1, b", True),
        ("a==2", False),
        ("a in (2, 1),!c", True),
        ("b notin (x)", False),
        ("a>0,c!=1", True),
        ("a in ()", False),
        ("b notin(),IN notin (IN)", True),
    ],
)
def test_node_selectors(text, matches):
    assert parse_selector(text).matches({"a": "1", "b": "x"}) == matches


@pytest.mark.parametrize("text", ["a IN (1)", "a NotIn (1)", "a=1,", "a>x", f"a>{2**63}", "a..b/c", "a,\u00a0b", "a=-"])
def test_a_node_selector_that_the_descheduler_would_refuse_is_refused(text):
    with pytest.raises(InputError, match="is not a selector"):
        parse_selector(text)
