"""The stages of `pipeline.py`, one to a file."""
