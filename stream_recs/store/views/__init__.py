"""What a reading process keeps of the store, and how it brings that up to date."""
