"""Volcano: its config, plugins, actions and checks. Paths of Go files are relative to upstream's `pkg/scheduler`."""
