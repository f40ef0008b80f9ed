"""What servers and workers tell their operators: metrics and logs. Neither holds a user's id or a secret."""

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # Prometheus's variable, for the processes of one server
