"""All that knows Kafka: the producer, and the Faust worker that applies a topic exactly once."""
