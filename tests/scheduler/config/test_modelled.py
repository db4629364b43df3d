"""docs/modelled.md: its tables, its claims, and its steps for adding a scorer."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated

import pytest

import scheduler
from scheduler.config.arguments import Argument, SupportLevel
from scheduler.config.controls import Slider
from scheduler.config.entries import Entry
from scheduler.framework.interface import MAX_NODE_SCORE, Score
from scheduler.schedulers.kube import plugins as kube_plugins
from scheduler.schedulers.volcano.plugins import registry as volcano_plugins
from scheduler.schedulers.volcano.plugins.base import VolcanoPlugin
from scheduler.setups import get_spec
from scheduler.standings import with_tables
from tests.scheduler.config import lint_cases
from tests.scheduler.config.configs import faults, kube, setup_of, volcano
from tests.support.builders import gang, node, pod, queue
from tests.support.runs import placed, run

ROOT = Path(__file__).parents[3]


def test_the_tables_are_the_code_s():
    page = (ROOT / "docs/modelled.md").read_text()

    assert page == with_tables(page), "run: python -m scheduler.standings docs/modelled.md"


def test_the_manual_lists_every_finding():
    page = (ROOT / "docs/configs.md").read_text()

    assert {
        code for code, *_ in (*lint_cases.VOLCANO.values(), *lint_cases.KUBE.values()) if f"`{code}`" not in page
    } == set()


@cache
def recorded_rows(name):
    configs = (ROOT / "tests/conformance/cases").glob(f"{name.partition('-')[0]}-*/config.yaml")
    return [row for path in configs for row in scheduler.effective(setup_of(path.read_text(), flavour="upstream"))]


@pytest.mark.parametrize("name", scheduler.VERSIONS)
def test_only_what_a_recording_sets_is_called_recorded(name):
    written = [row for row in recorded_rows(name) if row.origin != "default"]
    for table in get_spec(name).tables.values():
        for plugin, entry in table.items():
            if entry.support is SupportLevel.RECORDED and name != "kube-scheduler":
                assert any(plugin in str(row.used).split(", ") for row in written), plugin
            for argument in entry.documented():
                if argument.support is SupportLevel.RECORDED:
                    start, _, end = argument.key.partition("NAME")
                    own = [row.key for row in written if f"[{plugin}]" in row.key]
                    assert any(f".{start}" in key and key.endswith(end) for key in own), (plugin, argument.key)


@dataclass(frozen=True)
class Smallest:
    """Prefer the nodes with the fewest cores."""

    weight: Annotated[int, Slider("Small nodes", 0, 100)]

    def score(self, pod, state):
        cores = state.nodes.allocatable["cpu"]
        return Score(lambda at: MAX_NODE_SCORE * (1 - cores[at] / cores.max()))


NEW = {
    "volcano": (
        volcano_plugins.PLUGINS,
        "smallest",
        VolcanoPlugin(
            SupportLevel.SOURCE, scorers={"smallest": Entry(Smallest, weight=Argument("smallest.weight", 0))}
        ),
        volcano("nodeorder", "smallest"),
        gang("job", 1),
    ),
    "kube-scheduler": (
        kube_plugins.PLUGINS,
        "Smallest",
        kube_plugins.KubePlugin(SupportLevel.SOURCE, scorers={"Smallest": Entry(Smallest, weight=1)}, default=None),
        kube(),
        pod("p"),
    ),
}


@pytest.mark.parametrize("name", NEW)
def test_a_class_and_a_table_entry_give_a_slider_that_moves_pods(name, monkeypatch):
    table, plugin, entry, setup, work = NEW[name]
    monkeypatch.setitem(table, plugin, entry)
    objects = [node("large", 16), node("small", 4), queue("default"), work]

    (slider,) = [control for control in scheduler.controls(setup) if control.scorer == plugin]
    edited = scheduler.edit(setup, {slider.id: 10})

    assert (slider.kind, slider.label, slider.value, slider.high) == ("slider", "Small nodes", 0, 100)
    assert [list(placed(run(side, *objects)).values()) for side in (setup, edited)] == [["large"], ["small"]]
    assert faults(edited) == []
    assert f"**{plugin}**" in with_tables("")
