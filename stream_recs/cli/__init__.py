"""The `stream-recs` command. Heavy libraries are imported only by the commands that need them."""
