"""Backups: a ZIP file of all that cannot be recomputed. docs/operations.md describes it."""
