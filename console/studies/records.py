"""What a study stores of its question and its answer."""

from typing import Literal

from msgspec import Struct

from scheduler.analysis.comparison import DEFAULT_SEEDS, Comparison
from scheduler.analysis.copies import Capacity
from scheduler.analysis.goals import Goal
from scheduler.analysis.making_room import Rearrangement
from scheduler.analysis.shrinking import SpareNodes
from scheduler.analysis.sizing import NodesNeeded
from scheduler.analysis.tuning import Trial, Tuning

FORMAT = 1

Asked = Literal["copies", "nodes", "spare", "room"]
ASKED: dict[Asked, str] = {
    "copies": "How many more copies of a workload fit?",
    "nodes": "How many more nodes would place all that is pending?",
    "spare": "Which nodes could go?",
    "room": "Which jobs must move for a gang to fit?",
}


class Case(Struct, frozen=True):
    """A scenario as it was when the study was asked for. Both are empty for the snapshot as it is."""

    name: str = ""
    text: str = ""


class StudyQuestion(Struct, frozen=True, kw_only=True, omit_defaults=True):
    cases: tuple[Case, ...]
    seed: int = 0
    inflate: float | None = None
    seeds: int = DEFAULT_SEEDS
    """Of a comparison."""
    goal: Goal | None = None
    """Of a search."""
    asked: Asked | None = None
    name: str = ""
    manifests: str = ""
    """A question of capacity is about something that the snapshot has by that name, or these, redacted."""


class CaseComparison(Comparison, kw_only=True):
    scenario: str


class StudyAnswer(Struct, kw_only=True):
    """Only the fields of the study's kind are filled. `comparisons` and `trials` grow while it runs."""

    comparisons: list[CaseComparison] = []
    trials: list[Trial] = []
    tuning: Tuning | None = None
    """Its own list of trials is left empty."""
    copies: Capacity | None = None
    nodes: NodesNeeded | None = None
    spare: SpareNodes | None = None
    room: Rearrangement | None = None

    @property
    def capacity(self) -> Capacity | NodesNeeded | SpareNodes | Rearrangement | None:
        return self.copies or self.nodes or self.spare or self.room
