"""The checks that need a cluster or a finished run, and their cures."""
