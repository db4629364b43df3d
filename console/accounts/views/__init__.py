"""The pages for signing in, users and tokens, and the audit log."""
