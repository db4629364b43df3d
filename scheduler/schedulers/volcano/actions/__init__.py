"""Volcano's actions. They run in the configured order and ask the plugins for each decision."""
