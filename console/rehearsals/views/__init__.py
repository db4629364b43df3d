"""The pages of a run's timeline, and of drills."""
