"""Log files: reading them, recognising those seen before, and replaying them."""
