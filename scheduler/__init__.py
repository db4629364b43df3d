"""The engine: what Volcano, kube-scheduler or YuniKorn would do with a cluster."""
