"""Editing and saving a draft. A page sends the state that it knows, which tells whether another tab has changed it."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone
from msgspec import structs

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.clusters.models import Snapshot
from console.drafts.models import Draft
from console.drafts.setup_merge import merge_drafts
from console.drafts.state import DraftState, clean_state
from console.drafts.steps import DraftEditor, Step, revision_of
from console.errors import ConflictError
from console.profiles.masking import with_credentials_of
from console.profiles.models import Profile, Revision
from console.profiles.services import save_revision
from console.scenarios.models import Scenario
from console.serialisation import pack, unpack
from console.text_input import check_text
from console.work import dispatch
from scheduler.model.cluster import Cluster


class OtherTabError(ConflictError):
    """Another tab changed what these steps change. `stored` is its draft, and `wanted` the result of the steps."""

    def __init__(self, stored: DraftState, wanted: DraftState) -> None:
        super().__init__("This draft was also changed in another tab or browser, in the same place.")
        self.stored, self.wanted = stored, wanted


class EditResult(NamedTuple):
    editor: DraftEditor
    has_others_edits: bool
    """Whether changes from another tab were merged in."""


def edit_draft(
    *,
    actor: User,
    profile: Profile,
    known: DraftState,
    steps: Sequence[Step],
    typing: str = "",
    overwrite: bool = False,
    cluster: Cluster | None = None,
    snapshot: Snapshot | None = None,
    scenario: Scenario | None = None,
    seed: int = 0,
) -> EditResult:
    """Apply the steps to `known`, merge that with what other tabs have done since, and store it.

    Where they overlap this raises OtherTabError, unless `overwrite` is set. Sent twice, the same steps act once.
    """
    require_role(actor, Role.EDITOR)
    rows = Draft.objects.filter(owner=actor, profile=profile)
    while True:
        row = rows.first()
        result = _apply_and_merge(profile, row, known, steps, typing, overwrite, cluster)
        editor = result.editor
        is_changed = editor.state != clean_state(editor.base)
        # The engine's work is done outside the lock, and done again if another tab wrote meanwhile.
        with transaction.atomic():
            # The user is locked, not the draft, whose row may not exist yet.
            dispatch.lock(actor)
            if rows.values_list("edited", flat=True).first() != (row and row.edited):
                continue
            if editor.replaced and not is_changed:
                rows.delete()
            elif is_changed or (row and editor.state != known):
                row = row or Draft(owner=actor, profile=profile)
                row.packed_state, row.packed_log = pack(editor.state), pack(editor.log)
                row.is_changed, row.edited = is_changed, timezone.now()
                row.snapshot, row.scenario, row.seed = snapshot, scenario, seed
                row.save()
            return result


@transaction.atomic
def save_draft(*, actor: User, profile: Profile, known: DraftState, over: int | None = None) -> Revision:
    """Make a revision of the draft. Only its refused values stay behind, as a draft of that revision.

    If the draft did not begin from the latest revision this raises StaleError, unless `over` is the latest's number.
    """
    require_role(actor, Role.EDITOR)
    check_text(known.message, "message")
    dispatch.lock(actor)
    rows = Draft.objects.filter(owner=actor, profile=profile)
    setup = with_credentials_of(revision_of(profile, known.revision).setup, known.setup)
    row = rows.filter(is_changed=True).first()
    if row and row.state.setup not in (known.setup, setup):
        raise ConflictError("This draft was changed in another tab or browser. Check the changes, and save again.")
    base = revision_of(profile, over or known.revision)
    revision = save_revision(actor=actor, profile=profile, setup=setup, message=known.message, base=base)
    if row and (entries := row.state.entries):
        left = structs.replace(clean_state(revision), entries=entries)
        log = scheduler.EditLog(saved=revision.setup)
        rows.update(packed_state=pack(left), packed_log=pack(log), edited=timezone.now())
    else:
        rows.delete()
    return revision


def _apply_and_merge(
    profile: Profile,
    row: Draft | None,
    known: DraftState,
    steps: Sequence[Step],
    typing: str,
    overwrite: bool,
    cluster: Cluster | None,
) -> EditResult:
    base = revision_of(profile, known.revision)
    if row and row.is_changed:
        stored = row.state
    elif known == clean_state(base):
        stored = known
    else:
        # The page has changes that no row holds, so they were saved or discarded elsewhere.
        stored = clean_state(profile.latest)
    editor = DraftEditor(base, known, _log_of(row, base), cluster)
    editor.apply(steps, typing)
    if stored in (known, editor.state):
        return EditResult(editor, has_others_edits=False)
    if editor.replaced:
        if not overwrite:
            raise OtherTabError(stored, editor.state)
        editor.replaced = stored
        return EditResult(editor, has_others_edits=False)
    merged, overlaps = merge_drafts(known, editor.state, stored, cluster) if steps else (stored, [])
    if overlaps and not overwrite:
        raise OtherTabError(stored, merged)
    editor.state = merged
    if not steps or merged.revision != base.number:
        editor.log = _log_of(row, editor.base)
    return EditResult(editor, has_others_edits=True)


def _log_of(row: Draft | None, base: Revision) -> scheduler.EditLog:
    if row and row.state.revision == base.number:
        return unpack(row.packed_log, scheduler.EditLog)
    return scheduler.EditLog(saved=base.setup)
