"""The Python API: `Recommender` and `Publisher`."""
