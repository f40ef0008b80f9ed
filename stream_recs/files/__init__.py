"""Users' files: their formats, the mapping from their columns to events, and replaying them."""
