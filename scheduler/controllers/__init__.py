"""The cluster's controllers in a timed run. They react to changes and timers, and act through a `Handle`."""
