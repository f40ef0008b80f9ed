"""The tables in Redis: their rows, and the journal of changes that are not in the rows yet."""
