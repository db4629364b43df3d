"""The fields of each kind that redaction keeps. Any other field is dropped before it is stored or shown."""
