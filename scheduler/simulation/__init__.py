"""A run from start to end, its result, and the explanation of any decision in it."""
