"""Tuning drafts: a user's unsaved changes to a profile."""
