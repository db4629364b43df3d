"""Runs on a live cluster's state."""

from django.db import transaction

from console.accounts.models import User
from console.clusters.models import Cluster
from console.clusters.services import capture_snapshot
from console.profiles.models import Revision
from console.runs.models import Run
from console.runs.services import start_run
from console.scenarios.models import Scenario


@transaction.atomic
def start_live_run(
    *, actor: User, cluster: Cluster, revision: Revision, scenario: Scenario | None = None, seed: int = 0
) -> Run:
    """Take a new capture of the cluster. The run stays queued until the capture ends, and fails if it fails."""
    snapshot = capture_snapshot(actor=actor, cluster=cluster)
    return start_run(actor=actor, snapshot=snapshot, revision=revision, scenario=scenario, seed=seed)
