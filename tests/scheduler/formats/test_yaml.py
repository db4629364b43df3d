"""Snapshots and configs type YAML alike. The values are those of `kubectl label --local -o json`, 1.34."""

import pytest
import yaml

import scheduler
from scheduler.config.tree import parse
from scheduler.formats.decoding import parse_documents
from scheduler.formats.yaml_scalars import Dumper


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("[y, N, on, 'y', ~, =]", [True, False, True, "y", None, "="]),
        ("[1e3, 12e03, 1e-3, .5, 1_0.5, 1e400]", [1000, 12000, 0.001, 0.5, 10.5, "1e400"]),
        ("[010, 0o7, 0x1F, 08, -0b11, 1_000, _1, ._5]", [8, 7, 31, 8, -3, 1000, "_1", "._5"]),
        ("[1:30, 2026-01-01, 2026-01-01 10:00:00]", ["1:30", "2026-01-01", "2026-01-01 10:00:00"]),
        ('[!!str 1, !!int "1", !other 1, !!null ""]', ["1", 1, "1", None]),
        ("{k: own, <<: {k: merged}}", {"k": "merged"}),
        ("{<<: {k: merged}, k: own}", {"k": "own"}),
        ("{<<: [{k: first}, {k: second}]}", {"k": "first"}),
    ],
)
def test_both_readers_agree_with_kubectl(written, value):
    text = f"v: {written}"

    assert parse_documents(text, "") == [parse(text)[0].plain()] == [{"v": value}]


def test_a_whole_number_with_an_exponent_can_be_a_count():
    assert type(parse_documents("replicas: 1e1", "")[0]["replicas"]) is int


def test_an_alias_is_a_copy():
    (document,) = parse_documents("a: &a {k: [1]}\nb: *a", "")

    assert document["a"] == document["b"]
    assert document["a"]["k"] is not document["b"]["k"]


def test_text_that_is_written_stays_text():
    value = {"y": ["n", "1e3", "08", "0o7", "1:30", "yes", "", "plain"]}

    assert parse_documents(yaml.dump(value, Dumper=Dumper), "") == [value]


def test_a_scenario_that_the_first_release_stored_keeps_its_bare_text():
    assert scheduler.read_scenario("version: 1\nremove_nodes:\n- n\n- 12e3\n").remove_nodes == ("n", "12e3")
    with pytest.raises(scheduler.InputError, match="put it in quotes"):
        scheduler.read_scenario("version: 1\nremove_nodes: [n]\n")
