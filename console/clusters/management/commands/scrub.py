from typing import Any

from django.core.management.base import BaseCommand, CommandParser
from django.db import connection, models, transaction

from console.audit import services as audit
from console.clusters import scrubbing
from console.clusters.models import Chunk, Content, Snapshot
from console.rehearsals.models import Drill
from console.runs.models import Run
from console.scenarios.models import Scenario
from console.scenarios.redaction import redacted_scenario
from console.studies.models import Study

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
        if scrubbing.needs_scrubbing(content):
            count += content.snapshots.count()
            if not dry_run:
                scrubbing.scrub(content)
    return count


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
    """A database keeps the bytes of deleted rows until it writes its files afresh."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            scrubbed: list[type[models.Model]] = [Chunk, Study, *SCENARIO_TEXTS]
            tables = (connection.ops.quote_name(model._meta.db_table) for model in scrubbed)
            cursor.execute(f"VACUUM (FULL, ANALYZE) {', '.join(tables)}")
