"""A what-if that skips a Spark application's asks after one fails, and the nearest real setting: a backoff of 1."""

from msgspec import structs

from scheduler.config.controls import Control
from scheduler.config.reader import Change, ConfigReader, combine
from scheduler.config.setup import Setup
from scheduler.model.applications import SPARK_ID
from scheduler.schedulers.yunikorn.config import YuniKornConfig
from scheduler.schedulers.yunikorn.findings import pods_by_application, queues_of
from scheduler.schedulers.yunikorn.parser import setting_layers
from scheduler.schedulers.yunikorn.properties import BACKOFF_ASKS
from scheduler.schedulers.yunikorn.queues import Queue

SPARK_AT_ONCE = "weighbridge.sparkAtOnce"


def offer(reader: ConfigReader, config: YuniKornConfig) -> None:
    control = Control(
        id=SPARK_AT_ONCE,
        kind="switch",
        label="What if: skip Spark's asks at once",
        section="What if",
        value=config.spark_at_once,
        default=False,
        note="No release has this. It is exported as a backoff threshold of 1 on the queue that Spark uses.",
    )
    reader.offer(control, lambda on: set_at_once(reader, on))


def set_at_once(reader: ConfigReader, on: bool) -> Change:
    """Store the what-if as a flag, so that the config's text stays valid for a real YuniKorn."""

    def change(setup: Setup) -> Setup:
        flags = {name: value for name, value in setup.flags.items() if name.lstrip("-") != SPARK_AT_ONCE}
        return structs.replace(setup, flags=flags | ({SPARK_AT_ONCE: "true"} if on else {}))

    keys = (layer[SPARK_AT_ONCE] for layer in setting_layers(reader))
    distinct = {(key.found.layer.document, key.line): key for key in keys}
    return combine(change, *(key.drop() for key in distinct.values() if key.written))


def spark_backoff(reader: ConfigReader, config: YuniKornConfig) -> Change | None:
    """Replace the what-if with a backoff threshold of 1 on Spark's queues. Return None if those are unknown."""
    firsts = [pods[0] for pods in pods_by_application(reader.cluster.pods, config).values()]
    spark = (pod for pod in firsts if SPARK_ID in pod.template.labels)
    queues = [queue for queue in queues_of(spark, reader.cluster, config) if isinstance(queue, Queue)]
    if not queues:
        queues = [queue for queue in Queue(config.partition.root, None, config.version).walk() if "spark" in queue.name]
    cursors = {cursor.path: cursor for cursor in map(Queue.settings_at, queues) if cursor}
    changes = [cursor["properties"][BACKOFF_ASKS].put("1") for cursor in cursors.values()]
    return combine(set_at_once(reader, False), *changes) if changes else None
