"""Which of this machine's credentials admins may use, and the limits for captures and rollouts."""

from console.settings.environment import boolean, comma_list, number, text

IN_CLUSTER: bool = boolean("WEIGHBRIDGE_IN_CLUSTER")
KUBE_CONTEXTS: list[str] = comma_list("WEIGHBRIDGE_KUBE_CONTEXTS")
KUBECONFIG: str | None = text("KUBECONFIG") or None
CAPTURE_DAYS: float = number("WEIGHBRIDGE_CAPTURE_DAYS", 7)
APPROVAL_DAYS: float = min(number("WEIGHBRIDGE_APPROVAL_DAYS", 7), 36_500)
SELF_APPROVAL: bool = boolean("WEIGHBRIDGE_SELF_APPROVAL")
WATCH_SECONDS: float = number("WEIGHBRIDGE_WATCH_SECONDS", 600)
