"""Volcano's plugins. Each is a module here and an entry in `registry.PLUGINS`."""
