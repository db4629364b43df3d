"""Which of this machine's own credentials admins may use, and the rules for captures and rollouts."""

from console.settings.environment import number, switch, text, words

IN_CLUSTER: bool = switch("WEIGHBRIDGE_IN_CLUSTER")
KUBE_CONTEXTS: list[str] = words("WEIGHBRIDGE_KUBE_CONTEXTS")
KUBECONFIG: str | None = text("KUBECONFIG") or None
CAPTURE_DAYS: float = number("WEIGHBRIDGE_CAPTURE_DAYS", 7)
APPROVAL_DAYS: float = min(number("WEIGHBRIDGE_APPROVAL_DAYS", 7), 36_500)
SELF_APPROVAL: bool = switch("WEIGHBRIDGE_SELF_APPROVAL")
WATCH_SECONDS: float = number("WEIGHBRIDGE_WATCH_SECONDS", 600)
