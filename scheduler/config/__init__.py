"""Reading and editing config text, for any scheduler: parsing, finding a config in its wrapper, and splicing edits."""
