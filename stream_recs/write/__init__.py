"""The write path: every change is an edit of some profiles, committed with the tables' deltas."""
