"""Hides credentials in configs and their diffs. The registry tells which keys belong to a scheduler's config."""
