"""Ready-made settings for YuniKorn."""

from dataclasses import replace

from scheduler.config.controls import Preset
from scheduler.config.editor import Recipe
from scheduler.config.reader import Change, ConfigReader
from scheduler.errors import InputError
from scheduler.schedulers.yunikorn import spark
from scheduler.schedulers.yunikorn.controls import NODE_SORT, set_weights
from scheduler.schedulers.yunikorn.parser import parse
from scheduler.schedulers.yunikorn.reader import build_config
from scheduler.schedulers.yunikorn.versions import BACKOFF


def _weigh_gpus(reader: ConfigReader) -> Change:
    partition = build_config(reader, parse(reader.config)).partition
    if not partition.at:
        raise InputError("this config has no partition `default` to change")
    return set_weights(partition, dict.fromkeys(reader.accelerators() or ["nvidia.com/gpu"], 10))


def _back_off_spark(reader: ConfigReader) -> Change:
    if reader.release.version < BACKOFF:
        raise InputError(f"{reader.full_title} has no backoff; it came in 1.8")
    change = spark.spark_backoff(reader, build_config(reader, parse(reader.config)))
    if change is None:
        raise InputError("no Spark pod or queue name shows which queue Spark uses; set that queue's backoff to 1")
    return change


def _node_sort(id: str, label: str, when: str, policy: str = "binpacking") -> Recipe:
    return Recipe(Preset(id=id, label=label, when=when), lambda controls: {NODE_SORT: policy})


_SCATTERED = "Use it when jobs wait while GPUs lie scattered."
_EXECUTORS = "Use it when executors that fit nowhere eat the scheduler's time; the asks behind them then wait."
_SPARK_BACKOFF = Preset(id="spark-backoff", label="Back off Spark after one failure", when=_EXECUTORS)
RECIPES = (
    _node_sort("spread", "Spread", "Use it when pods should share the load evenly among nodes.", "fair"),
    _node_sort("binpack", "Bin packing", "Use it to keep whole nodes free for large pods or scaling down."),
    replace(_node_sort("binpack-gpu", "Bin packing, GPU first", _SCATTERED), prepare=_weigh_gpus),
    Recipe(_SPARK_BACKOFF, lambda controls: {}, _back_off_spark),
)
