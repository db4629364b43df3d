"""Ready-made weights for kube-scheduler. Each applies to every profile of the config."""

from collections.abc import Callable, Mapping

from scheduler.config.controls import Control, Preset, Value
from scheduler.config.dialect import Recipe
from scheduler.config.reading import measures_devices
from scheduler.kube.resources import LEAST, MOST

_TYPE = "NodeResourcesFit.scoringStrategy.type"


def _scoring(
    strategy: str, cpu: int = 1, memory: int = 1, gpu: int = 0
) -> Callable[[Mapping[str, Control]], dict[str, Value]]:
    packs = strategy == MOST

    def changes(controls: Mapping[str, Control]) -> dict[str, Value]:
        wanted: dict[str, Value] = {}
        for profile in (name.removesuffix(_TYPE) for name in controls if name.endswith(_TYPE)):
            listed = f"{profile}NodeResourcesFit.resources."
            gpus = [
                name for name in controls if name.startswith(listed) and measures_devices(name.removeprefix(listed))
            ]
            wanted |= {
                profile + _TYPE: strategy,
                f"{listed}cpu": cpu,
                f"{listed}memory": memory,
                # An accelerator that is already scored stays so, but no longer comes first.
                **{name: gpu or int(bool(controls[name].value)) for name in gpus},
                f"{profile}NodeResourcesFit.weight": 10 if packs else 1,
                f"{profile}NodeResourcesBalancedAllocation.weight": 0 if packs else 1,
            }
        return wanted

    return changes


RECIPES = (
    Recipe(
        Preset(
            id="binpack",
            label="Bin packing, even",
            when="Small pods should fill fragments, so that whole nodes stay free or can be removed.",
        ),
        _scoring(MOST),
    ),
    Recipe(
        Preset(id="binpack-cpu", label="Bin packing, CPU first", when="CPU runs out before memory does."),
        _scoring(MOST, cpu=5),
    ),
    Recipe(
        Preset(id="binpack-memory", label="Bin packing, memory first", when="Memory runs out before CPU does."),
        _scoring(MOST, memory=5),
    ),
    Recipe(
        Preset(
            id="binpack-gpu",
            label="Bin packing, GPU first",
            when="Large pods wait while free GPUs lie scattered over many nodes.",
        ),
        _scoring(MOST, gpu=10),
    ),
    Recipe(
        Preset(id="spread", label="Spreading", when="Every node should keep room for bursts, as it does by default."),
        _scoring(LEAST),
    ),
)
