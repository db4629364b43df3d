"""The error for bad input, which is shown to the user."""


class InputError(ValueError):
    """Bad input. It reads `file: place: cause`, with whichever of the first two are known."""

    def __init__(self, cause: str, file: str = "", place: str = "") -> None:
        super().__init__(cause, file, place)
        self.cause, self.file, self.place = cause, file, place

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.place, self.cause) if part)
