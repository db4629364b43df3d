"""Besides these, services raise `scheduler.errors.InputError` and Django's `PermissionDenied`."""


class ConflictError(Exception):
    """The request was sound, but the object is no longer, or not yet, in the state that it needs."""


class StaleError(ConflictError):
    """An edit began from a version that is no longer the latest, so it might undo someone's work."""
