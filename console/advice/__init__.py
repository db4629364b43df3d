"""Trying cures, and asking what would place or move a pod."""
