"""Writes a plan to a cluster, or reverts it. With its journal, a crash at any point loses and repeats no write."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from console.live.connection import FIELD_MANAGER, Connection
from console.live.errors import ClusterError, NotFoundError, RefusedError, UnreachableError, WriteConflictError
from console.live.targets.edits import QUEUE, Edit, Side, owned_fields
from console.live.targets.plan import Plan
from scheduler.model.cluster import Manifest

WRITE_ATTEMPTS = 5
"""Attempts at one write, while others keep changing the object's other keys or the response is lost."""


class DriftError(ClusterError):
    """The cluster no longer holds what the change was approved against."""


class JournalEntry(Struct):
    holds: Side | Literal["other"] = "before"
    intent: str = ""
    """The object's version when a write was about to be sent. While it is set, that write may or may not have happened.
    """
    written: datetime | None = None
    """The time of the write, by the API server's clock."""


class Journal(Struct):
    objects: dict[str, JournalEntry] = {}
    """By the edit's title."""
    undoing: str = ""
    """The error that started the undoing of the writes, if one did."""
    drifted: bool = False

    @property
    def untouched(self) -> bool:
        return all(entry.holds != "after" and not entry.intent for entry in self.objects.values())

    @property
    def has_unanswered_write(self) -> bool:
        return any(entry.intent for entry in self.objects.values())


def find_drift(edit: Edit, live: Manifest | None, expected: Side) -> DriftError | None:
    if edit.holds(live, expected):
        return None
    since = "since the change was requested" if expected == "before" else "since it was rolled out"
    if live is None:
        return DriftError(f"{edit.title} has been deleted {since}.")
    if expected == "before" and edit.holds(live, "after"):
        return DriftError(f"{edit.title} has changed {since}: it already holds what this change would write.")
    return DriftError(f"{edit.title} has changed {since}.")


class Writer:
    """`record` must store the journal durably, or raise if this worker may no longer write. It also gets the edit whose
    write has just been confirmed, if any.

    `check` is called before the first write and the last. It raises ClusterError if the change may not be written.
    """

    def __init__(
        self,
        connection: Connection,
        plan: Plan,
        journal: Journal,
        record: Callable[[Journal, Edit | None], None],
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self._connection, self._plan, self._journal = connection, plan, journal
        self._record, self._check = record, check
        for edit in plan.written:
            journal.objects.setdefault(edit.title, JournalEntry())

    def apply(self) -> None:
        """Write the whole change. On a failure, undo as much as possible and raise the failure's cause."""
        journal = self._journal
        if not journal.undoing:
            try:
                for edit in self._plan.edits:
                    if not edit.writes and (error := find_drift(edit, self._connection.find(edit.path), "before")):
                        raise error
                self._write_side(self._plan.written, "after")
                return
            except ClusterError as error:
                journal.undoing, journal.drifted = str(error), isinstance(error, DriftError)
                self._record(journal, None)
        failures = self._undo()
        raise ClusterError(" ".join([journal.undoing, *failures]))

    def revert(self) -> None:
        """Restore the previous values. If that fails midway, the objects already restored stay so."""
        self._write_side([edit for edit in reversed(self._plan.written) if self._may_be_written(edit)], "before")

    def _may_be_written(self, edit: Edit) -> bool:
        entry = self._journal.objects[edit.title]
        return entry.holds != "before" or bool(entry.intent)

    def _undo(self) -> list[str]:
        failures = []
        for edit in reversed(self._plan.written):
            entry = self._journal.objects[edit.title]
            if entry.holds == "after" or entry.intent:
                try:
                    self._write_side([edit], "before")
                except ClusterError as error:
                    again = str(error) == self._journal.undoing
                    failures.append(f"{edit.title} could not be put back{'.' if again else f': {error}'}")
        return failures

    def _write_side(self, edits: list[Edit], goal: Side) -> None:
        found = [(edit, self._read_back(edit, goal)) for edit in edits]
        waiting = [(edit, live) for edit, live in found if self._journal.objects[edit.title].holds != goal]
        while waiting:
            refusals = {edit.title: self._dry_run(edit, live, goal) for edit, live in waiting}
            ready = [edit for edit, _ in waiting if not refusals[edit.title]]
            if len(ready) < len(waiting):
                # Admission checks a Queue against its parent and siblings, so it may pass once those are written.
                ready = [edit for edit in ready if edit.kind == QUEUE]
                if not ready:
                    raise next(filter(None, refusals.values()))
            for edit in ready:
                if goal == "after" and edit in (ready[0], ready[-1]):
                    self._check()
                self._write(edit, goal)
            waiting = [(edit, self._read_back(edit, goal)) for edit, _ in waiting if edit not in ready]

    def _read_back(self, edit: Edit, goal: Side) -> Manifest | None:
        """Read the object and update the journal from it. Raises DriftError if someone else changed the plan's keys."""
        entry, live = self._journal.objects[edit.title], self._connection.find(edit.path)
        start: Side = "after" if entry.holds != "before" else "before"
        end: Side = "before" if start == "after" else "after"
        if entry.intent and edit.holds(live, end):
            self._update_entry(edit, end, live, ours=True)
        elif goal == "before" and edit.holds(live, goal):
            self._update_entry(edit, goal, live, ours=False)
        elif error := find_drift(edit, live, start):
            if entry.holds == "after" or entry.intent:
                self._update_entry(edit, "before" if edit.holds(live, "before") else "other", live, ours=False)
            raise error
        elif entry.holds == "other":
            self._update_entry(edit, start, live, ours=False)
        elif entry.intent not in ("", _version(live)) and goal == end == "after":
            # The write may have happened, and then been reverted by someone who did not want it.
            self._update_entry(edit, start, live, ours=False)
            raise DriftError(f"{edit.title} was changed by someone else while our write to it was in doubt.")
        elif entry.intent and goal == start:
            self._update_entry(edit, start, live, ours=False)
        return live

    def _dry_run(self, edit: Edit, live: Manifest | None, goal: Side) -> RefusedError | None:
        """Dry-run a write. A refusal that another write of the plan might resolve is returned; any other is raised."""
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
        entry = self._journal.objects[edit.title]
        failure: ClusterError | None = None
        for attempt in range(WRITE_ATTEMPTS + 1):
            live = self._read_back(edit, goal)
            if entry.holds == goal:
                return
            if failure and attempt == WRITE_ATTEMPTS:
                raise failure
            in_doubt, entry.intent = entry.intent, _version(live)
            self._record(self._journal, None)
            try:
                stored = self._send(edit, live, goal, dry_run=False)
            except UnreachableError as error:
                failure = error
                continue
            except ClusterError as error:
                # This write was refused, but an earlier one that got no response is still in doubt.
                entry.intent = in_doubt
                self._record(self._journal, None)
                if not isinstance(error, WriteConflictError | NotFoundError):
                    raise
                failure = error
                continue
            if not edit.holds(stored, goal):
                self._update_entry(edit, "other", stored, ours=True)
                raise RefusedError(f"The server stored {edit.title} otherwise than it was approved.")
            self._update_entry(edit, goal, stored, ours=True)
            return

    def _send(self, edit: Edit, live: Manifest | None, goal: Side, *, dry_run: bool) -> Manifest | None:
        if live is None:
            return self._connection.create(edit.collection, edit.manifest(goal), dry_run=dry_run)
        # A dry run proves nothing about a later moment, so only the write itself is conditional.
        condition = {} if dry_run else {"resourceVersion": live["metadata"]["resourceVersion"]}
        if edit.side(goal) is None:
            self._connection.delete(edit.path, preconditions=condition, dry_run=dry_run)
            return None
        patch = edit.patch(owned_fields(live, edit.keys), goal) | {"metadata": condition}
        return self._connection.patch(edit.path, patch, dry_run=dry_run)

    def _update_entry(self, edit: Edit, holds: Side | Literal["other"], live: Manifest | None, *, ours: bool) -> None:
        entry = self._journal.objects[edit.title]
        if entry.holds != holds:
            entry.written = _write_time(live) if ours else datetime.now(UTC)
        entry.holds, entry.intent = holds, ""
        self._record(self._journal, edit if ours else None)


def _version(live: Manifest | None) -> str:
    """Prefers the generation, since a Queue's resource version also changes with its status."""
    if live is None:
        return "absent"
    metadata = live["metadata"]
    return f"{metadata['uid']}/{metadata.get('generation') or metadata['resourceVersion']}"


def _write_time(live: Manifest | None) -> datetime:
    entries = (live or {}).get("metadata", {}).get("managedFields") or ()
    times = [entry["time"] for entry in entries if entry.get("manager") == FIELD_MANAGER and entry.get("time")]
    return datetime.fromisoformat(max(times)) if times else datetime.now(UTC)
