"""Which pods a run answers for."""

from scheduler.config.resolved import Resolved
from scheduler.engines import scheduler_names
from scheduler.model.pods import Pod


def unserved(pod: Pod, config: Resolved) -> str:
    """Why a pod that names another scheduler is pending."""
    names = ", ".join(scheduler_names(config))
    return f"Its schedulerName is {pod.template.scheduler}, and this config serves only {names}."
