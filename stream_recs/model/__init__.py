"""The mathematics, with no I/O: events become facts, facts become ratings, ratings become table deltas."""
