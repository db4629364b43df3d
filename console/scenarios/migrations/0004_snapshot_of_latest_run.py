"""Apart from the new column, since PostgreSQL cannot index a table in the transaction that changed its foreign keys."""

from typing import Any

from django.db import migrations, models


def take_latest_runs(apps: Any, schema_editor: Any) -> None:
    """A preview counts only for a scenario that has no saved run."""
    runs = apps.get_model("runs", "Run").objects.filter(scenario=models.OuterRef("pk"))
    latest = runs.annotate(is_saved=models.Q(page="")).order_by("-is_saved", "-created").values("snapshot")[:1]
    apps.get_model("scenarios", "Scenario").objects.update(snapshot=models.Subquery(latest))


class Migration(migrations.Migration):
    dependencies = [("runs", "0002_inquiry_at"), ("scenarios", "0003_snapshot")]

    operations = [migrations.RunPython(take_latest_runs, migrations.RunPython.noop)]
