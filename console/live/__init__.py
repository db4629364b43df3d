"""Talking to a cluster. Nothing here loads Django."""
