"""One rule a file: may this pod go on these nodes, and if not, why."""
