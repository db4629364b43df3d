"""Nodes, pods, groups and queues as the schedulers see them, and the cluster's mutable state."""
