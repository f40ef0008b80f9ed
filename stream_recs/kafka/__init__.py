"""Talking to Kafka: logging in, finding topics, producing, and measuring the lag."""
