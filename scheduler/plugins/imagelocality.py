"""Kubernetes' ImageLocality plugin (`imagelocality/image_locality.go`)."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Struct

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Reads, Scope, Score
from scheduler.model.pods import Template
from scheduler.model.state import State

_FLOOR_BYTES = 23 * 2**20
_CEILING_BYTES_A_CONTAINER = 1000 * 2**20


class ImageLocality(Struct, frozen=True):
    """Prefer the nodes that already have the pod's images. Larger and more widespread images count for more."""

    reads: ClassVar[Reads] = Reads.BASE
    weight: Annotated[int, Slider("Image locality", 0, 100)]
    volumes: bool = False
    """Whether the images of image volumes count, as they do from Kubernetes 1.36."""
    volumes_raise_ceiling: bool = False
    """Whether each of those also raises the size that scores 100, as it does from Kubernetes 1.37."""

    def score(self, pod: Template, state: State) -> Score | float:
        nodes = state.nodes
        images = tuple(_tagged(container.image) for container in pod.init_containers + pod.containers)
        counted = len(images)
        if self.volumes and pod.volume_images:
            images += tuple(map(_tagged, pod.volume_images))
            counted = len(images) if self.volumes_raise_ceiling else counted
        if not any(image in nodes.images for image in images):
            return 0.0

        def scores() -> Score:
            held = np.zeros(len(nodes))
            for image in images:
                if rows := nodes.images.get(image):
                    # kube-scheduler keeps one size for each image name: the first that it saw.
                    held[rows] += int(nodes.list[rows[0]].images[image] * (len(rows) / len(nodes)))
            ceiling = _CEILING_BYTES_A_CONTAINER * counted
            above = held.clip(_FLOOR_BYTES, ceiling) - _FLOOR_BYTES
            return Score(np.floor(MAX_NODE_SCORE * above / (ceiling - _FLOOR_BYTES)).__getitem__, Scope.FIXED)

        return nodes.lasting(("images", images, counted), scores)


def _tagged(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"
