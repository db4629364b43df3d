"""Change requests, approval and rollout."""
