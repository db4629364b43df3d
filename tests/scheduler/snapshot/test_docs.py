import re
from pathlib import Path

from scheduler import limits
from scheduler.scenario.text import read_scenario
from scheduler.snapshot.resources import KUBECTL_COMMANDS

DOCS = Path(__file__).parents[3] / "docs"


def test_every_limit_is_stated():
    stated = (DOCS / "limits.md").read_text()

    for limit in vars(limits).values():
        if isinstance(limit, limits.Limit):
            assert f"| {limit.most:,} | {limit.unit} |" in stated


def test_the_dump_command_is_the_consoles():
    assert KUBECTL_COMMANDS["kube-scheduler"] in (DOCS / "snapshots.md").read_text()


def test_the_scenarios_shown_are_valid():
    changes, events = map(
        read_scenario, re.findall(r"```yaml\n(.*?)```", (DOCS / "scenarios.md").read_text(), re.DOTALL)
    )

    assert (len(changes.add), len(events.events)) == (1, 5)
