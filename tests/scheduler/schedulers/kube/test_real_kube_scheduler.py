"""A real kube-scheduler refuses the configs that we call fatal, and takes the others."""

import json
import subprocess

import pytest

import scheduler
from tests.scheduler.config import lint_cases
from tests.scheduler.config.configs import FULL_KUBE, GPUS, codes, faults, kube, setup_of, text_of, values
from tests.support.plane import program, running_plane

pytestmark = [pytest.mark.control_plane, pytest.mark.slow]

CASES = lint_cases.KUBE | lint_cases.KUBE_INCURABLE


@pytest.fixture(scope="module")
def start():
    """Builds a config's profiles, and gives the config with its defaults, or None if the scheduler refuses it."""
    with running_plane() as plane:
        connection = json.dumps({"kubeconfig": str(plane.kubeconfig())})
        given, written = plane.folder / "given.yaml", plane.folder / "written.yaml"

        def start(setup):
            given.write_text(f"{text_of(setup)}\nclientConnection: {connection}\n")
            flags = (f"--config={given}", f"--write-config-to={written}", "--secure-port=0")
            ended = subprocess.run([program("kube-scheduler"), *flags], capture_output=True, timeout=60)
            return None if ended.returncode else written.read_text()

        yield start


@pytest.mark.parametrize("name", CASES)
def test_it_refuses_what_we_call_fatal(start, name):
    for setup in CASES[name][1:]:
        assert (start(setup) is None) is (lint_cases.FATAL in codes(setup))


@pytest.mark.parametrize("setup", [kube(), setup_of(FULL_KUBE, version="1.34.3")], ids=["stock", "full"])
def test_its_defaults_are_ours(start, setup):
    defaulted = setup_of(start(setup), version="1.34.3")

    assert scheduler.resolve(defaulted).profiles == scheduler.resolve(setup).profiles
    assert values(defaulted) == values(setup)
    assert faults(defaulted) == []


def test_it_takes_every_preset(start):
    for preset in scheduler.presets(kube()):
        assert start(scheduler.apply_preset(setup_of(FULL_KUBE), preset.id, GPUS))
