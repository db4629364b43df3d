"""The pages of change requests, and of their rollouts."""
