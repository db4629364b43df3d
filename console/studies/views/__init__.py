"""The pages of studies and suites."""
