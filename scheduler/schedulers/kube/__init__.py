"""kube-scheduler: its config, plugin table and cycle. Upstream paths are relative to Kubernetes' `pkg/scheduler`."""
