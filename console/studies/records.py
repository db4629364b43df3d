"""What a study stores of its question and its answer."""

from typing import Literal
from uuid import UUID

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
USUAL_LIMITS = ("pods_pending", "gangs_pending", "evictions", "nodes_used", "busiest_node_share", "busiest_zone_share")
"""The metrics that the search's form offers to keep no worse than today."""


class Case(Struct, frozen=True):
    """A scenario as it was when the study was asked for. Both are empty for the snapshot as it is."""

    name: str = ""
    text: str = ""
    scenario: UUID | None = None
    """Its id, if that was recorded. It may have been edited or deleted since."""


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


class Means(Struct, kw_only=True):
    """A metric on each side, and the least and the most that it changed on any one seed."""

    a: float
    b: float
    least: float
    most: float


class UnjudgedSeeds(Struct, kw_only=True):
    """The seeds on which both sides had run when a comparison was cancelled."""

    scenario: str
    seeds: int
    metrics: dict[str, Means]
    unmodelled: list[str]


class StudyAnswer(Struct, kw_only=True):
    """Only the fields of the study's kind are filled. `comparisons` and `trials` grow while it runs."""

    comparisons: list[CaseComparison] = []
    unjudged: UnjudgedSeeds | None = None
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
