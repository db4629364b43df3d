"""Ready-made weights for kube-scheduler. Each applies to every profile of the config."""

from collections.abc import Mapping

from scheduler.config.controls import Control, Preset, Value
from scheduler.config.editor import Recipe
from scheduler.config.reader import is_device_resource
from scheduler.schedulers.kube.resource_arguments import LEAST, MOST

_TYPE = "NodeResourcesFit.scoringStrategy.type"


def _recipe(id: str, label: str, when: str, packs: bool = True, cpu: int = 1, memory: int = 1, gpu: int = 0) -> Recipe:
    def changes(controls: Mapping[str, Control]) -> dict[str, Value]:
        wanted: dict[str, Value] = {}
        for profile in (name.removesuffix(_TYPE) for name in controls if name.endswith(_TYPE)):
            listed = f"{profile}NodeResourcesFit.resources."
            resources = (name.removeprefix(listed) for name in controls if name.startswith(listed))
            gpus = [listed + resource for resource in resources if is_device_resource(resource)]
            wanted |= {
                profile + _TYPE: MOST if packs else LEAST,
                f"{listed}cpu": cpu,
                f"{listed}memory": memory,
                # An accelerator that is already scored stays so, but no longer comes first.
                **{name: gpu or int(bool(controls[name].value)) for name in gpus},
                f"{profile}NodeResourcesFit.weight": 10 if packs else 1,
                f"{profile}NodeResourcesBalancedAllocation.weight": 0 if packs else 1,
            }
        return wanted

    return Recipe(Preset(id=id, label=label, when=when), changes)


_FRAGMENTS = "Small pods should fill fragments, so that whole nodes stay free or can be removed."
_SCATTERED = "Large pods wait while free GPUs lie scattered over many nodes."
RECIPES = (
    _recipe("binpack", "Bin packing, even", _FRAGMENTS),
    _recipe("binpack-cpu", "Bin packing, CPU first", "CPU runs out before memory does.", cpu=5),
    _recipe("binpack-memory", "Bin packing, memory first", "Memory runs out before CPU does.", memory=5),
    _recipe("binpack-gpu", "Bin packing, GPU first", _SCATTERED, gpu=10),
    _recipe("spread", "Spreading", "Every node should keep room for bursts, as it does by default.", packs=False),
)
