"""Looking after a store: backups, `verify` and `rebuild`."""
