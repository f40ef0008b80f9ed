"""Runs a condition as a mask over columns of items' values."""
