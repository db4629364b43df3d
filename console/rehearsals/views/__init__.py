"""The pages of a run over time, and of drills."""
