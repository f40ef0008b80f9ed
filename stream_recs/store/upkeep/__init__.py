"""Work on a whole shard: compacting the journal, and replacing tables, item numbers or everything."""
