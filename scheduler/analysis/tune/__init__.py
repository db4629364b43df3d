"""The search for better weights."""
