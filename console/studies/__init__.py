"""Comparisons, regression suites, capacity and weight search."""
