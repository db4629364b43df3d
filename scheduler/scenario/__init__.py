"""Scenarios: their text, the changes that they make to a cluster, and job traces."""
