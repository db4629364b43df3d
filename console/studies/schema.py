"""The stored form of a study's question and answer."""

from typing import Literal
from uuid import UUID

from msgspec import Struct

from scheduler.analysis.capacity.copies import Capacity
from scheduler.analysis.capacity.nodes_needed import NodesNeeded
from scheduler.analysis.capacity.rearrangement import Rearrangement
from scheduler.analysis.capacity.spare_nodes import SpareNodes
from scheduler.analysis.compare.comparison import DEFAULT_SEEDS, Comparison
from scheduler.analysis.tune.goals import LARGE_JOBS, Goal
from scheduler.analysis.tune.tuning import Trial, Tuning

FORMAT = 1

Asked = Literal["copies", "nodes", "spare", "room"]
CAPACITY_QUESTIONS: dict[Asked, str] = {
    "copies": "How many more copies of a workload fit?",
    "nodes": "How many more nodes would place all that is pending?",
    "spare": "Which nodes could go?",
    "room": "Which jobs must move for a gang to fit?",
}
USUAL_LIMITS = (
    "pods_pending",
    "gangs_pending",
    LARGE_JOBS,
    "evictions",
    "nodes_used",
    "busiest_node_share",
    "busiest_zone_share",
)
"""The metrics that the search's form offers to keep no worse than today."""


class Case(Struct, frozen=True):
    """A scenario as it was when the study was asked for. Both are empty for the snapshot as it is."""

    name: str = ""
    text: str = ""
    scenario: UUID | None = None
    """The scenario's id, if it was recorded. The scenario may have been edited or deleted since."""


class StudyQuestion(Struct, frozen=True, kw_only=True, omit_defaults=True):
    cases: tuple[Case, ...]
    seed: int = 0
    inflate: float | None = None
    seeds: int = DEFAULT_SEEDS
    """For a comparison."""
    goal: Goal | None = None
    """For a search."""
    asked: Asked | None = None
    name: str = ""
    manifests: str = ""
    """A capacity question is about the object called `name` in the snapshot, or about these redacted manifests."""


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
    """Its `trials` is left empty, since they are stored above."""
    copies: Capacity | None = None
    nodes: NodesNeeded | None = None
    spare: SpareNodes | None = None
    room: Rearrangement | None = None

    @property
    def capacity(self) -> Capacity | NodesNeeded | SpareNodes | Rearrangement | None:
        return self.copies or self.nodes or self.spare or self.room
