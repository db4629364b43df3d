"""Cures tried out, and what would place or move a pod."""
