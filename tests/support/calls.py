"""Counting calls, by which a test shows that a shortcut was taken or that work does not grow."""

from collections import Counter


def count_calls(monkeypatch, owner, *names, calls=None):
    """Count the calls of these methods or functions of the owner by name, in `calls` or in a new counter."""
    calls = Counter() if calls is None else calls

    def counted(name, original):
        def call(*arguments, **keywords):
            calls[name] += 1
            return original(*arguments, **keywords)

        return call

    for name in names:
        monkeypatch.setattr(owner, name, counted(name, getattr(owner, name)))
    return calls
