"""kube-scheduler: its config, plugins and cycle."""
