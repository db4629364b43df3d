"""What `weighbridge simulate` says beside its numbers, and `--prefer`."""

import json

import pytest

from console.cli import main
from tests.support.builders import deployment, kube_object, node, pod_manifest, pod_spec


@pytest.fixture
def simulate(tmp_path, capsys):
    def run(*objects, **files):
        (tmp_path / "dump.json").write_text(json.dumps([node("left"), node("right"), pod_manifest("web"), *objects]))
        for option, content in files.items():
            (tmp_path / option).write_text(json.dumps(content))
        options = [f"--{option}={tmp_path / option}" for option in files]
        return main(["simulate", str(tmp_path / "dump.json"), *options]), *capsys.readouterr()

    return run


def test_a_plain_dump_needs_no_option_and_has_no_mark(simulate):
    status, out, _ = simulate()

    assert (status, out.count("1 pod placed"), out.count("*"), out.count("rest on")) == (0, 1, 0, 0)


def test_placements_that_rest_on_what_is_not_modelled_are_marked(simulate):
    _, out, _ = simulate(deployment("boxed", 2, pod_spec(runtimeClassName="kata")))

    assert out.splitlines()[2] == "2 of these placements rest on something that is not modelled (*)."
    assert [line.partition(" *: ")[0] for line in out.splitlines() if " *: " in line] == ["  lab/boxed"]
    assert "  lab/web: " in out
    assert "RuntimeClass" in out.partition("can decide the outcome\n")[2].splitlines()[0]


def test_an_entry_that_names_no_pod_marks_all_the_numbers(simulate):
    _, out, _ = simulate(kube_object("argoproj.io/v1alpha1", "Workflow", "nightly"))

    assert out.splitlines()[2].startswith("All of these numbers rest on something that is not modelled")


@pytest.mark.parametrize("name", ["left", "right"])
def test_prefer_breaks_a_tie(simulate, name):
    assert f"lab/web: {name}" in simulate(prefer={"lab/web": name})[1]


def test_prefer_may_name_a_pod_that_the_scenario_adds(simulate):
    assert simulate(prefer={"lab/new": "left"}, scenario={"add": [pod_manifest("new")]})[0] == 0


@pytest.mark.parametrize(
    ("prefer", "message"),
    [
        ({"web": "left"}, "a key is a pod's namespace/name"),
        ({"lab/wbe": "left"}, "there is no pod lab/wbe; did you mean lab/web?"),
        ({"lab/web": "lefty"}, "lab/web: there is no node lefty; did you mean left?"),
    ],
)
def test_prefer_refuses_an_unknown_name(simulate, prefer, message):
    status, out, err = simulate(prefer=prefer)

    assert (status, out) == (2, "")
    assert message in err
