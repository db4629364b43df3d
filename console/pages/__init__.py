"""What the pages of every app share: navigation, tables, form helpers and template tags."""
