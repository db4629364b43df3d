"""What the answers to all questions of capacity have in common."""

from collections.abc import Iterable

from msgspec import Struct

from scheduler.model.result import Result
from scheduler.snapshot.scenario import Scenario, write_scenario

NO_ANSWER = "No answer: something that is not modelled could change it."


class CitedRun(Struct, frozen=True):
    """A run that an answer rests on. Its scenario repeats it on the same snapshot, config and seed."""

    title: str
    scenario: str
    """As YAML. It includes the scenario that the question was asked with."""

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


def features_of(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(entry.feature for result in results for entry in result.unmodelled))
