"""Servers, processes and references that the tests and benchmarks share."""
