"""The read path: from a query to its answer. `pipeline.py` shows how a list is made."""
