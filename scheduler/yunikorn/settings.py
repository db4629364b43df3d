"""The keys beside queues.yaml, and the ConfigMaps that hold them."""

from scheduler.config.reading import Place, Reading
from scheduler.snapshot.installed import installed
from scheduler.yunikorn.metadata import SCHEDULER

LAYERS = ("yunikorn-defaults", "yunikorn-configs")


def settings(reading: Reading) -> dict[str, str]:
    """The cluster's, under those of the documents, under the flags."""
    found: dict[str, str] = {}
    if reading.cluster.manifests.get("ConfigMap"):
        for each in installed(reading.cluster):
            found |= each.settings if each.name == SCHEDULER else {}
    for layer in layers(reading):
        found |= {key: place.text for key, place in layer.entries().items()}
    return found | dict(reading.flags)


def layers(reading: Reading) -> list[Place]:
    """The mappings of the documents that hold such keys, the lowest first."""
    maps = reading.objects("ConfigMap")
    holders = [reading.place(reading.found.holder)] if reading.found.holder else []
    return holders + [each["data"] for name in LAYERS for each in maps if each["metadata"]["name"].text == name]
