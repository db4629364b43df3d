"""Filters and scorers that any scheduler can use: one module for each plugin, under upstream's name.

Upstream paths in these modules are relative to `pkg/scheduler/framework/plugins` in Kubernetes, and to
`pkg/scheduler/plugins` in Volcano.
"""
