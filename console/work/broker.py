"""The embedded broker: a kombu transport over a table in the console's own database.

Kombu's SQLAlchemy transport takes the write lock on every poll and never deletes a row. This one polls with a plain
read, which is cheap enough to do many times a second. It need not redeliver, because the sweep does.
"""

from queue import Empty
from typing import Any

from django.db import InterfaceError, OperationalError, connection
from kombu.transport import virtual
from kombu.utils.json import dumps, loads

from console.work.models import Message

OLDEST = f"SELECT id, body FROM {Message._meta.db_table} WHERE queue = %s ORDER BY id LIMIT 1"


class Channel(virtual.Channel):
    def _put(self, queue: str, message: dict[str, Any], **options: Any) -> None:
        Message.objects.create(queue=queue, body=dumps(message))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        try:
            while True:
                with connection.cursor() as cursor:
                    cursor.execute(OLDEST, [queue])
                    row = cursor.fetchone()
                if row is None:
                    raise Empty
                if Message.objects.filter(pk=row[0]).delete()[0]:
                    return loads(row[1])
        except Transport.connection_errors:
            connection.close()
            raise

    def _size(self, queue: str) -> int:
        return Message.objects.filter(queue=queue).count()

    def _purge(self, queue: str) -> int:
        return Message.objects.filter(queue=queue).delete()[0]


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "database"
    polling_interval = 0.02
    connection_errors = (*virtual.Transport.connection_errors, OperationalError, InterfaceError)
