"""The shard's `meta` hash: where its journal and tables stand, and its counters."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec

from stream_recs.api.errors import StoreError
from stream_recs.api.rule import Rule
from stream_recs.store.schema.keys import FORMAT, READABLE_FORMATS

COUNTERS = ("events", "duplicates", "ignored", "rejected", "skipped", "lessons", "hits", "impressions", "unreadable")


class State(msgspec.Struct, frozen=True):
    """The hash's fields. Caches go by the random tokens, since a failover can turn the numbers back."""

    format: int = FORMAT
    layout: str = ""  # the hash tags of the namespace's shards, where it has several
    replacing: str = ""  # the token of a restore or drop that has not finished
    identity: str = ""  # a token that a server gives the shard, by which it notices a store that was emptied
    restore: str = ""  # the token of the restore that filled it, if any
    rule: str = ""  # as JSON, stored by the first commit
    items: str = ""  # the token of the last addition to the item numbers
    numbering: str = ""  # a token that changes when `rebuild` numbers the items anew
    first_events: str = ""  # a token that changes with any item's first time
    catalogue: str = ""  # in the first shard: the number and the token of its last change
    described: str = ""  # the token of its last change to more than stock
    placements: str = ""  # in the first shard: a token that changes with them
    numbered: int = 0  # every user number is below this
    position: int = 0  # the number of the last commit
    commit: str = ""  # its token
    backlog: int = 0  # the journal's size in bytes
    generation: int = 0  # of the tables; `rebuild` starts a new one
    compacted: int = msgspec.field(default=0, name="settled")  # the rows hold every commit up to this one
    cursor: str = ""  # how far the commits after that one are compacted, while that is under way
    epoch: str = ""  # a token that changes whenever `compacted` or `generation` does
    latest: str = ""  # the times of the last few users to be active, latest first
    weights: bytes = b""  # what `auto` has learned, in Base64
    lessons: int = 0  # how many training examples it has learned from
    hits: int = 0  # training examples whose item was in the top ten just before
    removals: int = 0  # commits that erased or expired something
    last_removal: int = 0  # the position of the last of them
    events: int = 0
    users: int = 0
    duplicates: int = 0
    ignored: int = 0
    rejected: int = 0
    skipped: int = 0
    impressions: int = 0
    unreadable: int = 0

    @classmethod
    def decode(cls, flat: Sequence[bytes]) -> "State":
        """Reads the reply to HGETALL, which has names and values in turn."""
        texts = [part.decode() for part in flat]
        fields = dict(zip(texts[::2], texts[1::2], strict=True))
        found = fields.get("format", str(FORMAT))
        if found not in map(str, READABLE_FORMATS):
            raise StoreError(
                f"the store has format {found}, and this version of stream-recs reads up to format {FORMAT}"
            )
        return msgspec.convert(fields, cls, strict=False)

    @property
    def version(self) -> tuple[str, str, str]:
        """It changes with all that a view derives anything from."""
        return self.commit, self.items, self.described

    @property
    def stored_rule(self) -> Rule | None:
        return _decode_rule(self.rule) if self.rule else None


@lru_cache(maxsize=16)
def _decode_rule(text: str) -> Rule:
    try:
        return msgspec.json.decode(text, type=Rule)
    except msgspec.MsgspecError as error:
        raise StoreError(f"this version of stream-recs cannot read the store's rating rule: {error}") from None


class StaleRead(Exception):
    """The store changed under a read or a commit, which had no effect and should start again."""
