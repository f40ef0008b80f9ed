"""The query worker: HTTP in, the write and read paths, JSON out."""
