"""Volcano: its config, plugins and cycle."""
