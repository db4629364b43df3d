"""What an approver confirms before a rollout or a rollback writes to a cluster."""

from dataclasses import dataclass

from console.live.targets import diffs
from console.live.targets.edits import Side
from console.rollouts import history, validity
from console.rollouts.models import ChangeRequest
from console.serialisation import digest

DIALOG_LINES, DIALOG_CHARACTERS = 24, 1200
"""The most that a browser's confirmation dialog shows without cutting it."""


@dataclass(frozen=True)
class Confirmation:
    title: str
    address: str
    diff: str
    restart: list[str]
    state: str
    """A hash of all that the writes depend on. The form sends it back, and nothing is written if it has changed."""

    @classmethod
    def of(cls, change: ChangeRequest, *, back: bool) -> "Confirmation":
        plan, latest, cluster = validity.shown_plan(change), change.latest_rollout, change.cluster
        goal: Side = "before" if back else "after"
        restored = (
            {state.object for state in history.object_states(latest) if state.holds == "before"} if latest else set()
        )
        address = cluster.address if cluster else ""
        progress = [str(latest.pk), latest.state, latest.stored_journal] if latest else None
        return cls(
            title=f"Roll {'back' if back else 'out'} {change.revision} on {cluster or change.cluster_name}",
            address=address,
            diff=diffs.diff(plan, goal=goal, without=restored if back else ()),
            restart=plan.restart.get(goal, []),
            state=digest([change.seal, change.stage, goal, address, progress]),
        )

    @property
    def question(self) -> str:
        """The text of the dialog. Empty if it is too long, so that a page must ask instead."""
        where = f" ({self.address})" if self.address else ""
        restart = f"\nThe scheduler then needs a restart. {' '.join(self.restart)}" if self.restart else ""
        text = f"{self.title}{where}? This is written to the cluster now:\n\n{self.diff}{restart}"
        return text if text.count("\n") <= DIALOG_LINES and len(text) <= DIALOG_CHARACTERS else ""
