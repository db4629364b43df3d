"""MindCluster's fault rescheduling, as read from the source of v26.1.0. Its scores are in Volcano's policies."""
