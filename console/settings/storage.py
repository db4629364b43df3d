"""The database, the Celery broker and uploads."""

import environ

from console.data_folder import create_private_folder
from console.settings.environment import DATA_FOLDER, text, url
from console.settings.tls import verified_redis

REDIS_URL, CELERY_BROKER_USE_SSL = verified_redis(url("REDIS_URL", "redis", "rediss"), text("REDIS_CA_FILE"))

if _url := url("DATABASE_URL", "postgresql", "postgres", "sqlite"):
    _database = environ.Env.db_url_config(_url)
else:
    _database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": create_private_folder(DATA_FOLDER) / "weighbridge.sqlite3",
    }
if _database["ENGINE"] == "django.db.backends.sqlite3":
    # A deferred transaction that starts to write fails at once if another has written; an immediate one waits.
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA journal_size_limit=67108864",
    }
else:
    _database["ENGINE"] = "console.postgresql"
    _database["OPTIONS"] = {"connect_timeout": 3, **_database.get("OPTIONS", {})}
DATABASES = {"default": {**_database, "CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# The embedded broker has no host, but kombu warns unless it is given some name.
CELERY_BROKER_URL = REDIS_URL or "database"
CELERY_BROKER_TRANSPORT = None if REDIS_URL else "console.work.broker:Transport"
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
# Rows hold results and idle workers are woken again, so messages need no results, retries or remote control.
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_TRANSPORT_OPTIONS = {
    "max_retries": 0,
    "socket_connect_timeout": 2,
    "socket_timeout": 1,
    # Otherwise an acknowledgement is a write to Redis, and if that fails, the worker's one prefetch is never freed.
    "ack_emulation": False,
}
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
# This cancels none of our tasks, which are acknowledged early. If unset, Celery warns at each lost connection.
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True
CELERY_WORKER_HIJACK_ROOT_LOGGER = False

FILE_UPLOAD_HANDLERS = ["console.server.spool.EncryptingUploadHandler"]
