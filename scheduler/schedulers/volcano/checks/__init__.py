"""Checks of a finished run that only apply to Volcano."""
