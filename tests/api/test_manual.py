import json
import os
import re
import subprocess
from pathlib import Path

from tests.support.programs import require
from tests.support.samples import SPREAD, TWO_NODES


def test_the_manuals_recipe_lists_the_pending_pod(console, tmp_path):
    require("curl")
    require("jq")
    recipe = re.search(r"```sh\n(.*?)```", (Path(__file__).parents[2] / "docs/api.md").read_text(), re.DOTALL)[1]
    (tmp_path / "cluster.json").write_bytes(TWO_NODES)
    (tmp_path / "config.yaml").write_text(SPREAD)
    env = os.environ | {"URL": console.url, "TOKEN": console.api.headers["Authorization"].split()[1]}

    printed = subprocess.check_output(["bash", "-eo", "pipefail", "-c", recipe], cwd=tmp_path, env=env)

    assert [row["pod"] for row in json.loads(printed)["results"]] == ["lab/large"]
