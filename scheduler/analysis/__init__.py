"""Questions that take several runs to answer: comparison, capacity, tuning, and what would change a decision."""
