"""The steps of a cycle, which drive; policies advise."""
