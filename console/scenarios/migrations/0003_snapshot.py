import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0003_resource_version"),
        ("scenarios", "0002_resource_version"),
    ]

    operations = [
        migrations.AddField(
            model_name="scenario",
            name="snapshot",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="scenarios",
                to="clusters.snapshot",
            ),
        ),
    ]
