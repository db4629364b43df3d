"""Redacts stored snapshots and scenarios again, since an earlier release kept more of an object than this one."""

from typing import Any

import msgspec
from django.core.management.base import BaseCommand, CommandParser
from django.db import connection, models, transaction

from console.audit import services as audit
from console.clusters import contents
from console.clusters.models import Chunk, Content, Snapshot
from console.rehearsals.models import Drill
from console.runs.models import Run
from console.scenarios.models import Scenario
from console.scenarios.redaction import redacted_scenario
from console.studies.models import Study
from scheduler.model.cluster import Manifest
from scheduler.snapshot.notes import NOTE_VERSION
from scheduler.snapshot.redaction import redact

# Runs and drills keep a copy of the scenario that they ran. So do studies, in `asked`.
SCENARIO_TEXTS: dict[type[models.Model], str] = {Scenario: "text", Run: "scenario_text", Drill: "scenario_text"}


class Command(BaseCommand):
    help = "Remove from stored snapshots and scenarios, for good, all that this release would not store."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="count what would change, and change nothing")

    def handle(self, *, dry_run: bool, **options: Any) -> None:
        counts: list[tuple[type[models.Model], int]]
        counts = [(Snapshot, _scrub_snapshots(dry_run)), *_scrub_texts(dry_run), (Study, _scrub_studies(dry_run))]
        for model, count in counts:
            self.stdout.write(f"{model._meta.verbose_name_plural}: {count} {'to scrub' if dry_run else 'scrubbed'}")
        if not dry_run:
            _vacuum()


def _scrub_snapshots(dry_run: bool) -> int:
    count = 0
    for content in list(Content.objects.exclude(digest=None)):
        if _needs_scrubbing(content):
            count += content.snapshots.count()
            if not dry_run:
                _scrub_content(content)
    return count


def _needs_scrubbing(content: Content) -> bool:
    return any(
        msgspec.json.encode(manifest) != msgspec.json.encode(_redacted(manifest), order="sorted")
        for manifest in contents.manifests(content)
    )


def _scrub_content(content: Content) -> None:
    """Move the content's snapshots and stored results to the newly redacted objects, which have another digest."""
    scrubbed = contents.store(filter(None, map(_redacted, contents.manifests(content))))
    if scrubbed == content:
        return
    with transaction.atomic():
        for snapshot in content.snapshots.only("name"):
            audit.record(None, "snapshot.scrubbed", snapshot, digest=scrubbed.digest)
        content.snapshots.update(digest=scrubbed.digest)
        content.chunks.all().delete()
        for relation in Content._meta.get_fields(include_hidden=True):
            if isinstance(relation, models.ForeignObjectRel):
                name = relation.field.name
                relation.field.model._base_manager.filter(**{name: content}).update(**{name: scrubbed})
        content.delete()


def _redacted(manifest: Manifest) -> Manifest | None:
    return manifest if manifest.get("apiVersion") == NOTE_VERSION else redact(manifest)


def _scrub_texts(dry_run: bool) -> list[tuple[type[models.Model], int]]:
    counts = []
    for model, field in SCENARIO_TEXTS.items():
        rows, count = model._base_manager.order_by(), 0
        for pk in list(rows.exclude(**{field: ""}).values_list("pk", flat=True)):
            with transaction.atomic():
                row = rows.select_for_update().filter(pk=pk).first()
                if row is None or (text := redacted_scenario(getattr(row, field))) == getattr(row, field):
                    continue
                count += 1
                if not dry_run:
                    rows.filter(pk=pk).update(**{field: text})
                    if isinstance(row, Scenario):
                        audit.record(None, "scenario.scrubbed", row)
        counts.append((model, count))
    return counts


def _scrub_studies(dry_run: bool) -> int:
    count = 0
    for pk in list(Study.objects.values_list("pk", flat=True)):
        for asked in Study.objects.filter(pk=pk).values_list("asked", flat=True):
            scrubbed = asked | {"cases": [case | {"text": redacted_scenario(case["text"])} for case in asked["cases"]]}
            if "manifests" in asked:
                scrubbed["manifests"] = redacted_scenario(asked["manifests"])
            count += scrubbed != asked
            if scrubbed != asked and not dry_run:
                Study.objects.filter(pk=pk).update(asked=scrubbed)
    return count


def _vacuum() -> None:
    """A database keeps the bytes of deleted rows until it rewrites its files."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            scrubbed: list[type[models.Model]] = [Chunk, Study, *SCENARIO_TEXTS]
            tables = (connection.ops.quote_name(model._meta.db_table) for model in scrubbed)
            cursor.execute(f"VACUUM (FULL, ANALYZE) {', '.join(tables)}")
