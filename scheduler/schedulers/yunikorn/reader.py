"""Reads queues.yaml and the settings beside it into a `YuniKornConfig`, with its findings and controls."""

from collections.abc import Sequence

from scheduler.config.reader import FATAL, ConfigCure, ConfigReader
from scheduler.framework.spec import common_fields
from scheduler.model.applications import GO_TRUE
from scheduler.schedulers.yunikorn import controls, lint, spark
from scheduler.schedulers.yunikorn.config import PartitionConfig, QueueConfig, YuniKornConfig
from scheduler.schedulers.yunikorn.features import GROUP_RESOLVER, QUOTA_PREEMPTION
from scheduler.schedulers.yunikorn.parser import parse, read_settings
from scheduler.schedulers.yunikorn.validation import validate
from scheduler.schedulers.yunikorn.versions import VERSIONS


def read(reader: ConfigReader) -> YuniKornConfig:
    partitions = parse(reader.config)
    validate(partitions)
    config = build_config(reader, partitions)
    partition = config.partition
    for other in partitions:
        if other is not partition:
            cause = f"Pods reach only the partition `default`, so `{other.name:.80}` schedules nothing."
            other.cursor.report("value-ignored", "warning" if partition.at else "error", cause)
    if not partitions:
        reader.config.fatal("There is no partition, so YuniKorn would schedule nothing.")
    if not partition.at:
        return config
    controls.offer(partition)
    spark.offer(reader, config)
    lint.check(partition)
    if partition.quota_preemption:
        reader.assumed.append(QUOTA_PREEMPTION)
    if partition.resolves_groups:
        reader.assumed.append(GROUP_RESOLVER)
    if config.version < max(VERSIONS):
        reader.assumed.append(
            f"{reader.full_title} runs by 1.9's rules, except in gang recovery, undefined task groups and the features "
            "that it lacks"
        )
    if config.spark_at_once and not any(finding.code == FATAL for finding in reader.findings):
        cause = (
            f"{spark.SPARK_AT_ONCE} is Weighbridge's own what-if. No YuniKorn release skips a Spark application's "
            "asks after its first failure, so a cluster that runs this config will not behave as this run does."
        )
        summary = "Switch it off, and use its nearest real form, from 1.8: a backoff threshold of 1 on Spark's queue."
        reader.config.warn("what-if", cause, ConfigCure(summary, spark.spark_backoff(reader, config)))
    return config


def build_config(reader: ConfigReader, partitions: Sequence[PartitionConfig]) -> YuniKornConfig:
    on = {key for key, value in read_settings(reader).items() if value in GO_TRUE}
    unreachable = PartitionConfig(root=QueueConfig(name="root", parent=True))
    return YuniKornConfig(
        **common_fields(reader),
        partition=next((found for found in partitions if found.name == "default"), unreachable),
        reservations="DISABLE_RESERVATION" not in on,
        gangs="service.disableGangScheduling" not in on,
        unique_ids="admissionController.filtering.generateUniqueAppId" in on,
        spark_at_once=spark.SPARK_AT_ONCE in on,
    )
