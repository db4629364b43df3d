"""Comparing two setups over paired seeds."""
