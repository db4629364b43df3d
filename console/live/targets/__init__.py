"""What a rollout writes to each scheduler's objects, how, and how it tells that the scheduler has loaded it."""
