"""The stream processor: a Faust application that applies a topic exactly once."""
