"""The names of one shard's keys. They share a hash tag, so that any script stays within one Cluster slot."""

FORMAT = 2
READABLE_FORMATS = (1, FORMAT)


class Keys:
    def __init__(self, namespace: str, tag: int = 0) -> None:
        root = f"sr:{{{namespace}:{tag}}}:"
        self.meta = root + "meta"  # the same in every format, so that any version can tell which it has met
        self.erasures = root + "erasures"  # kept here while a restore replaces all else
        prefix = root + "v1:"
        self.prefix = prefix
        self.items = prefix + "items"
        self.first_events = prefix + "first-events"
        self.second_events = prefix + "second-events"
        self.renumbered = prefix + "renumbered"
        self.ledgers = prefix + "ledgers"
        self.unannounced = prefix + "unannounced-erasures"
        self.users = prefix + "users"
        self.journal = prefix + "journal"
        self.commits = prefix + "commits"
        self.sources = prefix + "sources"
        self.latest = prefix + "latest"
        self.precision = prefix + "certainty"  # of the learned weights
        self.pause = prefix + "pause"
        self.compaction = prefix + "settler"
        self.identities = prefix + "identities"
        self.catalogue = prefix + "catalogue:"
        self.results = prefix + "results"
        self.trails = prefix + "trails"  # the profiles that have met a list, by their trails' oldest times
        self.placements = prefix + "placements"
        self.profile_prefix = prefix + "u:"

    def profile(self, key: str) -> str:
        return self.profile_prefix + key

    def table(self, generation: int, table: str) -> str:
        """The hash of the table's rows and their sizes. Row r is at this name plus `:r`."""
        return f"{self.prefix}g{generation}:{table}"
