from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("rehearsals", "0003_turns")]

    operations = [
        migrations.RenameModel("Glimpse", "MomentRequest"),
        migrations.AlterField(
            "momentrequest", "run", models.ForeignKey("runs.run", models.CASCADE, related_name="moment_requests")
        ),
    ]
