import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.advice import troubles
from tests.support.samples import dump

STOCK = troubles.STOCK.documents[0].text


def command(name, tmp_path, objects, config=STOCK):
    (tmp_path / "cluster.json").write_bytes(dump(*objects))
    (tmp_path / "config.yaml").write_text(config)
    words = [Path(sys.executable).with_name("weighbridge"), name, "cluster.json", "--config", "config.yaml", "--json"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, check=False)
    return done.returncode, [each for each in json.loads(done.stdout)["findings"] if each["severity"] != "note"]


@pytest.mark.parametrize("name", ["lint", "simulate"])
def test_both_commands_give_the_clusters_findings(name, tmp_path):
    status, findings = command(name, tmp_path, troubles.training())

    assert (status, [each["code"] for each in findings]) == (0, ["gang-selector-overlap"])
    assert "NotIn" in findings[0]["cure"]["diff"]


def test_a_config_that_is_refused_is_a_finding_and_no_run(tmp_path):
    status, findings = command("lint", tmp_path, troubles.training(), STOCK.replace("backfill", "backfil"))

    assert (status, findings[0]["code"]) == (1, "config-fatal")
