"""What servers and workers tell their operators: metrics and logs. Neither holds a user's id or a secret."""
