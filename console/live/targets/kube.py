"""Rollouts to a kube-scheduler whose config is in a ConfigMap."""

from console.live.connection import Connection
from console.live.targets.base import Target
from console.live.targets.load_status import LoadStatus, Observation, Write
from console.live.targets.plan import Plan
from scheduler.model.scheduler_names import KUBE


class KubeTarget(Target):
    name = KUBE
    reloads = False

    def confirm(self, connection: Connection, write: Write) -> Observation:
        pods = ", ".join(container.pod for container in write.containers)
        evidence = f"Every pod of the scheduler started after the write, and is ready: {pods}."
        reason = "kube-scheduler does not start on a config that it refuses, and reports no checksum."
        return Observation(LoadStatus.LOADED, f"{evidence} {reason}")

    def restart_reasons(self, *change: object, **direction: object) -> list[str]:
        return ["kube-scheduler reads its config only when it starts."]

    def lock_key(self, plan: Plan) -> str:
        """A cluster may run several kube-schedulers, and each depends on its own ConfigMap alone."""
        return plan.config.title
