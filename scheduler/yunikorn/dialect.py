"""YuniKorn's configs: how they are read, tuned and documented."""

from collections.abc import Sequence

from scheduler.config.controls import Preset
from scheduler.config.dialect import Dialect, Recipe, identity, only_config
from scheduler.config.reading import FATAL, Change, Mend, Reading
from scheduler.config.setup import Document
from scheduler.config.wrappers import Found
from scheduler.errors import InputError
from scheduler.yunikorn import reloading, spark, traps, tuning
from scheduler.yunikorn.config import BACKOFF, GROUP_RESOLVER, QUOTA_PREEMPTION, Partition, QueueConfig, YuniKornConfig
from scheduler.yunikorn.metadata import TRUE
from scheduler.yunikorn.parsing import parse
from scheduler.yunikorn.settings import LAYERS, settings
from scheduler.yunikorn.standings import FEATURES
from scheduler.yunikorn.validation import validate

VERSIONS = ((0, 12, 2), *((1, minor, 0) for minor in range(10)))

_SHIPPED = """\
partitions:
  - name: default
    placementrules:
      - name: tag
        value: namespace
        create: true
    queues:
      - name: root
        submitacl: "*"
"""


def read(reading: Reading) -> YuniKornConfig:
    partitions = parse(reading.config)
    validate(partitions)
    config = _config(reading, partitions)
    partition = config.partition
    for other in partitions:
        if other is not partition:
            cause = f"Pods reach only the partition `default`, so `{other.name:.80}` schedules nothing."
            other.place.report("value-ignored", "warning" if partition.at else "error", cause)
    if not partitions:
        reading.config.fatal("There is no partition, so YuniKorn would schedule nothing.")
    if not partition.at:
        return config
    tuning.offer(partition)
    spark.offer(reading, config)
    traps.check(partition)
    reloading.check(partition)
    _note_gaps(reading, config)
    if any(remark.code == FATAL for remark in reading.remarks):
        return config
    if config.spark_at_once:
        cause = (
            f"{spark.SPARK_AT_ONCE} is Weighbridge's own what-if. No YuniKorn release skips a Spark application's "
            "asks after its first failure, so a cluster that runs this config will not behave as this run does."
        )
        summary = "Switch it off, and use its nearest real form, from 1.8: a backoff threshold of 1 on Spark's queue."
        reading.config.report("what-if", "warning", cause, Mend(summary, spark.spark_backoff(reading, config)))
    return config


def _config(reading: Reading, partitions: Sequence[Partition]) -> YuniKornConfig:
    on = {key for key, value in settings(reading).items() if value in TRUE}
    unreachable = Partition(root=QueueConfig(name="root", parent=True))
    return YuniKornConfig(
        **identity(reading),
        partition=next((each for each in partitions if each.name == "default"), unreachable),
        reservations="DISABLE_RESERVATION" not in on,
        gangs="service.disableGangScheduling" not in on,
        unique_ids="admissionController.filtering.generateUniqueAppId" in on,
        spark_at_once=spark.SPARK_AT_ONCE in on,
    )


def _note_gaps(reading: Reading, config: YuniKornConfig) -> None:
    if config.partition.quota_preemption:
        reading.assumed.append(QUOTA_PREEMPTION)
    if config.partition.looks_groups_up:
        reading.assumed.append(GROUP_RESOLVER)
    if config.version < max(VERSIONS):
        reading.assumed.append(
            f"{reading.who} runs by 1.9's rules, except in gang recovery, undefined task groups and the features "
            "that it lacks"
        )


def _choose(found: Sequence[Found]) -> Found:
    """`yunikorn-configs` is laid over `yunikorn-defaults` key by key, so its queues.yaml replaces the other whole."""
    return only_config([each for each in found if each.object_name == LAYERS[1]] or found)


def _weigh_gpus(reading: Reading) -> Change:
    partition = _config(reading, parse(reading.config)).partition
    if not partition.at:
        raise InputError("this config has no partition `default` to change")
    return tuning.set_weights(partition, dict.fromkeys(reading.accelerators() or ["nvidia.com/gpu"], 10))


def _back_off_spark(reading: Reading) -> Change:
    if reading.release.version < BACKOFF:
        raise InputError(f"{reading.who} has no backoff; it came in 1.8")
    change = spark.spark_backoff(reading, _config(reading, parse(reading.config)))
    if change is None:
        raise InputError("no Spark pod or queue name shows which queue Spark uses; set that queue's backoff to 1")
    return change


_RECIPES = (
    Recipe(
        Preset(id="spread", label="Spread", when="Use it when pods should share the load evenly among nodes."),
        lambda controls: {tuning.NODE_SORT: "fair"},
    ),
    Recipe(
        Preset(
            id="binpack", label="Bin packing", when="Use it to keep whole nodes free for large pods or scaling down."
        ),
        lambda controls: {tuning.NODE_SORT: "binpacking"},
    ),
    Recipe(
        Preset(
            id="binpack-gpu", label="Bin packing, GPU first", when="Use it when jobs wait while GPUs lie scattered."
        ),
        lambda controls: {tuning.NODE_SORT: "binpacking"},
        _weigh_gpus,
    ),
    Recipe(
        Preset(
            id="spark-backoff",
            label="Back off Spark after one failure",
            when="Use it when executors that fit nowhere eat the scheduler's time; the asks behind them then wait.",
        ),
        lambda controls: {},
        _back_off_spark,
    ),
)

DIALECT = Dialect(
    title="YuniKorn",
    versions=VERSIONS,
    every_patch=True,
    read=read,
    default=lambda release: Document("queues.yaml", _SHIPPED),
    recipes=_RECIPES,
    tables={"Feature": FEATURES},
    choose=_choose,
)
