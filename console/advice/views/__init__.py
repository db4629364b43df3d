"""The pages for the effective config, questions about a pod, and trials of cures."""
