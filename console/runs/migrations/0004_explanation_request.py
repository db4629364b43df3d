from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0003_turns")]

    operations = [
        migrations.RenameModel("Inquiry", "ExplanationRequest"),
        migrations.AlterField(
            "explanationrequest",
            "run",
            models.ForeignKey("runs.run", models.CASCADE, related_name="explanation_requests"),
        ),
    ]
