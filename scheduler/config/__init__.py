"""Finding a config in its wrapper, editing it in place, and declaring its arguments."""
