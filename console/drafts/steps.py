"""The steps by which a user edits a draft, and the editor that applies them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, structs

import scheduler
from console.drafts.setup_merge import changes_between, controls_of, merge_lines, merge_setups
from console.drafts.state import DraftState, PendingValue, clean_state
from console.profiles.models import Profile, Revision
from scheduler.config.controls import Value
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster

MESSAGE_LENGTH = 500


class SetControl(Struct, tag="change"):
    control: str
    value: Value


class DropValue(Struct, tag="forget"):
    """Drop a control's refused value."""

    control: str


class EditText(Struct, tag="rewrite"):
    """Typed text, or a cure. `before` is what the user saw, which may lack the steps just before this one."""

    before: Setup
    after: Setup


class ApplyPreset(Struct, tag="preset"):
    id: str


class SetMessage(Struct, tag="message"):
    text: Annotated[str, Meta(max_length=MESSAGE_LENGTH)]


class ReplaceDraft(Struct, tag="replace"):
    """Without a state, this discards the draft for the latest revision."""

    state: DraftState | None = None


class Rebase(Struct, tag="carry"):
    """Move the draft's changes onto a newer revision."""

    onto: int


Step = SetControl | DropValue | EditText | ApplyPreset | SetMessage | ReplaceDraft | Rebase


def revision_of(profile: Profile, number: int) -> Revision:
    if revision := profile.revisions.filter(number=number).first():
        return revision
    raise InputError(f"This profile has no revision {number}.")


class DraftEditor:
    """A draft while steps are applied to it. No step fails: what the scheduler refuses is kept, with its error."""

    def __init__(self, base: Revision, state: DraftState, log: scheduler.EditLog, cluster: Cluster | None) -> None:
        self._base, self.profile, self.state, self.log, self.cluster = base, base.profile, state, log, cluster
        self.replaced: DraftState | None = None
        """The state that a ReplaceDraft or Rebase step replaced, for undoing it."""
        self.preset_error = ""

    @property
    def base(self) -> Revision:
        """The revision that the present state began from."""
        if self._base.number != self.state.revision:
            self._base = revision_of(self.profile, self.state.revision)
        return self._base

    def apply(self, steps: Iterable[Step], typing: str = "") -> None:
        """The value of the control `typing` is stored but not set: `64` must not take effect on the way to `64 GB`."""
        for step in steps:
            match step:
                case SetControl(control, value) if control == typing:
                    self._set_pending(control, PendingValue(value, over=self._value_of(control)))
                case SetControl(control, value):
                    self._set(control, value)
                case DropValue(control):
                    self._set_pending(control, None)
                case EditText(before, after):
                    self._edit_text(before, after)
                case ApplyPreset(id):
                    self._apply_preset(id)
                case SetMessage(text):
                    self._update(message=text)
                case ReplaceDraft(state):
                    self._replace(state or clean_state(self.profile.latest))
                case Rebase(onto):
                    newer = revision_of(self.profile, onto)
                    merged = merge_setups(self.base.setup, self.state.setup, newer.setup, self.cluster)
                    self._replace(structs.replace(self.state, revision=onto, setup=merged.setup))
        self._retry_pending(typing)

    def _update(self, **fields: Any) -> None:
        self.state = structs.replace(self.state, **fields)

    def _replace(self, state: DraftState) -> None:
        self.replaced, self.state = self.state, state
        self.log = scheduler.EditLog(saved=self.base.setup)

    def _set_pending(self, control: str, entry: PendingValue | None) -> None:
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
            self._set_pending(control, None)
        except InputError as error:
            cause = error.cause if isinstance(error, scheduler.ControlError) else str(error)
            self._set_pending(control, PendingValue(value, cause, self._value_of(control)))

    def _retry_pending(self, typing: str) -> None:
        """Another edit may have made a refused value valid, as a larger max does for a guarantee."""
        for control, entry in self.state.entries.items():
            if control == typing:
                continue
            now = self._value_of(control)
            if entry.over is UNSET or now == entry.over:
                self._set(control, entry.value)
            elif now is not UNSET:
                self._set_pending(control, None)
            elif not entry.error:
                self._set_pending(control, structs.replace(entry, error="the text gives no such control at present"))

    def _edit_text(self, before: Setup, after: Setup) -> None:
        current = self.state.setup
        merged = merge_lines(before, after, current)
        self._update(setup=merged.setup)
        if merged.overlaps:
            # The typed text displaced lines that a control had just written, so that control is set again.
            with suppress(InputError):
                seen = controls_of(before, self.cluster)
                for control, value in changes_between(seen, controls_of(current, self.cluster)).items():
                    self._set_pending(
                        control, PendingValue(value, over=seen[control].value if control in seen else UNSET)
                    )

    def _apply_preset(self, id: str) -> None:
        try:
            self._update(setup=scheduler.apply_preset(self.state.setup, id, self.cluster, log=self.log))
        except InputError as error:
            self.preset_error = str(error)
