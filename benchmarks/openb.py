"""The openb trace at `--inflate 1.3`: the time of a run, and what the stock and two tuned configs place.

`python -m benchmarks.openb FOLDER` takes the folder with the trace's two files.
"""

import sys
from pathlib import Path
from statistics import fmean, median
from time import process_time

import console  # noqa: F401  It sets the garbage collector as a worker has it.
import scheduler
from scheduler.analysis.tune.search import HELD_OUT_SEED_OFFSET
from scheduler.analysis.tune.space import Changes
from scheduler.snapshot.openb import inflate

FILES = ("openb_node_list_gpu_node.csv", "openb_pod_list_default.csv")
RATIO = 1.3
SEEDS = range(HELD_OUT_SEED_OFFSET, HELD_OUT_SEED_OFFSET + 8)

SHARING: Changes = {"plugins.deviceshare": True, "deviceshare.VGPUEnable": True}
"""Without it Volcano cannot hand out a share of a card, so the stock config has it too."""
HELD: Changes = {"plugins.resource-strategy-fit": True, "resource-strategy-fit.resources.cpu.type": "MostAllocated"}
LIFTED: Changes = {
    "nodeorder.mostrequested.weight": 1,
    "nodeorder.balancedresource.weight": 5,
    "plugins.resource-strategy-fit": True,
    "resource-strategy-fit.resourceStrategyFitWeight": 20,
    "resource-strategy-fit.resources.cpu.weight": 5,
    "resource-strategy-fit.resources.volcano.sh/vgpu-cores.type": "LeastAllocated",
    "binpack.weight": 0,
}
CONFIGS = {"stock config": SHARING, "large jobs held": SHARING | HELD, "that limit lifted": SHARING | LIFTED}
"""The last two are what the searches in docs/studies.md propose."""


def measure(folder: Path) -> dict[str, float]:
    with (folder / FILES[0]).open("rb") as nodes, (folder / FILES[1]).open("rb") as pods:
        trace = scheduler.load(scheduler.read(map(scheduler.Source, FILES, (nodes, pods))))
    figures = {}
    for name, changes in CONFIGS.items():
        setup = scheduler.edit(scheduler.default_setup("volcano"), changes, trace)
        seconds, shares, large = zip(*(_run(trace, setup, seed) for seed in SEEDS), strict=True)
        figures[f"openb, {name}: processor seconds a run"] = median(seconds)
        figures[f"openb, {name}: % of GPUs allocated"] = 100 * fmean(shares)
        figures[f"openb, {name}: 8-GPU pods placed"] = fmean(large)
    return figures


def _run(trace: scheduler.Cluster, setup: scheduler.Setup, seed: int) -> tuple[float, float, float]:
    began = process_time()
    result = scheduler.simulate(inflate(trace, RATIO, seed, "volcano"), setup, seed=seed).result
    return process_time() - began, result.metrics["gpu_allocated"], result.metrics["large_jobs_placed"]


if __name__ == "__main__":
    for label, figure in measure(Path(sys.argv[1])).items():
        print(f"{label}: {figure:.2f}")
