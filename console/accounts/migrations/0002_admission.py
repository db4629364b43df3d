from typing import Any

from django.db import migrations, models


def revoke_access_of_inactive_users(apps: Any, schema_editor: Any) -> None:
    apps.get_model("accounts", "User").objects.filter(is_active=False).update(deactivations=1)
    tokens = apps.get_model("accounts", "Token").objects.filter(user__is_active=False)
    for token in tokens.select_related("user"):
        apps.get_model("audit", "Entry").objects.create(
            action="token.revoked",
            subject_kind="token",
            subject_id=token.pk,
            subject_name=token.name,
            detail={"user": token.user.username},
        )
    tokens.delete()


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial"), ("audit", "0001_initial")]

    operations = [
        migrations.AddField(model_name="user", name="is_waiting", field=models.BooleanField(default=False)),
        migrations.AddField(model_name="user", name="deactivations", field=models.PositiveIntegerField(default=0)),
        migrations.RunPython(revoke_access_of_inactive_users, migrations.RunPython.noop),
    ]
