"""What is typed in the workload form reaches a manifest that the form did not write."""

import pytest
import yaml
from msgspec import structs

from console.scenarios.short_form import apply_edit, short_form_of

PASTED = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {tier: front}}
  template:
    metadata: {labels: {tier: front}}
    spec:
      containers: [{name: main, resources: {requests: {cpu: 0.5}, limits: {nvidia.com/gpu: 1}}}]
"""


@pytest.mark.parametrize(
    "change",
    [
        {"labels": {"tier": "front", "app": "shop"}},
        {"labels": {"tier": "front", "app": "web"}},
        {"labels": {"tier": "back"}},
        {"name": "shop"},
        {"namespace": "lab"},
        {"replicas": 3},
        {"cpu": "2"},
        {"gpus": 2},
        {"gpu_resource": "amd.com/gpu"},
        {"queue": "research"},
        {"min_available": 1},
        {"kind": "VolcanoJob", "min_available": 1},
    ],
    ids=str,
)
def test_the_form_shows_again_what_was_typed(change):
    manifest = yaml.safe_load(PASTED)
    before = short_form_of(manifest)
    after = structs.replace(before, **change)

    assert short_form_of(apply_edit(manifest, before, after)) == after
