"""All that a change writes to a cluster."""

from msgspec import Struct

from console.live.targets.edits import Edit, Side
from console.live.targets.installation import Installation
from scheduler.snapshot.kinds import KUBE


class Plan(Struct, frozen=True, kw_only=True):
    format: int = 1
    scheduler: str
    flavour: str
    scheduler_names: tuple[str, ...]
    """The `schedulerName`s that it serves, on either side."""
    config: Edit
    """The ConfigMap that holds the config."""
    others: tuple[Edit, ...] = ()
    """Volcano's Queues, parents first; or the ConfigMap that would override YuniKorn's."""
    restart: dict[Side, list[str]] = {}
    """Why the scheduler must restart to take up each side; empty if it reloads."""
    version: str = ""
    """The scheduler's, by the cluster or else by the revision. Empty if neither tells."""
    installation: Installation | None = None
    """What the review rests on besides the objects."""

    @property
    def edits(self) -> tuple[Edit, ...]:
        """In the order of writing. The config goes last, so that it finds its queues in place."""
        return (*self.others, self.config)

    @property
    def written(self) -> list[Edit]:
        return [edit for edit in self.edits if edit.writes]

    @property
    def managed(self) -> list[Edit]:
        return [edit for edit in self.written if edit.manager]

    @property
    def target(self) -> str:
        """What one rollout at a time may work on, in one cluster. Only kube-scheduler rests on a single object."""
        return self.config.title if self.scheduler == KUBE else self.scheduler
