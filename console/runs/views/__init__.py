"""The pages of runs, and the tuning page."""
