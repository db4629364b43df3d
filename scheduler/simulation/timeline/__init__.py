"""A timed run: a scenario's events and the controllers that react to them, around the same scheduler as a plain run."""
