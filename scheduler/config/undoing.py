"""Editing with a log, so that a control that is moved back leaves no trace in the text.

A draft is its saved setup with the log's edits made in order. To take a move back, the others are replayed without it.
A replayed text is used only if reading it shows what was asked for. Otherwise the control is set in the present text.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import structs

from scheduler.config.controls import Control, ControlError, Value
from scheduler.config.dialect import Recipe
from scheduler.config.edit_log import Checkpoint, Edit, EditLog, Move, Rewrite
from scheduler.config.editing import Editor, suited_value
from scheduler.config.merging import differences, merge
from scheduler.config.reading import FATAL, Reading
from scheduler.config.setup import Setup
from scheduler.errors import InputError

_SCALAR = re.compile(r"[\w.+-]+")
_MOST_TYPED_MOVES = 20
"""Text that changes more controls than this is another config, and is logged as text alone."""


class UndoingEditor(Editor):
    def __init__(self, setup: Setup, read: Callable[[Setup], Reading], log: EditLog) -> None:
        super().__init__(setup, read)
        self._log, self._given = log, setup
        self._edits, self._first_values = list(log.edits), dict(log.first_values)
        self._logged, self._checkpoint = log.draft or log.saved, log.checkpoint
        if setup == log.saved != self._logged:
            self._edits, self._first_values, self._logged, self._checkpoint = [], {}, setup, None

    @property
    def setup(self) -> Setup:
        """Reading adds the snapshot's config to a setup that has none. With nothing changed, it has none again."""
        saved, setup = self._log.saved, self.reading.setup
        is_completed = len(setup.documents) > len(saved.documents) and not _moves(self._edits, self.reading.controls)
        return saved if is_completed and setup == self.read(saved).setup else setup

    @property
    def controls(self) -> Mapping[str, Control]:
        return with_removed(self.reading.controls, self._edits)

    def write_log(self) -> None:
        # Typed text is logged with the next move, so that a run of keystrokes is one edit.
        log = self._log
        log.draft = self.setup if self._given == self._logged else self._logged
        log.edits, log.first_values, log.checkpoint = self._edits, self._first_values, self._checkpoint

    def suited(self, control: Control, value: Value) -> Value:
        """A value that the control once had suits it, as 1.5 does a weight that has since been whole."""
        for move in _moves(self._edits, [control.id]):
            was_set = move.control.value is not None
            with suppress(ControlError):
                if move.control.value == (suited_value(move.control, value) if was_set else value or None):
                    return move.control.value
        return suited_value(control, value)

    def set(self, control: Control, value: Value) -> None:
        self._log_typed_text()
        before, moves_before = self.reading, len(_moves(self._edits, [control.id]))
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
        changed = _changed(before, self.reading)
        for name in changed & before.controls.keys():
            self._first_values.setdefault(name, _value(before, name))
        took_back = len(_moves(self._edits, [control.id])) < moves_before
        self._drop_cancelled(changed, _keeper(control, value), took_back=took_back)

    def apply_recipe(self, recipe: Recipe) -> None:
        """As moves, so that each can be taken back by itself."""
        self._log_typed_text()
        before, tried = self.reading, set[str]()
        wanted = self._plainly_applied(recipe)
        while names := [name for name in _settable(self.reading, wanted.reading) if name not in tried]:
            # A plugin that comes back brings its own arguments, so the preset is worked out again after a switch.
            for name in names[:1] if self.controls[names[0]].kind == "switch" else names:
                tried.add(name)
                with suppress(ControlError):
                    self.set_all({name: _value(wanted.reading, name)})
            wanted = self._plainly_applied(recipe)
        if wanted.setup != self.reading.setup:
            values = {name: _value(before, name) for name in _changed(before, wanted.reading)}
            self._edits.append(Rewrite(before=self.reading.setup, after=wanted.setup, preset_controls=values))
            self.reading = wanted.reading

    def _plainly_applied(self, recipe: Recipe) -> Editor:
        editor = Editor(self.reading.setup, self.read)
        editor.apply_recipe(recipe)
        return editor

    def _log_typed_text(self) -> None:
        """What a control could have written is logged as its move, and the rest as text."""
        if self._given == self._logged:
            return
        typed, self.reading = self.reading, self.read(self._logged)
        tried = set[str]()
        while names := [name for name in _settable(self.reading, typed) if name not in tried]:
            if len(names) > _MOST_TYPED_MOVES:
                break
            control, value = self.reading.controls[names[0]], _value(typed, names[0])
            tried.add(control.id)
            with suppress(ControlError):
                moved = self.with_value(self.reading, control.id, suited_value(control, value))
                if _distance(moved.setup, typed.setup) < _distance(self.reading.setup, typed.setup):
                    self._first_values.setdefault(control.id, control.value)
                    self._append(control, value, moved)
        if self.reading.setup != typed.setup:
            self._edits.append(Rewrite(before=self.reading.setup, after=typed.setup))
        self.reading, self._logged = typed, self._given

    def _append(self, control: Control, value: Value, moved: Reading) -> None:
        others = tuple(sorted(_changed(self.reading, moved) - {control.id}))
        move = Move(control=control, value=value, side_effects=others, removes_control=control.id not in moved.controls)
        self._edits = [*(edit for edit in self._edits if edit.undone_by != control.id), move]
        self._checkpoint = Checkpoint(len(self._edits) - 1, self.reading.setup)
        self.reading = moved

    def _use(self, edits: list[Edit], reading: Reading) -> None:
        self._checkpoint = self._checkpoint_of(edits)
        self._edits, self.reading = edits, reading

    def _checkpoint_of(self, edits: list[Edit]) -> Checkpoint | None:
        count = self._checkpoint.edit_count if self._checkpoint else 0
        return self._checkpoint if edits[:count] == self._edits[:count] else None

    def _overwrite(self, control: Control, value: Value, plain: Reading) -> bool:
        """A slider's further moves swap one number for another, which needs no replay."""
        own = _moves(self._edits, [control.id])
        if not own or own[-1].value != control.value or any(_alike(move.control.value, value) for move in own):
            return False
        edits = self._with_last_move_at(own[-1], value)
        words = [word for pair in differences(self.reading.setup, plain.setup) for word in pair]
        if not edits or not all(map(_SCALAR.fullmatch, words)) or _changed(self.reading, plain) != {control.id}:
            return False
        self._use(edits, plain)
        return True

    def _with_last_move_at(self, last: Move, value: Value) -> list[Edit] | None:
        """None if text has been typed since, which may rest on the value that the move wrote."""
        index = next(index for index, edit in enumerate(self._edits) if edit is last)
        if any(isinstance(edit, Rewrite) and not edit.undone_by for edit in self._edits[index:]):
            return None
        move = structs.replace(last, value=value, removes_control=False)
        return [*self._edits[:index], move, *self._edits[index + 1 :]]

    def _set_by_replay(self, control: Control, value: Value, plain: Reading | None) -> bool:
        """`plain` has the control set in the present text, if that can be done."""
        compared = plain or self.reading
        # Text is tidied as it is read.
        shown = _value(plain, control.id) if plain and control.id in plain.controls else value
        side_effects = {control.id, *_changed(self.reading, compared)}
        for edits in self._revised_logs(control, value, shown, is_refused=plain is None):
            kept = {move.control.id for move in _moves(edits, self.reading.controls)} - side_effects
            kept &= {move.control.id for move in _moves(self._edits, kept)}
            replayed = self._replay(edits, compared)
            if replayed and _shows(replayed, control.id, shown) and _keeps(compared, replayed, kept):
                self._use(edits, replayed)
                return True
        return False

    def _revised_logs(self, control: Control, value: Value, shown: Value, *, is_refused: bool) -> Iterator[list[Edit]]:
        """The logs that may give a control this value without a further move, the best first."""
        name = control.id
        own = _moves(self._edits, [name])
        for index, move in enumerate(own):
            if _alike(move.control.value, shown):
                yield _without(self._edits, own[index:], _keeper(control, value))
                if is_refused and move.side_effects:
                    # A resource that a weight listed cannot be unlisted while its strategy is set.
                    yield _without(self._edits, [*own[index:], *_moves(self._edits, move.side_effects)], "")
        undone = [edit for edit in self._edits if edit.undone_by == name]
        own_undone = [edit for edit in undone if isinstance(edit, Move) and edit.control.id == name]
        if own_undone and own_undone[0].value == value:
            edits = _without(self._edits, own_undone[1:], "")
            yield [structs.replace(edit, undone_by="") if edit.undone_by == name else edit for edit in edits]
        if own and own[-1].value != value and (revised := self._with_last_move_at(own[-1], value)):
            yield revised

    def _drop_cancelled(self, changed: Collection[str], keeper: str, *, took_back: bool) -> None:
        """Drop edits that cancel out.

        A move can bring back other controls than its own, or end a preset. One that `took_back` an earlier move can
        free those that it rested on.
        """
        reading = self.reading
        back = {name for name, value in self._first_values.items() if _shows(reading, name, value)}

        def is_cancelled(edit: Edit) -> bool:
            if isinstance(edit, Move):
                return edit.control.id in back and edit.control.id in reading.controls
            return bool(edit.preset_controls) and all(
                name in back or name not in reading.controls or _shows(reading, name, value)
                for name, value in edit.preset_controls.items()
            )

        cancelled = [edit for edit in self._edits if not edit.undone_by and is_cancelled(edit)]
        just_now = [edit for edit in cancelled if not _controls_of(edit).isdisjoint(changed)]
        if just_now or (cancelled and took_back):
            for dropped in [cancelled, just_now] if just_now not in ([], cancelled) else [cancelled]:
                edits = _without(self._edits, dropped, keeper)
                replayed = self._replay(edits, reading)
                if replayed and _differs_only_in_unset_orders(reading, replayed, self._edits):
                    self._use(edits, replayed)
                    return

    def _replay(self, edits: list[Edit], compared: Reading) -> Reading | None:
        """None if an edit cannot be made, or the scheduler would refuse the result for more than `compared`."""
        start = self._checkpoint_of(edits) or Checkpoint(0, self._log.saved)
        try:
            reading = self.read(start.setup)
            for edit in edits[start.edit_count :]:
                if edit.undone_by:
                    continue
                if isinstance(edit, Rewrite):
                    reading = self.read(merge(edit.before, reading.setup, edit.after))
                # The arguments of a plugin that is off wait for it to go on.
                elif control := reading.controls.get(edit.control.id):
                    value = _replayed_value(edit, control)
                    if value != control.value:
                        reading = self.with_value(reading, control.id, suited_value(control, value))
        except InputError:
            return None
        return reading if _fatal(reading) <= _fatal(compared) else None


def with_removed(controls: Mapping[str, Control], edits: Sequence[Edit]) -> Mapping[str, Control]:
    """With the controls, choices and ranges that their own moves took away. The choice of nothing is the empty one."""
    offered = dict(controls)
    for move in (edit for edit in edits if isinstance(edit, Move) and not edit.undone_by):
        name = move.control.id
        if move.removes_control and name not in controls:
            offered[name] = structs.replace(move.control, value=move.value, line=None)
        elif move.control.choices and name in controls and not _is_permutation(move):
            unset = [""] if move.control.value is None else []
            choices = dict.fromkeys([*unset, *offered[name].choices, *move.control.choices])
            offered[name] = structs.replace(offered[name], choices=tuple(choices))
        elif move.control.kind == "slider" and name in controls:
            offered[name] = structs.replace(offered[name], low=min(offered[name].low or 0, move.control.low or 0))
    return offered


def _moves(edits: Sequence[Edit], names: Collection[str]) -> list[Move]:
    """Those of these controls that are in effect."""
    return [edit for edit in edits if isinstance(edit, Move) and not edit.undone_by and edit.control.id in names]


def _controls_of(edit: Edit) -> set[str]:
    return {edit.control.id} if isinstance(edit, Move) else set(edit.preset_controls)


def _keeper(control: Control, value: Value) -> str:
    """The control's id, if what this move undoes should come back when the move is itself undone."""
    return control.id if control.kind == "choice" or value is False else ""


def _without(edits: Sequence[Edit], dropped: Sequence[Edit], keeper: str) -> list[Edit]:
    identities = set(map(id, dropped))
    if not keeper:
        return [edit for edit in edits if id(edit) not in identities]
    return [structs.replace(edit, undone_by=keeper) if id(edit) in identities else edit for edit in edits]


def _is_permutation(move: Move) -> bool:
    return _same_items(move.control.value, move.value)


def _same_items(one: Value, other: Value) -> bool:
    return isinstance(one, list) and isinstance(other, list) and sorted(one) == sorted(other)


def _replayed_value(move: Move, control: Control) -> Value:
    """An order may have gained or lost items since its move. Those that the move did not see keep their places."""
    if not (isinstance(move.value, list) and isinstance(control.value, list) and _is_permutation(move)):
        return move.value
    ordered = iter([name for name in move.value if name in control.value])
    return [next(ordered, name) if name in move.value else name for name in control.value]


def _alike(one: Value, other: Value) -> bool:
    """Orders are alike if they agree on the items that both have."""
    if isinstance(one, list) and isinstance(other, list):
        return [name for name in one if name in other] == [name for name in other if name in one]
    return one == other


def _value(reading: Reading, name: str) -> Value:
    return reading.controls[name].value if name in reading.controls else None


def _shows(reading: Reading, name: str, value: Value) -> bool:
    """A control that the text does not offer is off, 0 or empty."""
    shown = _value(reading, name)
    return shown == value or (None in (shown, value) and not shown and not value)


def _keeps(before: Reading, after: Reading, names: Collection[str]) -> bool:
    return all(
        _shows(after, name, _value(before, name)) or _alike(_value(before, name), _value(after, name)) for name in names
    )


def _differs_only_in_unset_orders(before: Reading, after: Reading, edits: Sequence[Edit]) -> bool:
    """A plugin that is back may regain its place in a tier whose order nobody has set."""
    return all(
        _shows(after, name, _value(before, name))
        or (_same_items(_value(before, name), _value(after, name)) and not _moves(edits, [name]))
        for name in _changed(before, after)
    )


def _changed(before: Reading, after: Reading) -> set[str]:
    return {name for name in before.controls | after.controls if _value(before, name) != _value(after, name)}


def _settable(reading: Reading, wanted: Reading) -> list[str]:
    """The controls that differ, by line. Switches come first and orders last, since a switch changes a tier's order."""
    names = [
        name
        for name, control in reading.controls.items()
        if name in wanted.controls and control.value != _value(wanted, name)
    ]
    names.sort(key=lambda name: wanted.controls[name].line or math.inf)
    return sorted(names, key=lambda name: {"switch": 0, "order": 2}.get(reading.controls[name].kind, 1))


def _distance(one: Setup, other: Setup) -> int:
    return sum(len(old) + len(new) for old, new in differences(one, other))


def _fatal(reading: Reading) -> set[str]:
    return {remark.cause for remark in reading.remarks if remark.code == FATAL}
