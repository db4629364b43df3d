"""What all capacity questions share: their inputs, the runs that prove an answer, and the answer's fields."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct, structs

from scheduler.analysis.occupancy import unfinished_pods
from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod, workload_name
from scheduler.model.result import Result
from scheduler.model.scheduling_groups import gang_key
from scheduler.scenario.schema import Scenario
from scheduler.scenario.text import write_scenario
from scheduler.simulation.inputs import prepare
from scheduler.simulation.run import Progress, simulate


class CitedRun(Struct, frozen=True):
    """A run that an answer rests on. Its scenario repeats it on the same snapshot, config and seed."""

    title: str
    scenario: str
    """The scenario as YAML. It includes the one that the question was asked with."""

    @classmethod
    def of(cls, title: str, scenario: Scenario) -> "CitedRun":
        return cls(title, write_scenario(scenario))

    @property
    def file_stem(self) -> str:
        return self.title.lower().replace(",", "").replace(" ", "-")


class Answer(Struct, kw_only=True):
    schema: int = 1
    question: str = ""
    """Exactly what is answered."""
    message: str
    runs: list[CitedRun] = []
    withheld: list[str] = []
    """What is not modelled and could change the answer. If there is any, no answer is given."""
    unmodelled: list[str]


def unmodelled_features(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(entry.feature for result in results for entry in result.unmodelled))


@dataclass(frozen=True)
class Baseline:
    """The inputs of a capacity question. Each run applies a scenario to the snapshot, as a user's own run would."""

    snapshot: Cluster
    scenario: Scenario
    cluster: Cluster
    """The snapshot with the scenario applied."""
    setup: Setup
    config: Resolved
    family: str
    served: tuple[str, ...]
    seed: int
    progress: Progress | None

    @classmethod
    def of(
        cls, snapshot: Cluster, setup: Setup, scenario: Scenario | None, seed: int, progress: Progress | None
    ) -> "Baseline":
        scenario = scenario or Scenario()
        if scenario.events or scenario.until is not None or scenario.trace or scenario.descheduler:
            cause = "capacity is a question about one moment, so it takes no timed events, trace or descheduler"
            raise InputError(cause, "scenario")
        cluster, config = prepare(snapshot, setup, scenario)
        return cls(snapshot, scenario, cluster, setup, config, config.id.name, config.scheduler_names, seed, progress)

    def extended(self, **steps: Iterable[object]) -> Scenario:
        """The scenario with more entries under the given keys."""
        longer = {key: (*getattr(self.scenario, key), *entries) for key, entries in steps.items()}
        return structs.replace(self.scenario, **longer)

    def run(self, scenario: Scenario) -> Result:
        return self.run_on(self.snapshot, scenario)

    def run_on(self, cluster: Cluster, scenario: Scenario | None = None) -> Result:
        """Run on any cluster, for a step that no scenario can express."""
        run = simulate(cluster, self.setup, scenario=scenario, seed=self.seed, progress=self.progress, diagnosed=False)
        return run.result

    @cached_property
    def today(self) -> Result:
        return self.run(self.scenario)

    @cached_property
    def pods(self) -> dict[str, Pod]:
        return unfinished_pods(self.cluster)

    def harm(self, result: Result, apart: Collection[str] = ()) -> str:
        """A sentence on a pod that this run evicts or leaves pending and today's does not, or an empty string.

        Pods are counted by workload, since a workload's pods are interchangeable. Pending pods in `apart` do not count.
        """
        for sentence, now, today in (
            ("{pod} would be evicted.", self._evicted(result), self._evicted(self.today)),
            ("{pod} would be left pending: {why}.", _pending(result, apart), _pending(self.today, ())),
        ):
            for workload, keys in now.items():
                if len(keys) > len(before := today.get(workload, [])):
                    pod = next((key for key in keys if key not in before), keys[0])
                    return sentence.format(pod=pod, why=result.pending.get(pod, "").rstrip("."))
        return ""

    def _evicted(self, result: Result) -> dict[str, list[str]]:
        victims = defaultdict(list)
        for eviction in result.evictions:
            pod = self.pods.get(eviction.pod)
            victims[workload_name(pod) if pod else ""].append(eviction.pod)
        return victims


def why_pending(result: Result, pod: Pod) -> str:
    """The scheduler's message for a pending pod, followed by the arithmetic behind it."""
    job = result.jobs.get(gang_key(pod))
    return f"{result.pending.get(pod.key, '').rstrip('.')}. {job.arithmetic if job else ''}".strip()


def _pending(result: Result, apart: Collection[str]) -> dict[str, list[str]]:
    return {
        workload: [key for key in keys if key in result.pending and key not in apart]
        for workload, keys in result.workloads.items()
    }
