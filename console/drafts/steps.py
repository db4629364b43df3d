"""What a user can do to a draft, and what each step makes of it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, structs

import scheduler
from console.drafts.merging import changes_between, controls_of, merge_lines, merge_setups
from console.drafts.state import DraftState, Entry, unchanged
from console.profiles.models import Profile, Revision
from scheduler.config.controls import Value
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster

MESSAGE_LENGTH = 500


class Change(Struct, tag="change"):
    control: str
    value: Value


class Forget(Struct, tag="forget"):
    """Drop a control's refused value."""

    control: str


class Rewrite(Struct, tag="rewrite"):
    """Typed text, or a cure. `before` is what the user saw, which may lack the steps just before this one."""

    before: Setup
    after: Setup


class Preset(Struct, tag="preset"):
    id: str


class Message(Struct, tag="message"):
    text: Annotated[str, Meta(max_length=MESSAGE_LENGTH)]


class Replace(Struct, tag="replace"):
    """Without a state, this discards the draft for the latest revision."""

    state: DraftState | None = None


class Carry(Struct, tag="carry"):
    """Move the draft's changes onto a newer revision."""

    onto: int


Step = Change | Forget | Rewrite | Preset | Message | Replace | Carry


def revision_of(profile: Profile, number: int) -> Revision:
    if revision := profile.revisions.filter(number=number).first():
        return revision
    raise InputError(f"This profile has no revision {number}.")


class Editing:
    """A draft while steps are applied to it. No step fails: what the scheduler refuses is kept, with its error."""

    def __init__(self, profile: Profile, state: DraftState, log: scheduler.EditLog, cluster: Cluster | None) -> None:
        self.profile, self.state, self.log, self.cluster = profile, state, log, cluster
        self.replaced: DraftState | None = None
        """What a Replace or a Carry took the place of, for undoing it."""
        self.preset_error = ""

    def apply(self, steps: Iterable[Step], typing: str = "") -> None:
        """The value of the control `typing` is only kept: `64` must not take effect on the way to `64 GB`."""
        for step in steps:
            match step:
                case Change(control, value) if control == typing:
                    self._keep(control, Entry(value, over=self._value_of(control)))
                case Change(control, value):
                    self._set(control, value)
                case Forget(control):
                    self._keep(control, None)
                case Rewrite(before, after):
                    self._rewrite(before, after)
                case Preset(id):
                    self._apply_preset(id)
                case Message(text):
                    self._update(message=text)
                case Replace(state):
                    self._begin(state or unchanged(self.profile.latest))
                case Carry(onto):
                    base, newer = (revision_of(self.profile, number) for number in (self.state.revision, onto))
                    merged = merge_setups(base.setup, self.state.setup, newer.setup, self.cluster)
                    self._begin(structs.replace(self.state, revision=onto, setup=merged.setup))
        self._retry_entries(typing)

    def _update(self, **fields: Any) -> None:
        self.state = structs.replace(self.state, **fields)

    def _begin(self, state: DraftState) -> None:
        self.log = scheduler.EditLog(saved=revision_of(self.profile, state.revision).setup)
        self.replaced, self.state = self.state, state

    def _keep(self, control: str, entry: Entry | None) -> None:
        entries = self.state.entries | {control: entry}
        self._update(entries={name: kept for name, kept in entries.items() if kept})

    def _value_of(self, name: str) -> Value | UnsetType:
        with suppress(InputError):
            for control in scheduler.controls(self.state.setup, self.cluster, log=self.log):
                if control.id == name:
                    return control.value
        return UNSET

    def _set(self, control: str, value: Value) -> None:
        try:
            self._update(setup=scheduler.edit(self.state.setup, {control: value}, self.cluster, log=self.log))
            self._keep(control, None)
        except InputError as error:
            cause = error.cause if isinstance(error, scheduler.ControlError) else str(error)
            self._keep(control, Entry(value, cause, self._value_of(control)))

    def _retry_entries(self, typing: str) -> None:
        """Another edit may have made room for a refused value, as a larger max does for a guarantee."""
        for control, entry in self.state.entries.items():
            if control == typing:
                continue
            now = self._value_of(control)
            if entry.over is UNSET or now == entry.over:
                self._set(control, entry.value)
            elif now is not UNSET:
                self._keep(control, None)
            elif not entry.error:
                self._keep(control, structs.replace(entry, error="the text gives no such control at present"))

    def _rewrite(self, before: Setup, after: Setup) -> None:
        current = self.state.setup
        merged = merge_lines(before, after, current)
        self._update(setup=merged.setup)
        if merged.overlaps:
            # The typing displaced lines that a control had just written, so that control is set again.
            with suppress(InputError):
                seen = controls_of(before, self.cluster)
                for control, value in changes_between(seen, controls_of(current, self.cluster)).items():
                    self._keep(control, Entry(value, over=seen[control].value if control in seen else UNSET))

    def _apply_preset(self, id: str) -> None:
        try:
            self._update(setup=scheduler.apply_preset(self.state.setup, id, self.cluster, log=self.log))
        except InputError as error:
            self.preset_error = str(error)
