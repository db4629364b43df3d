"""The at-once rule for Spark, which no release has, and its nearest real form."""

from msgspec import structs

from scheduler.config.controls import Control
from scheduler.config.reading import Change, Reading, together
from scheduler.config.setup import Setup
from scheduler.yunikorn import metadata
from scheduler.yunikorn.config import YuniKornConfig
from scheduler.yunikorn.properties import BACKOFF_ASKS
from scheduler.yunikorn.queues import Queue
from scheduler.yunikorn.settings import layers
from scheduler.yunikorn.workloads import applications, queues_of

SPARK_AT_ONCE = "weighbridge.sparkAtOnce"


def offer(reading: Reading, config: YuniKornConfig) -> None:
    control = Control(
        id=SPARK_AT_ONCE,
        kind="switch",
        label="What if: skip Spark's asks at once",
        section="What if",
        value=config.spark_at_once,
        default=False,
        note="No release has this. It is exported as a backoff threshold of 1 on the queue that Spark uses.",
    )
    reading.offer(control, lambda on: at_once(reading, on))


def at_once(reading: Reading, on: bool) -> Change:
    """It is kept as a flag, so that the config's text stays one that a real YuniKorn runs."""

    def change(setup: Setup) -> Setup:
        flags = {name: value for name, value in setup.flags.items() if name.lstrip("-") != SPARK_AT_ONCE}
        return structs.replace(setup, flags=flags | ({SPARK_AT_ONCE: "true"} if on else {}))

    written = {
        (each.found.layer.document, each.line): each for layer in layers(reading) for each in [layer[SPARK_AT_ONCE]]
    }
    return together(change, *(each.drop() for each in written.values() if each.written))


def spark_backoff(reading: Reading, config: YuniKornConfig) -> Change | None:
    """The nearest real form of the what-if: a threshold of 1 wherever Spark runs. None if that cannot be told."""
    firsts = [pods[0] for pods in applications(reading.cluster.pods, config).values()]
    spark = (pod for pod in firsts if metadata.SPARK_ID in pod.template.labels)
    queues = [each for each in queues_of(spark, reading.cluster, config) if isinstance(each, Queue)]
    if not queues:
        queues = [each for each in Queue(config.partition.root, None, config.version).walk() if "spark" in each.name]
    places = {place.path: place for place in map(Queue.settings_at, queues) if place}
    if not places:
        return None
    return together(at_once(reading, False), *(place["properties"][BACKOFF_ASKS].put("1") for place in places.values()))
