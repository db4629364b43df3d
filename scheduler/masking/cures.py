"""Turns a proposed config change into a `Cure`, whose diff has its credentials masked."""

from contextlib import suppress

from scheduler.config.reader import ConfigCure
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.result import Cure


def build_cure(setup: Setup, cure: ConfigCure) -> Cure:
    """The cure has only a summary if the change cannot be made in the text."""
    with suppress(InputError):
        if cure.change:
            return cure_between(setup, cure.change(setup), cure.summary)
    return Cure(summary=cure.summary)


def cure_between(before: Setup, after: Setup, summary: str) -> Cure:
    # The patterns of masking are slow to compile, and most runs have no cure that changes the config.
    from scheduler.masking.diffs import unified_diff

    old = {document.name: document.text for document in before.documents}
    changed = {document.name: document.text for document in after.documents if old.get(document.name) != document.text}
    lines = (
        line
        for name, text in changed.items()
        for line in unified_diff(old.get(name, ""), text, name, name, masked=True)
    )
    return Cure(summary=summary, diff="".join(f"{line}\n" for line in lines), documents=changed)
