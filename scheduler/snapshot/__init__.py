"""From files to a Cluster: reading, redacting and loading objects, and finding the installed schedulers."""
