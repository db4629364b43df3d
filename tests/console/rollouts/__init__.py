"""A package, so that its tests can share one API server through a package-scoped fixture."""
