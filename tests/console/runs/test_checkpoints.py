"""Answers from a run's checkpoints, which are real processes."""

import math
import os
import signal

import pytest

import scheduler
from console.runs import checkpoints
from console.runs.checkpoints import Checkpoints
from console.serialisation import pack
from scheduler.errors import InputError
from scheduler.simulation.explanation import Explainer
from scheduler.simulation.rerun import MomentQuestion, Rerun, run_again
from tests.support.mixed_clusters import mixed_cluster
from tests.support.programs import wait_until
from tests.support.timelines import KUBE, SCHEDULERS, inputs


@pytest.fixture
def start(monkeypatch):
    """Call it for a random timed run's explainer, its pods and its checkpoints, one at each tick."""
    monkeypatch.setattr(checkpoints, "SPACING_SECONDS", 0)
    started = []

    def start(seed=1, family=KUBE, memory=2**40):
        objects, fields = mixed_cluster(seed, family)
        cluster, setup, scenario = inputs(objects, family=family, **fields)
        run = scheduler.simulate(cluster, setup, scenario=scenario, diagnosed=False)
        explainer = Explainer(cluster, setup, run.log, scenario=scenario)
        started.append(Checkpoints(explainer.inputs, len(explainer.log), memory))
        return explainer, list(run.result.placements), started[-1]

    yield start
    for each in started:
        each.close()
        wait_until(lambda each=each: each.has_ended, "the rerun process to end")


@pytest.fixture
def steps_skipped(monkeypatch, tmp_path):
    """Call it for how far the run had got at the checkpoint that gave the last answer."""
    note, stop_at = tmp_path / "steps", Rerun.stop_at

    def noting(rerun, question):
        note.write_text(str(rerun.position.steps))
        stop_at(rerun, question)

    monkeypatch.setattr(Rerun, "stop_at", noting)
    return lambda: int(note.read_text())


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize("seed", [1, 3])
def test_a_checkpoint_answers_as_a_run_from_the_start_does(start, seed, family):
    explainer, pods, kept = start(seed, family)
    questions = [*map(MomentQuestion, (1000, 60, 0, 10, 135)), *map(explainer.question, pods[::4])]

    for question in questions:
        assert kept.ask(question, math.inf) == pack(run_again(explainer.inputs, question))


@pytest.mark.parametrize(("memory", "is_near"), [(2**40, True), (1, False)])
def test_a_late_moment_starts_from_a_late_checkpoint_if_the_memory_allows(steps_skipped, start, memory, is_near):
    explainer, _, kept = start(memory=memory)

    assert kept.ask(MomentQuestion(470), math.inf)
    assert (steps_skipped() > len(explainer.log) / 2) == is_near


def test_a_question_that_has_no_answer_raises_and_leaves_the_checkpoints_whole(start):
    explainer, _, kept = start()

    with pytest.raises(InputError, match="no pod lab/nobody"):
        kept.ask(explainer.question("lab/nobody"), math.inf)
    assert kept.ask(MomentQuestion(5), math.inf)


def test_a_question_does_not_outwait_its_patience(start, monkeypatch):
    run = checkpoints._RerunProcess.run

    def run_once_asked(process):
        process._parent.poll(None)
        run(process)

    monkeypatch.setattr(checkpoints._RerunProcess, "run", run_once_asked)
    _, _, kept = start()

    assert kept.ask(MomentQuestion(470), -1) is None
    assert kept.ask(MomentQuestion(470), math.inf)


def test_an_answering_process_that_dies_gives_no_answer(start, monkeypatch):
    monkeypatch.setattr(Rerun, "answer", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    _, _, kept = start()

    assert kept.ask(MomentQuestion(5), math.inf) is None
    assert not kept.has_ended


def test_idle_checkpoints_end(start, monkeypatch):
    monkeypatch.setattr(checkpoints, "IDLE_SECONDS", 0)
    _, _, kept = start()

    wait_until(lambda: kept.has_ended, "the rerun process to end")
    assert kept.ask(MomentQuestion(5), math.inf) is None
