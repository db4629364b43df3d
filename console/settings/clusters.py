"""Which of this machine's own credentials admins may use, and the rules for captures and rollouts."""

from console.settings.environment import env

IN_CLUSTER: bool = env.bool("WEIGHBRIDGE_IN_CLUSTER", False)
KUBE_CONTEXTS: list[str] = [name.strip() for name in env.list("WEIGHBRIDGE_KUBE_CONTEXTS", default=[])]
KUBECONFIG: str | None = env.str("KUBECONFIG", None)
CAPTURE_DAYS: float = env.float("WEIGHBRIDGE_CAPTURE_DAYS", 7)
SELF_APPROVAL: bool = env.bool("WEIGHBRIDGE_SELF_APPROVAL", False)
WATCH_SECONDS: float = env.float("WEIGHBRIDGE_WATCH_SECONDS", 600)
