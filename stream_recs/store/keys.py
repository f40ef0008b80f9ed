"""The names of one shard's keys. They share a hash tag, so that any script stays within one Cluster slot."""

FORMAT = 1


class Keys:
    def __init__(self, namespace: str, shard: int = 0) -> None:
        root = f"sr:{{{namespace}:{shard}}}:"
        self.meta = root + "meta"  # the same in every format, so that any version can tell which it has met
        self._prefix = prefix = f"{root}v{FORMAT}:"
        self.items = prefix + "items"
        self.users = prefix + "users"
        self.journal = prefix + "journal"
        self.commits = prefix + "commits"
        self.sources = prefix + "sources"
        self.latest = prefix + "latest"
        self.certainty = prefix + "certainty"
        self.pause = prefix + "pause"
        self.settler = prefix + "settler"
        self.profile_prefix = prefix + "u:"

    def profile(self, key: str) -> str:
        return self.profile_prefix + key

    def table(self, generation: int, table: str) -> str:
        """The hash of the table's rows and their sizes. Row r is at this name plus `:r`."""
        return f"{self._prefix}g{generation}:{table}"
