"""Reading, linting and editing Volcano's config."""
