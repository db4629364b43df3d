from dataclasses import dataclass
from typing import Annotated

import numpy as np

from scheduler.config.controls import Slider
from scheduler.filters.base import Reach
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.scorers.base import MAX_NODE_SCORE, Score

_FLOOR_BYTES = 23 * 2**20
_CEILING_BYTES_A_CONTAINER = 1000 * 2**20


@dataclass(frozen=True)
class ImageLocality:
    """Prefer the nodes that already have the pod's images, the more so the larger and commoner those are."""

    weight: Annotated[int, Slider("Image locality", 0, 100)]

    def score(self, pod: Template, state: State) -> Score | float:
        nodes = state.nodes
        images = tuple(_tagged(each.image) for each in pod.init_containers + pod.containers)
        if not any(image in nodes.images for image in images):
            return 0.0

        def scores() -> Score:
            held = np.zeros(len(nodes))
            for image in images:
                if rows := nodes.images.get(image):
                    # The scheduler keeps one size for a name: the first that it saw.
                    held[rows] += int(nodes.list[rows[0]].images[image] * (len(rows) / len(nodes)))
            ceiling = _CEILING_BYTES_A_CONTAINER * len(images)
            above = held.clip(_FLOOR_BYTES, ceiling) - _FLOOR_BYTES
            return Score(np.floor(MAX_NODE_SCORE * above / (ceiling - _FLOOR_BYTES)).__getitem__, Reach.FIXED)

        return nodes.memo(("images", images), scores)


def _tagged(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"
