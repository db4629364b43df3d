"""The Kubernetes client, captures and rollout targets. Nothing in this package loads Django."""
