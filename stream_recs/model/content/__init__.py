"""Which items are alike by their catalogue entries, and what that says of items that have few users."""
