"""Clusters and configs that the tests of studies share."""

from pathlib import Path

import scheduler
from tests.support.builders import GPU, cluster, gang, node, queue

SCATTER = Path(__file__).parents[2] / "conformance" / "cases" / "volcano-gpu-scatter"
"""Four nodes of 8 GPUs. The stock config spreads 8 one-GPU pods over them, so that a gang of 3 whole nodes waits."""
STOCK = scheduler.default_setup("volcano")
PACKING = scheduler.edit(STOCK, {"binpack.weight": 10})


def scatter():
    with (SCATTER / "snapshot.json.gz").open("rb") as stream:
        return scheduler.load(scheduler.read([scheduler.Source("snapshot.json.gz", stream)]))


def gpu_nodes(count, gpus=8):
    return [queue("default"), *(node(f"gpu-{index}", cpu=64, memory="256Gi", gpu=gpus) for index in range(count))]


def fragmented(*more):
    """Three nodes of 8 GPUs that hold 2, 4 and 6, in jobs of 1, 2 and 3 pods. A pod of 8 waits."""
    running = [gang(f"job-{size}", size, gpu=2, on=[f"gpu-{size - 1}"] * size) for size in (1, 2, 3)]
    return cluster(gpu_nodes(3), *running, gang("train", 1, gpu=8, at=5), *more)


def workload(kind="Deployment", name="web", gpus=0, **fields):
    form = scheduler.ShortWorkload(name=name, kind=kind, namespace="lab", gpus=gpus, gpu_resource=GPU, **fields)
    return scheduler.short_workload(form)
