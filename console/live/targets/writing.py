"""Moving a plan's objects to one of its sides, so that a crash at any point loses nothing and repeats nothing."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from console.live.connection import FIELD_MANAGER, Connection
from console.live.errors import ClusterError, NotFoundError, RefusedError, UnreachableError, WriteConflictError
from console.live.targets.edits import QUEUE, Edit, Side, owned
from console.live.targets.plan import Plan
from scheduler.model.cluster import Manifest

TRIES = 5
"""Of one write, while others keep changing the object's other keys or the answer is lost."""


class DriftError(ClusterError):
    """The cluster no longer holds what the change was approved against."""


class Standing(Struct):
    """What is known of one object."""

    holds: Side | Literal["other"] = "before"
    intent: str = ""
    """The version at which a write was about to be sent. While this is set, that write may or may not stand."""
    written: datetime | None = None
    """By the API server's clock."""


class Journal(Struct):
    objects: dict[str, Standing] = {}
    """By title."""
    undoing: str = ""
    """The failure after which the writes are being undone."""
    drifted: bool = False

    @property
    def untouched(self) -> bool:
        return all(each.holds != "after" and not each.intent for each in self.objects.values())

    @property
    def unsure(self) -> bool:
        return any(each.intent for each in self.objects.values())


def read(connection: Connection, edit: Edit) -> Manifest | None:
    try:
        return connection.get(edit.path)
    except NotFoundError:
        return None


def drift(edit: Edit, live: Manifest | None, expected: Side) -> DriftError | None:
    if edit.holds(live, expected):
        return None
    since = "since the change was requested" if expected == "before" else "since it was rolled out"
    if live is None:
        return DriftError(f"{edit.title} has been deleted {since}.")
    if expected == "before" and edit.holds(live, "after"):
        return DriftError(f"{edit.title} has changed {since}: it already holds what this change would write.")
    return DriftError(f"{edit.title} has changed {since}.")


class Writer:
    """`record` must store the journal for good, or raise if this worker may no longer write.

    Its second argument is the edit whose write has just been found to stand, if any. `check` raises ClusterError if
    the change may not be written. It is asked just before the first write and the last.
    """

    def __init__(
        self,
        connection: Connection,
        plan: Plan,
        journal: Journal,
        record: Callable[[Journal, Edit | None], None],
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self._check = check
        self._connection, self._plan, self._journal, self._record = connection, plan, journal, record
        for edit in plan.written:
            journal.objects.setdefault(edit.title, Standing())

    def apply(self) -> None:
        """Write all of the change. If that fails, undo what can be undone, and raise why it failed."""
        journal = self._journal
        if not journal.undoing:
            try:
                for edit in self._plan.edits:
                    if not edit.writes and (error := drift(edit, read(self._connection, edit), "before")):
                        raise error
                self._move(self._plan.written, "after")
                return
            except ClusterError as error:
                journal.undoing, journal.drifted = str(error), isinstance(error, DriftError)
                self._record(journal, None)
        faults = self._undo()
        raise ClusterError(" ".join([journal.undoing, *faults]))

    def revert(self) -> None:
        """Put the previous bytes back. If that fails midway, those that are back stay back."""
        self._move([edit for edit in reversed(self._plan.written) if self._may_stand(edit)], "before")

    def _may_stand(self, edit: Edit) -> bool:
        standing = self._journal.objects[edit.title]
        return standing.holds != "before" or bool(standing.intent)

    def _undo(self) -> list[str]:
        faults = []
        for edit in reversed(self._plan.written):
            standing = self._journal.objects[edit.title]
            if standing.holds == "after" or standing.intent:
                try:
                    self._move([edit], "before")
                except ClusterError as error:
                    again = str(error) == self._journal.undoing
                    faults.append(f"{edit.title} could not be put back{'.' if again else f': {error}'}")
        return faults

    def _move(self, edits: list[Edit], goal: Side) -> None:
        found = [(edit, self._read_back(edit, goal)) for edit in edits]
        waiting = [(edit, live) for edit, live in found if self._journal.objects[edit.title].holds != goal]
        while waiting:
            refusals = {edit.title: self._rehearse(edit, live, goal) for edit, live in waiting}
            ready = [edit for edit, _ in waiting if not refusals[edit.title]]
            if len(ready) < len(waiting):
                # Admission holds a Queue against its parent and siblings, so it may pass once they are written.
                ready = [edit for edit in ready if edit.kind == QUEUE]
                if not ready:
                    raise next(filter(None, refusals.values()))
            for edit in ready:
                if goal == "after" and edit in (ready[0], ready[-1]):
                    self._check()
                self._write(edit, goal)
            waiting = [(edit, self._read_back(edit, goal)) for edit, _ in waiting if edit not in ready]

    def _read_back(self, edit: Edit, goal: Side) -> Manifest | None:
        """The object, once the journal agrees with it. Anyone else's change to our keys raises DriftError."""
        standing, live = self._journal.objects[edit.title], read(self._connection, edit)
        start: Side = "after" if standing.holds != "before" else "before"
        end: Side = "before" if start == "after" else "after"
        if standing.intent and edit.holds(live, end):
            self._settle(edit, end, live, ours=True)
        elif goal == "before" and edit.holds(live, goal):
            self._settle(edit, goal, live, ours=False)
        elif error := drift(edit, live, start):
            if standing.holds == "after" or standing.intent:
                self._settle(edit, "before" if edit.holds(live, "before") else "other", live, ours=False)
            raise error
        elif standing.holds == "other":
            self._settle(edit, start, live, ours=False)
        elif standing.intent not in ("", _version(live)) and goal == end == "after":
            # It may have been written, and then put back by someone who did not want it.
            self._settle(edit, start, live, ours=False)
            raise DriftError(f"{edit.title} was changed by someone else while our write to it was in doubt.")
        elif standing.intent and goal == start:
            self._settle(edit, start, live, ours=False)
        return live

    def _rehearse(self, edit: Edit, live: Manifest | None, goal: Side) -> RefusedError | None:
        """Dry-run a write. A refusal that another write might lift is given back; any other is raised."""
        try:
            stored = self._send(edit, live, goal, dry_run=True)
        except RefusedError as error:
            if edit.kind == QUEUE and " denied " in str(error):
                return error
            raise
        if not edit.holds(stored, goal):
            raise RefusedError(f"In a dry run, the server stored {edit.title} otherwise than it was approved.")
        return None

    def _write(self, edit: Edit, goal: Side) -> None:
        standing = self._journal.objects[edit.title]
        failure: ClusterError | None = None
        for tries in range(TRIES + 1):
            live = self._read_back(edit, goal)
            if standing.holds == goal:
                return
            if failure and tries == TRIES:
                raise failure
            in_doubt, standing.intent = standing.intent, _version(live)
            self._record(self._journal, None)
            try:
                stored = self._send(edit, live, goal, dry_run=False)
            except UnreachableError as error:
                failure = error
                continue
            except ClusterError as error:
                # This write was refused. An earlier one that got no answer is still in doubt.
                standing.intent = in_doubt
                self._record(self._journal, None)
                if not isinstance(error, WriteConflictError | NotFoundError):
                    raise
                failure = error
                continue
            if not edit.holds(stored, goal):
                self._settle(edit, "other", stored, ours=True)
                raise RefusedError(f"The server stored {edit.title} otherwise than it was approved.")
            self._settle(edit, goal, stored, ours=True)
            return

    def _send(self, edit: Edit, live: Manifest | None, goal: Side, *, dry_run: bool) -> Manifest | None:
        if live is None:
            return self._connection.create(edit.collection, edit.manifest(goal), dry_run=dry_run)
        # A dry run proves nothing about a later moment, so only the write itself is conditional.
        condition = {} if dry_run else {"resourceVersion": live["metadata"]["resourceVersion"]}
        if edit.side(goal) is None:
            self._connection.delete(edit.path, preconditions=condition, dry_run=dry_run)
            return None
        patch = edit.patch(owned(live, edit.keys), goal) | {"metadata": condition}
        return self._connection.patch(edit.path, patch, dry_run=dry_run)

    def _settle(self, edit: Edit, holds: Side | Literal["other"], live: Manifest | None, *, ours: bool) -> None:
        standing = self._journal.objects[edit.title]
        if standing.holds != holds:
            standing.written = _written(live) if ours else datetime.now(UTC)
        standing.holds, standing.intent = holds, ""
        self._record(self._journal, edit if ours else None)


def _version(live: Manifest | None) -> str:
    """A Queue's resource version moves with its status; its generation only with its spec."""
    if live is None:
        return "absent"
    metadata = live["metadata"]
    return f"{metadata['uid']}/{metadata.get('generation') or metadata['resourceVersion']}"


def _written(live: Manifest | None) -> datetime:
    entries = (live or {}).get("metadata", {}).get("managedFields") or ()
    times = [each["time"] for each in entries if each.get("manager") == FIELD_MANAGER and each.get("time")]
    return datetime.fromisoformat(max(times)) if times else datetime.now(UTC)
