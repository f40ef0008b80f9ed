"""Sending events on, to Kafka or to a server, from Python, a file or a pipe."""
