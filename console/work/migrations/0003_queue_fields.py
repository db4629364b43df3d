"""The columns keep their name, so only Django's state changes."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("work", "0002_turns")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveConstraint("turn", "one_turn_a_lane"),
                migrations.RenameField("turn", "lane", "queue"),
                migrations.AlterField("turn", "queue", models.CharField(max_length=20, db_column="lane")),
                migrations.AddConstraint(
                    "turn", models.UniqueConstraint(fields=("user", "queue"), name="one_turn_a_lane")
                ),
                migrations.RenameField("worker", "lane", "queue"),
                migrations.AlterField("worker", "queue", models.CharField(max_length=20, db_column="lane")),
            ]
        )
    ]
