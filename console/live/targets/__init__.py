"""Rollout targets: what a change writes for each scheduler, and how the console confirms that it was loaded."""

from console.live.targets.base import Target
from console.live.targets.kube import KubeTarget
from console.live.targets.volcano import VolcanoTarget
from console.live.targets.yunikorn import YuniKornTarget

TARGETS: dict[str, Target] = {target.name: target for target in (KubeTarget(), VolcanoTarget(), YuniKornTarget())}
