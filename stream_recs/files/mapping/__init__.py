"""From a source's own fields to events: the one mapping that files, pipes and Kafka records all go through."""
