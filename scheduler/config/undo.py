"""An editor with a log, so that moving a control back restores the original text exactly.

A draft is its saved setup with the log's edits applied in order. To undo a move, the others are replayed without it.
The replayed text is used only if it reads back as requested. Otherwise the control is set in the current text.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import structs

from scheduler.config.controls import Control, ControlError, Value
from scheduler.config.edit_log import Checkpoint, Edit, EditLog, Move, Rewrite
from scheduler.config.editor import Editor, Recipe, coerce_value
from scheduler.config.merge import differences, merge
from scheduler.config.reader import FATAL, ConfigReader
from scheduler.config.setup import Setup
from scheduler.errors import InputError

_SCALAR = re.compile(r"[\w.+-]+")
_MOST_TYPED_MOVES = 20
"""Text that changes more controls than this is another config, and is logged as text alone."""


class UndoingEditor(Editor):
    def __init__(self, setup: Setup, read: Callable[[Setup], ConfigReader], log: EditLog) -> None:
        super().__init__(setup, read)
        self._log, self._given = log, setup
        self._edits, self._first_values = list(log.edits), dict(log.first_values)
        self._logged, self._checkpoint = log.draft or log.saved, log.checkpoint
        if setup == log.saved != self._logged:
            self._edits, self._first_values, self._logged, self._checkpoint = [], {}, setup, None

    @property
    def setup(self) -> Setup:
        """Reading adds the snapshot's config to a setup that has none. Leave it out again if nothing has changed."""
        saved, setup = self._log.saved, self.reader.setup
        is_completed = len(setup.documents) > len(saved.documents) and not _moves(self._edits, self.reader.controls)
        return saved if is_completed and setup == self.read(saved).setup else setup

    @property
    def controls(self) -> Mapping[str, Control]:
        return with_removed_controls(self.reader.controls, self._edits)

    def write_log(self) -> None:
        # Typed text is logged with the next move, so that a run of keystrokes is one edit.
        log = self._log
        log.draft = self.setup if self._given == self._logged else self._logged
        log.edits, log.first_values, log.checkpoint = self._edits, self._first_values, self._checkpoint

    def coerce(self, control: Control, value: Value) -> Value:
        """Also accept a value that the control had earlier, such as 1.5 for a weight that is now a whole number."""
        for move in _moves(self._edits, [control.id]):
            was_set = move.control.value is not None
            with suppress(ControlError):
                if move.control.value == (coerce_value(move.control, value) if was_set else value or None):
                    return move.control.value
        return coerce_value(control, value)

    def set(self, control: Control, value: Value) -> None:
        self._log_typed_text()
        before, moves_before = self.reader, len(_moves(self._edits, [control.id]))
        try:
            if control.id not in before.controls or value is None:
                raise ControlError("this can only be set in the text", place=control.id, control=control.id)
            plain = self.with_value(before, control.id, value)
        except ControlError:
            if not self._set_by_replay(control, value, None):
                raise
        else:
            if not (self._overwrite(control, value, plain) or self._set_by_replay(control, value, plain)):
                self._append(control, value, plain)
        changed = _changed_controls(before, self.reader)
        for name in changed & before.controls.keys():
            self._first_values.setdefault(name, _value(before, name))
        took_back = len(_moves(self._edits, [control.id])) < moves_before
        self._drop_cancelled(changed, _undone_by(control, value), took_back=took_back)

    def apply_recipe(self, recipe: Recipe) -> None:
        """Apply a preset as separate moves, so that each can be undone by itself."""
        self._log_typed_text()
        before, tried = self.reader, set[str]()
        wanted = self._apply_unlogged(recipe)
        while names := [name for name in _differing_controls(self.reader, wanted.reader) if name not in tried]:
            # Enabling a plugin restores its arguments, so the preset is recomputed after each switch.
            for name in names[:1] if self.controls[names[0]].kind == "switch" else names:
                tried.add(name)
                with suppress(ControlError):
                    self.set_all({name: _value(wanted.reader, name)})
            wanted = self._apply_unlogged(recipe)
        if wanted.setup != self.reader.setup:
            values = {name: _value(before, name) for name in _changed_controls(before, wanted.reader)}
            self._edits.append(Rewrite(before=self.reader.setup, after=wanted.setup, preset_controls=values))
            self.reader = wanted.reader

    def _apply_unlogged(self, recipe: Recipe) -> Editor:
        editor = Editor(self.reader.setup, self.read)
        editor.apply_recipe(recipe)
        return editor

    def _log_typed_text(self) -> None:
        """Log text typed since the last edit: as moves where a control could have written it, else as a rewrite."""
        if self._given == self._logged:
            return
        typed, self.reader = self.reader, self.read(self._logged)
        tried = set[str]()
        while names := [name for name in _differing_controls(self.reader, typed) if name not in tried]:
            if len(names) > _MOST_TYPED_MOVES:
                break
            control, value = self.reader.controls[names[0]], _value(typed, names[0])
            tried.add(control.id)
            with suppress(ControlError):
                moved = self.with_value(self.reader, control.id, coerce_value(control, value))
                if _distance(moved.setup, typed.setup) < _distance(self.reader.setup, typed.setup):
                    self._first_values.setdefault(control.id, control.value)
                    self._append(control, value, moved)
        if self.reader.setup != typed.setup:
            self._edits.append(Rewrite(before=self.reader.setup, after=typed.setup))
        self.reader, self._logged = typed, self._given

    def _append(self, control: Control, value: Value, moved: ConfigReader) -> None:
        others = tuple(sorted(_changed_controls(self.reader, moved) - {control.id}))
        move = Move(control=control, value=value, side_effects=others, removes_control=control.id not in moved.controls)
        self._edits = [*(edit for edit in self._edits if edit.undone_by != control.id), move]
        self._checkpoint = Checkpoint(len(self._edits) - 1, self.reader.setup)
        self.reader = moved

    def _adopt(self, edits: list[Edit], reader: ConfigReader) -> None:
        self._checkpoint = self._checkpoint_of(edits)
        self._edits, self.reader = edits, reader

    def _checkpoint_of(self, edits: list[Edit]) -> Checkpoint | None:
        count = self._checkpoint.edit_count if self._checkpoint else 0
        return self._checkpoint if edits[:count] == self._edits[:count] else None

    def _overwrite(self, control: Control, value: Value, plain: ConfigReader) -> bool:
        """Amend the last move if the new one only swaps one number for another, which needs no replay."""
        own = _moves(self._edits, [control.id])
        if not own or own[-1].value != control.value or any(_alike(move.control.value, value) for move in own):
            return False
        edits = self._with_last_move_at(own[-1], value)
        words = [word for pair in differences(self.reader.setup, plain.setup) for word in pair]
        if not edits or not all(map(_SCALAR.fullmatch, words)) or _changed_controls(self.reader, plain) != {control.id}:
            return False
        self._adopt(edits, plain)
        return True

    def _with_last_move_at(self, last: Move, value: Value) -> list[Edit] | None:
        """Return the log with this move's value replaced, or None if text typed since then may depend on it."""
        index = next(index for index, edit in enumerate(self._edits) if edit is last)
        if any(isinstance(edit, Rewrite) and not edit.undone_by for edit in self._edits[index:]):
            return None
        move = structs.replace(last, value=value, removes_control=False)
        return [*self._edits[:index], move, *self._edits[index + 1 :]]

    def _set_by_replay(self, control: Control, value: Value, plain: ConfigReader | None) -> bool:
        """Try to set a control by revising the log. `plain` is the result of setting it directly, if that worked."""
        compared = plain or self.reader
        # Text values are normalised when read, so compare with the value that was read back.
        shown = _value(plain, control.id) if plain and control.id in plain.controls else value
        side_effects = {control.id, *_changed_controls(self.reader, compared)}
        for edits in self._revised_logs(control, value, shown, is_refused=plain is None):
            kept = {move.control.id for move in _moves(edits, self.reader.controls)} - side_effects
            kept &= {move.control.id for move in _moves(self._edits, kept)}
            replayed = self._replay(edits, compared)
            if replayed and _has_value(replayed, control.id, shown) and _keeps_values(compared, replayed, kept):
                self._adopt(edits, replayed)
                return True
        return False

    def _revised_logs(self, control: Control, value: Value, shown: Value, *, is_refused: bool) -> Iterator[list[Edit]]:
        """Yield revised logs that may give a control this value without a further move, best first."""
        name = control.id
        own = _moves(self._edits, [name])
        for index, move in enumerate(own):
            if _alike(move.control.value, shown):
                yield _without(self._edits, own[index:], _undone_by(control, value))
                if is_refused and move.side_effects:
                    # Also undo the dependent moves: a resource cannot be unlisted while its strategy is set.
                    yield _without(self._edits, [*own[index:], *_moves(self._edits, move.side_effects)], "")
        undone = [edit for edit in self._edits if edit.undone_by == name]
        own_undone = [edit for edit in undone if isinstance(edit, Move) and edit.control.id == name]
        if own_undone and own_undone[0].value == value:
            edits = _without(self._edits, own_undone[1:], "")
            yield [structs.replace(edit, undone_by="") if edit.undone_by == name else edit for edit in edits]
        if own and own[-1].value != value and (revised := self._with_last_move_at(own[-1], value)):
            yield revised

    def _drop_cancelled(self, changed: Collection[str], undone_by: str, *, took_back: bool) -> None:
        """Drop edits that cancel out.

        A move can restore other controls, or undo the last part of a preset. A move that `took_back` an earlier one can
        make the edits that the earlier one depended on redundant.
        """
        reader = self.reader
        back = {name for name, value in self._first_values.items() if _has_value(reader, name, value)}

        def is_cancelled(edit: Edit) -> bool:
            if isinstance(edit, Move):
                return edit.control.id in back and edit.control.id in reader.controls
            return bool(edit.preset_controls) and all(
                name in back or name not in reader.controls or _has_value(reader, name, value)
                for name, value in edit.preset_controls.items()
            )

        cancelled = [edit for edit in self._edits if not edit.undone_by and is_cancelled(edit)]
        touched = ({edit.control.id} if isinstance(edit, Move) else set(edit.preset_controls) for edit in cancelled)
        just_now = [edit for edit, names in zip(cancelled, touched, strict=True) if not names.isdisjoint(changed)]
        if just_now or (cancelled and took_back):
            for dropped in [cancelled, just_now] if just_now not in ([], cancelled) else [cancelled]:
                edits = _without(self._edits, dropped, undone_by)
                replayed = self._replay(edits, reader)
                if replayed and _differs_only_in_unset_orders(reader, replayed, self._edits):
                    self._adopt(edits, replayed)
                    return

    def _replay(self, edits: list[Edit], compared: ConfigReader) -> ConfigReader | None:
        """Apply the edits. Return None if one fails, or if the result has fatal findings that `compared` lacks."""
        start = self._checkpoint_of(edits) or Checkpoint(0, self._log.saved)
        try:
            reader = self.read(start.setup)
            for edit in edits[start.edit_count :]:
                if edit.undone_by:
                    continue
                if isinstance(edit, Rewrite):
                    reader = self.read(merge(edit.before, reader.setup, edit.after, reader.found.grouping_keys))
                # A disabled plugin offers no controls, so its moves are skipped until it is enabled.
                elif control := reader.controls.get(edit.control.id):
                    value = _replayed_value(edit, control)
                    if value != control.value:
                        reader = self.with_value(reader, control.id, coerce_value(control, value))
        except InputError:
            return None
        return reader if _fatal_causes(reader) <= _fatal_causes(compared) else None


def with_removed_controls(controls: Mapping[str, Control], edits: Sequence[Edit]) -> Mapping[str, Control]:
    """Add the controls, choices and ranges that their own moves removed. An unset choice is the empty string."""
    offered = dict(controls)
    for move in (edit for edit in edits if isinstance(edit, Move) and not edit.undone_by):
        name = move.control.id
        if move.removes_control and name not in controls:
            offered[name] = structs.replace(move.control, value=move.value, line=None)
        elif move.control.choices and name in controls and not _same_items(move.control.value, move.value):
            unset = [""] if move.control.value is None else []
            choices = dict.fromkeys([*unset, *offered[name].choices, *move.control.choices])
            offered[name] = structs.replace(offered[name], choices=tuple(choices))
        elif move.control.kind == "slider" and name in controls:
            offered[name] = structs.replace(offered[name], low=min(offered[name].low or 0, move.control.low or 0))
    return offered


def _moves(edits: Sequence[Edit], names: Collection[str]) -> list[Move]:
    """Return the moves of these controls that are not undone."""
    return [edit for edit in edits if isinstance(edit, Move) and not edit.undone_by and edit.control.id in names]


def _undone_by(control: Control, value: Value) -> str:
    """Return the control's id if reversing this move should restore the edits that it undoes, or else ""."""
    return control.id if control.kind == "choice" or value is False else ""


def _without(edits: Sequence[Edit], dropped: Sequence[Edit], undone_by: str) -> list[Edit]:
    identities = set(map(id, dropped))
    if not undone_by:
        return [edit for edit in edits if id(edit) not in identities]
    return [structs.replace(edit, undone_by=undone_by) if id(edit) in identities else edit for edit in edits]


def _same_items(first: Value, second: Value) -> bool:
    return isinstance(first, list) and isinstance(second, list) and sorted(first) == sorted(second)


def _replayed_value(move: Move, control: Control) -> Value:
    """Return the value to replay. Items added to an order since the move keep their positions."""
    is_permutation = _same_items(move.control.value, move.value)
    if not (isinstance(move.value, list) and isinstance(control.value, list) and is_permutation):
        return move.value
    ordered = iter([name for name in move.value if name in control.value])
    return [next(ordered, name) if name in move.value else name for name in control.value]


def _alike(first: Value, second: Value) -> bool:
    """Compare values. Two orders match if they agree on the items that both contain."""
    if isinstance(first, list) and isinstance(second, list):
        return [name for name in first if name in second] == [name for name in second if name in first]
    return first == second


def _value(reader: ConfigReader, name: str) -> Value:
    return reader.controls[name].value if name in reader.controls else None


def _has_value(reader: ConfigReader, name: str, value: Value) -> bool:
    """A control that the config does not offer counts as off, 0 or empty."""
    shown = _value(reader, name)
    return shown == value or (None in (shown, value) and not shown and not value)


def _keeps_values(before: ConfigReader, after: ConfigReader, names: Collection[str]) -> bool:
    values = {name: _value(before, name) for name in names}
    return all(_has_value(after, name, value) or _alike(value, _value(after, name)) for name, value in values.items())


def _differs_only_in_unset_orders(before: ConfigReader, after: ConfigReader, edits: Sequence[Edit]) -> bool:
    """Allow one difference: a re-enabled plugin may regain its position in a tier that was never reordered."""
    return all(
        _has_value(after, name, _value(before, name))
        or (_same_items(_value(before, name), _value(after, name)) and not _moves(edits, [name]))
        for name in _changed_controls(before, after)
    )


def _changed_controls(before: ConfigReader, after: ConfigReader) -> set[str]:
    return {name for name in before.controls | after.controls if _value(before, name) != _value(after, name)}


def _differing_controls(reader: ConfigReader, wanted: ConfigReader) -> list[str]:
    """The controls that differ, by line. Switches come first and orders last, since a switch changes a tier's order."""
    names = [
        name
        for name, control in reader.controls.items()
        if name in wanted.controls and control.value != _value(wanted, name)
    ]
    names.sort(key=lambda name: wanted.controls[name].line or math.inf)
    return sorted(names, key=lambda name: {"switch": 0, "order": 2}.get(reader.controls[name].kind, 1))


def _distance(first: Setup, second: Setup) -> int:
    return sum(len(old) + len(new) for old, new in differences(first, second))


def _fatal_causes(reader: ConfigReader) -> set[str]:
    return {finding.cause for finding in reader.findings if finding.code == FATAL}
