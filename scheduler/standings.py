"""The tables of docs/modelled.md, from the dialects' own. To rewrite them: `python -m scheduler.standings FILE`."""

import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from scheduler.config.arguments import Documented, for_release
from scheduler.config.dialect import Dialect
from scheduler.config.rendering import inline
from scheduler.config.versions import Release, format_version
from scheduler.setups import VERSIONS, dialect

MARK = "<!-- The rest is written by `python -m scheduler.standings docs/modelled.md`. -->\n"


def with_tables(page: str) -> str:
    lines = (line for scheduler in VERSIONS for line in _table(dialect(scheduler)))
    return page.partition(MARK)[0] + MARK + "".join(f"{line}\n" for line in lines)


def _table(speaks: Dialect) -> Iterator[str]:
    first, last = (format_version(each) for each in (min(speaks.versions)[:2], max(speaks.versions)))
    yield from ("", f"## {speaks.title} {first} to {last}")
    yield from ("| Of | Argument | Default | Versions | Standing |", "|---|---|---|---|---|")
    for kind, table in speaks.tables.items():
        for name, entry in table.items():
            yield f"| {kind} **{name}** | | | {entry.span} | {entry.standing.value} |"
            for row in entry.documented():
                standing = row.standing or entry.standing
                yield f"| | `{row.key}` | {_default(row, speaks)} | {row.span} | {standing.value} |"


def _default(row: Documented, speaks: Dialect) -> str:
    """The newest version's, then each that differs from it."""
    if row.default is None:
        return ""
    newest = Release(max(speaks.versions))
    shown = [f"`{inline(for_release(row.default, newest))}`"]
    since = newest
    releases = [Release(version) for version in sorted(speaks.versions, reverse=True) if Release(version) in row.span]
    for value, run in groupby(releases, lambda release: for_release(row.default, release)):
        if (alike := list(run))[0] is not releases[0]:
            minor = since.version[:2]
            change = since.version if alike[0].version[:2] == minor else minor
            shown.append(f"`{inline(value)}` before {format_version(change)}")
        since = alike[-1]
    for flavour in speaks.flavours[1:]:
        if (value := for_release(row.default, Release(newest.version, flavour))) != for_release(row.default, newest):
            shown.append(f"`{inline(value)}` in {flavour.upper()}")
    return "; ".join(shown)


if __name__ == "__main__":
    page = Path(sys.argv[1])
    page.write_text(with_tables(page.read_text()))
