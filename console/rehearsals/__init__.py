"""Timelines of runs over time, and drills that fail each node or zone in turn."""
