import json

import pytest

from console.cli import main
from tests.support.samples import SPREAD
from tests.support.timelines import EXPELLED, node, replicas


@pytest.fixture
def simulate(tmp_path, capsys, monkeypatch):
    def run(*arguments, **files):
        monkeypatch.chdir(tmp_path)
        cluster = json.dumps([node("a"), node("b"), *replicas("ReplicaSet", "web", "a")])
        for name, text in {"cluster": cluster, "config": SPREAD, **files}.items():
            (tmp_path / name).write_text(text)
        status = main(["simulate", "cluster", "--config", "config", *arguments])
        return status, *capsys.readouterr()

    return run


def test_a_scenarios_events_are_in_the_result_and_the_report(simulate):
    scenario = "until: 30m\nevents:\n- {at: 1m, fail: a}\n"

    result = json.loads(simulate("--scenario", "day", "--json", day=scenario)[1])
    report = simulate("--scenario", "day", day=scenario)[1]

    [binding] = [event for event in result["events"] if event["kind"] == "placed"]
    assert (binding["at"], binding["node"]) == (60 + EXPELLED, "b")
    assert result["placements"] == {binding["pod"]: "b"}
    assert "lab/web: recovered after 5m50s" in report


def test_a_trace_is_replayed(simulate):
    report = simulate("--trace", "jobs", jobs="arrival,duration,cpu\n0,60,4\n0,60,4\n")[1]

    assert "all queues: 2 of 2 jobs started, median 30s, 95th percentile 1m, makespan 2m" in report


@pytest.mark.parametrize(
    ("option", "text"),
    [("--scenario", "events: [{at: 1m, delete: lab/nothing}]"), ("--trace", "a,b\n"), ("--descheduler", "")],
)
def test_bad_input_names_its_file(simulate, option, text):
    status, _, error = simulate(option, "faulty", faulty=text)

    assert status == 2
    assert "faulty:" in error
