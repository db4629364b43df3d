"""Why a pod went where it did: a run's decision, or a real scheduler's, is filtered and scored again."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import to_builtins

from scheduler.admission.chain import admitted
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.framework.scheduler import Options
from scheduler.model.cluster import Cluster
from scheduler.model.log import Log, Op
from scheduler.model.result import Explanation
from scheduler.scenario.schema import Scenario
from scheduler.setups import resolve, start_scheduler
from scheduler.simulation.decisions import PodQuestion, explain_pod, scores_by_node
from scheduler.simulation.inputs import is_timed, prepare_run
from scheduler.simulation.log_index import LogIndex
from scheduler.simulation.rerun import RunInputs, run_again
from scheduler.simulation.state_from_log import LoggedStates

# Rebuilding a state of this many templates takes about a fifth of a second.
_COSTLY_STATE = 20_000


def explain(
    cluster: Cluster,
    setup: Setup,
    log: bytes,
    pod: str,
    *,
    scenario: Scenario | None = None,
    seed: int = 0,
    at: float | None = None,
    prefer: Mapping[str, str] | None = None,
    compared: Sequence[Setup] = (),
) -> Explanation:
    """Explain the last decision on a pod, or the last by `at` seconds, given the inputs and the log of its run."""
    return Explainer(cluster, setup, log, scenario=scenario, seed=seed, prefer=prefer, compared=compared).explain(
        pod, at
    )


class Explainer:
    """Explains any number of one run's decisions, and prepares its inputs and its log only once."""

    def __init__(
        self,
        cluster: Cluster,
        setup: Setup,
        log: bytes,
        *,
        scenario: Scenario | None = None,
        seed: int = 0,
        prefer: Mapping[str, str] | None = None,
        compared: Sequence[Setup] = (),
    ) -> None:
        cluster, config, demand = prepare_run(cluster, setup, scenario, compared)
        self.inputs = RunInputs(cluster, config, scenario, Options(seed=seed, prefer=prefer, demand=demand))
        self.log = LogIndex(Log.decode(log))
        self._is_timed = is_timed(config, scenario)

    def explain(self, pod: str, at: float | None = None) -> Explanation:
        question, inputs = self.question(pod, at), self.inputs
        if self.needs_rerun(pod):
            return run_again(inputs, question)
        decision = question.decision
        scheduler = self._states.scheduler_after(decision.index if decision else self.log.steps_by(at), pod)
        return explain_pod(scheduler, inputs.config, inputs.options.demand, question)

    def prepare(self) -> None:
        """Do now what the first question would, if the log is enough to answer it."""
        self._states.scheduler_after(len(self.log), self.log.keys[-1] if self.log.keys else "")

    def question(self, pod: str, at: float | None = None) -> PodQuestion:
        evictions = [] if self._is_timed else list(self.log.evictions(pod, at))
        return PodQuestion(pod=pod, at=at, decision=self.log.last_decision(pod, at), evictions=evictions)

    def needs_rerun(self, pod: str) -> bool:
        """Whether the log is not enough to rebuild the state at the pod's decision."""
        cluster = self.inputs.cluster
        if self.always_needs_rerun or pod in cluster.refused:
            return True
        # The log has nothing of a victim's replacement that awaits its job's admission.
        deleted = any(op is Op.DELETE for _, op, _ in self.log.steps_of(pod))
        return deleted and any(original.key == pod and original.node for original in cluster.pods)

    @cached_property
    def always_needs_rerun(self) -> bool:
        """The log has only the names of the pods that a run makes up, such as placeholders and replacements."""
        cluster = self.inputs.cluster
        if self._is_timed or any(pod.start_rule for pod in cluster.pods) or self.log.keys_with(Op.REFUSE):
            return True
        created = self.log.keys_with(Op.CREATE)
        return len({pod.key for pod in cluster.uncreated_pods}.intersection(created)) < len(created)

    @property
    def is_slow_to_rebuild(self) -> bool:
        return self._states.cost >= _COSTLY_STATE

    @cached_property
    def _states(self) -> LoggedStates:
        return LoggedStates(self.inputs.cluster, self.inputs.config, self.inputs.options, self.log)


def replay(cluster: Cluster, setup: Setup, decisions: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Filter and score each decision's `pod`, then put it on its `node`. A new value of `cycle` begins a cycle."""
    scheduler = start_scheduler(admitted(cluster), resolve(setup, cluster), Options())
    state, names = scheduler.state, scheduler.state.nodes.names
    answers = []
    for index, decision in enumerate(decisions):
        key, node = decision["pod"], decision.get("node")
        pod = state.unbound.get(key)
        if pod is None or not scheduler.serves(pod):
            raise InputError(f"this scheduler has no pending pod {key}", place=f"[{index}].pod")
        if node and node not in state.nodes.row:
            raise InputError(f"there is no node {node}", place=f"[{index}].node")
        if not index or decision.get("cycle") != decisions[index - 1].get("cycle"):
            scheduler.open_cycle(cluster.now)
        evaluation = scheduler.evaluate(pod)
        unscored = {names[row]: {"scores": {}, "total": 0.0} for row in evaluation.feasible.tolist()}
        nodes = unscored | to_builtins(scores_by_node(evaluation, names))
        answers.append({"pod": key, "nodes": nodes, "message": evaluation.message})
        if node:
            state.bind(pod, state.nodes.row[node])
    return answers
