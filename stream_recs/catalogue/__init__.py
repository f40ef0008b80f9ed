"""The optional catalogue: what each item is called, and whether and where it may be listed."""
