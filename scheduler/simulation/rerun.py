"""Runs a run again as far as a decision or a moment, for the questions that its log alone cannot answer."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Self, overload

from msgspec import Struct

from scheduler.config.resolved import Resolved
from scheduler.errors import InputError
from scheduler.framework.scheduler import Options
from scheduler.model.cluster import Cluster
from scheduler.model.log import Op, Step
from scheduler.model.result import Explanation, Moment
from scheduler.scenario.schema import Scenario
from scheduler.simulation.decisions import OUTDATED, PodQuestion, explain_pod
from scheduler.simulation.log_index import NOT_CHANGES, Decision
from scheduler.simulation.moments import moment_of
from scheduler.simulation.simulation import Simulation


class RunInputs(NamedTuple):
    cluster: Cluster
    """As `prepare_run` returns it."""
    config: Resolved
    scenario: Scenario | None
    options: Options


class MomentQuestion(Struct, frozen=True):
    at: float


Question = PodQuestion | MomentQuestion


class Position(NamedTuple):
    """How far a rerun has got."""

    steps: int
    seconds: float | None
    """None in a plain run."""

    def precedes(self, question: Question) -> bool:
        """Whether a rerun that is here can still stop where the question needs it to."""
        if isinstance(question, PodQuestion) and question.decision:
            return self.steps <= question.decision.index
        return question.at is None or (self.seconds is not None and self.seconds <= question.at)


class LogMismatchError(Exception):
    """The rerun did not take the logged step at the logged place."""


class Rerun:
    """It may be given its question while it runs, from `tick`."""

    def __init__(self, inputs: RunInputs, tick: Callable[[], None] = lambda: None) -> None:
        self._inputs = inputs
        self._simulation = Simulation(
            inputs.cluster, inputs.config, inputs.scenario, replace(inputs.options, tick=tick)
        )
        self._log = self._simulation.state.log = _StoppingLog(self._simulation.state.log)

    @property
    def position(self) -> Position:
        timeline = self._simulation.timeline
        return Position(len(self._log), timeline.clock.now if timeline else None)

    def stop_at(self, question: Question, *, by_index: bool = True) -> None:
        """Unless `by_index`, a decision is found by the moves before it, which an earlier release's log agrees on."""
        timeline = self._simulation.timeline
        if timeline and question.at is not None:
            timeline.until = min(timeline.until, question.at)
        if isinstance(question, PodQuestion) and (decision := question.decision):
            self._simulation.state.explained = question.pod
            if by_index:
                self._log.stops = lambda _: len(self._log) == decision.index
            else:
                self._log.stops = lambda step: self._is_decision(step, question.pod, decision)

    def run(self, until: float | None = None) -> None:
        with suppress(_ReachedError):
            self._simulation.run(until)

    def answer(self, question: Question) -> Explanation | Moment:
        """Call it once, after `run`."""
        simulation, (_, config, scenario, options) = self._simulation, self._inputs
        if isinstance(question, MomentQuestion):
            until = scenario.until if scenario else None
            return moment_of(simulation, question.at if until is None else min(question.at, until))
        state, pod, reached = simulation.state, question.pod, self._log.reached
        if question.decision and not (reached and self._is_decision(reached, pod, question.decision)):
            raise LogMismatchError
        if question.decision is None and pod not in state.pods:
            for member in state.uncreated_pods:
                if member.key == pod:
                    state.create(member)
        return explain_pod(simulation.scheduler, config, options.demand, question)

    def _is_decision(self, step: Step, pod: str, decision: Decision) -> bool:
        """Whether the step, which is about to be taken, is the decision."""
        is_on_pod = step[1] == pod or (decision.op is Op.FAIL and not step[1])
        return (
            step[0] is decision.op
            and is_on_pod
            and self._log.changes == decision.changes
            and self.position.seconds in (None, decision.at)
        )


@overload
def run_again(inputs: RunInputs, question: PodQuestion) -> Explanation: ...
@overload
def run_again(inputs: RunInputs, question: MomentQuestion) -> Moment: ...
def run_again(inputs: RunInputs, question: Question) -> Explanation | Moment:
    """Answer the question by running from the start."""
    for by_index in (True, False):
        rerun = Rerun(inputs)
        rerun.stop_at(question, by_index=by_index)
        rerun.run(question.at)
        with suppress(LogMismatchError):
            return rerun.answer(question)
    raise InputError(OUTDATED)


class _ReachedError(Exception):
    """Raised to stop a run at the decision to explain."""


class _StoppingLog(list[Step]):
    """A log that stops its run just before a step, since the state logs each step before it takes it."""

    stops: Callable[[Step], bool] | None = None
    reached: Step | None = None

    def __init__(self, steps: list[Step]) -> None:
        super().__init__(steps)
        self.changes = sum(step[0] not in NOT_CHANGES for step in steps)

    def append(self, step: Step) -> None:
        if self.stops and self.stops(step):
            self.stops, self.reached = None, step
            raise _ReachedError
        if not self.reached and step[0] not in NOT_CHANGES:
            self.changes += 1
        super().append(step)

    def __iadd__(self, steps: Iterable[Step]) -> Self:  # type: ignore[override, misc]
        for step in steps:
            self.append(step)
        return self
