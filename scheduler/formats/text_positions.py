"""Lines and columns in a text, for the code that edits YAML in place."""


def column_of(text: str, position: int) -> int:
    return position - text.rfind("\n", 0, position) - 1


def line_end(text: str, position: int) -> int:
    """Where the line that holds this position ends, before its LF or CRLF."""
    end = text.find("\n", position)
    return len(text) if end < 0 else end - (text[end - 1] == "\r")
