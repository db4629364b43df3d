"""The keys of `registry.SCHEDULERS`, and Kubernetes' default `schedulerName`."""

VOLCANO, KUBE, YUNIKORN = "volcano", "kube-scheduler", "yunikorn"
DEFAULT_SCHEDULER = "default-scheduler"
