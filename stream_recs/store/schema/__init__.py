"""What a shard keeps beside its tables, and how each is packed. One kind of key to a file."""
