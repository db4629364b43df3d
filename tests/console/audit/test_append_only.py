import pytest
from django.db import IntegrityError, connection, transaction

from console.audit import services as audit
from console.audit.models import Entry

WHOLESALE = {
    "sqlite": "INSERT OR REPLACE INTO audit_entry SELECT * FROM audit_entry",
    "postgresql": "TRUNCATE audit_entry",
}


@pytest.mark.parametrize("statement", ["UPDATE audit_entry SET action = 'x'", "DELETE FROM audit_entry", None])
def test_the_database_itself_keeps_the_log_append_only(admin, statement):
    audit.record(admin, "user.tested", admin)
    connection.check_constraints()

    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(statement or WHOLESALE[connection.vendor])

    assert [entry.action for entry in Entry.objects.all()] == ["user.tested"]
