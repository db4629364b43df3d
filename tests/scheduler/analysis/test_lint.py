import json
import subprocess
import sys
from pathlib import Path

import pytest

import scheduler
from tests.scheduler.findings import problems
from tests.support.samples import dump

STOCK = problems.STOCK.documents[0].text


def command(name, tmp_path, objects, config=STOCK):
    (tmp_path / "cluster.json").write_bytes(dump(*objects))
    (tmp_path / "config.yaml").write_text(config)
    words = [Path(sys.executable).with_name("weighbridge"), name, "cluster.json", "--config", "config.yaml", "--json"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, check=False)
    return done.returncode, [
        finding for finding in json.loads(done.stdout)["findings"] if finding["severity"] != "note"
    ]


@pytest.mark.parametrize("name", ["lint", "simulate"])
def test_both_commands_give_the_clusters_findings(name, tmp_path):
    status, findings = command(name, tmp_path, problems.training())

    assert (status, [finding["code"] for finding in findings]) == (0, ["gang-selector-overlap"])
    assert "NotIn" in findings[0]["cure"]["diff"]


def test_a_config_that_is_refused_is_a_finding_and_no_run(tmp_path):
    status, findings = command("lint", tmp_path, problems.training(), STOCK.replace("backfill", "backfil"))

    assert (status, findings[0]["code"]) == (1, "config-fatal")


def add_on(**args):
    limits = {"thresholds": {"cpu": 30}, "targetThresholds": {"cpu": 75}} | args.pop("limits", {})
    profile = {
        "name": "cool",
        "pluginConfig": [{"name": "DefaultEvictor", "args": {"nodeFit": True}}, {"name": "LoadAware", "args": limits}],
        "plugins": {"balance": {"enabled": ["LoadAware"]}},
    }
    config = {"actions": "allocate, backfill", "tiers": [{"plugins": [{"name": "gang"}, {"name": "predicates"}]}]}
    values = {"default_scheduler_conf": config, "descheduler_enable": "true"}
    text = json.dumps(values | {"deschedulerPolicy": {"profiles": [profile | args]}})
    return scheduler.Setup(documents=(scheduler.Document("add-on.json", text),))


@pytest.mark.parametrize(
    ("setup", "codes"),
    [
        (add_on(), []),
        (add_on(limits={"thresholds": {"cpu": 80}}), ["config-fatal"]),
        (add_on(plugins={}), ["descheduler-ignores"]),
    ],
)
def test_the_descheduler_policy_in_cces_add_on_is_checked_without_a_timed_run(setup, codes):
    assert sorted({finding.code for finding in scheduler.lint(setup) if finding.severity != "note"}) == codes


@pytest.mark.parametrize(("version", "raised"), [("1.15.1", False), ("1.99.0", True)])
def test_a_version_that_is_not_modelled_is_said(version, raised):
    findings = scheduler.lint(scheduler.Setup(documents=problems.STOCK.documents, version=version))

    assert ("version-unmodelled" in {finding.code for finding in findings}) == raised


@pytest.mark.parametrize(("measured", "raised"), [("ab", False), ("a", True)])
def test_a_node_without_metrics_is_named_to_a_descheduler_that_needs_them(measured, raised):
    usage = {name: {"cpu": 0.5, "memory": 0.5} for name in measured}
    scenario = scheduler.read_scenario(json.dumps({"until": "11m", "usage": usage}))

    findings = problems.found(add_on(), [problems.node("a"), problems.node("b")], "metrics-missing", scenario=scenario)

    assert [finding.objects for finding in findings] == [["b"]] * raised


@pytest.mark.parametrize(
    ("name", "flag", "severities"),
    [
        ("volcano", "percentage-nodes-to-find", []),
        ("volcano", "percentage-of-nodes-to-find", ["warning"]),
        ("volcano", "v", ["note"]),
        ("kube-scheduler", "percentage-nodes-to-find", ["note"]),
        ("yunikorn", "DISABLE_RESERVATION", []),
        ("yunikorn", "DISABLE_RESERVATIONS", ["warning"]),
    ],
)
def test_a_flag_that_no_run_reads_is_said(name, flag, severities):
    findings = scheduler.lint(scheduler.Setup(scheduler=name, flags={flag: "1"}))

    assert [finding.severity for finding in findings if finding.code == "flag-ignored"] == severities
