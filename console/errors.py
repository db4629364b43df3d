"""The console's errors. Services also raise `scheduler.errors.InputError` and Django's `PermissionDenied`."""


class ConflictError(Exception):
    """The request is valid, but the object is not in a state that allows it."""


class StaleError(ConflictError):
    """An edit began from a version that is no longer the latest, so it might undo someone's work."""
