"""Questions that take several runs: comparison, capacity, tuning and advice."""
