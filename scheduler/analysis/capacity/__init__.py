"""Capacity questions: how many copies fit, how many nodes are needed or spare, and which jobs to move."""
