"""A namespace: its shards, and which of them each user is in.

Every table is a sum over users, so a shard is a whole model of its own users, and a query adds the shards up.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice

import numpy as np

from stream_recs.arrays import Indexes, Texts
from stream_recs.arrays.grouping import numbered
from stream_recs.model.profiles import key_of_user
from stream_recs.store.connection.client import Connection
from stream_recs.store.guard import LossDetector
from stream_recs.store.schema.keys import Keys
from stream_recs.store.shard import Shard

_TAGS_TRIED = 2000


class Namespace:
    """The shards of one name, for one thread at a time. It calls Redis when first used, not when made."""

    def __init__(
        self,
        connection: Connection,
        name: str,
        new_shards: int | None = None,
        replacing: str = "",
        guard: LossDetector | None = None,
    ) -> None:
        """`new_shards` is for one that does not exist yet: by default, one on each master."""
        self.connection = connection
        self.name = name
        self._new_shards = new_shards
        self.replacing = replacing
        self._guard = guard
        self._shards: list[Shard] = []
        self._is_laid_out = False

    @property
    def shards(self) -> list[Shard]:
        """The shards in order. Until the namespace exists, those that it would have; a writer may give it others."""
        if not self._is_laid_out:
            stored, position = self.connection.command("HMGET", Keys(self.name).meta, "layout", "position")
            self._is_laid_out = stored is not None or position is not None
            layout = (stored or b"").decode() if self._is_laid_out else self.proposed_layout()
            if not self._shards or self._shards[0].layout != layout:
                self._shards = [
                    Shard(self.connection, Keys(self.name, int(tag)), index, layout, self.replacing, self._guard)
                    for index, tag in enumerate(layout.split() or ["0"])
                ]
        return self._shards

    def lay_out(self) -> None:
        """Creates the namespace, unless it exists. Only what writes to it does this."""
        layout = self.home.layout
        if not self._is_laid_out:
            self.connection.command("HSETNX", Keys(self.name).meta, "layout", layout)

    def check_ready(self) -> None:
        """Raises `StoreError` unless every shard can be read and written."""
        for shard in self.shards:
            shard.state()
        self.connection.check_writable()

    def exists(self) -> bool:
        return bool(self.connection.command("EXISTS", Keys(self.name).meta))

    @property
    def home(self) -> Shard:
        """The first shard, which also holds what is no user's: the catalogue and the count of rejected events."""
        return self.shards[0]

    def proposed_layout(self) -> str:
        """Hash tags that fall on each master in turn."""
        masters = set(self.connection.master_names([f"{{{tag}}}" for tag in range(100)]))
        if len(masters) == 1:
            tags = list(range(self._new_shards or 1))
        else:
            by_master: dict[str, list[int]] = {}
            keys = [Keys(self.name, tag).meta for tag in range(_TAGS_TRIED)]
            for tag, master in enumerate(self.connection.master_names(keys)):
                by_master.setdefault(master, []).append(tag)
            turns = (own.pop(0) for own in cycle(by_master.values()) if own)
            tags = list(islice(turns, self._new_shards or len(by_master)))
        return " ".join(map(str, tags)) if len(tags) > 1 else ""

    def shard_index_of(self, key: str) -> int:
        return _shard_index_of(key, len(self.shards))

    def shard_indexes(self, users: Sequence[str] | Texts) -> Indexes:
        """Each user's shard."""
        shards = len(self.shards)
        if shards == 1:
            return np.zeros(len(users), np.uint8)
        names, codes = numbered(users)
        return np.array([_shard_index_of(key_of_user(name), shards) for name in names], np.uint8).take(codes)

    @contextmanager
    def pausing_other_writers(self) -> Iterator[None]:
        with ExitStack() as pauses:
            for shard in self.shards:
                pauses.enter_context(shard.pausing_other_writers())
            yield


def _shard_index_of(key: str, shards: int) -> int:
    return int(key[:8], 16) % shards


def namespaces_in(connection: Connection) -> list[str]:
    found = connection.scan(Keys("*").meta)
    return sorted(key[key.index("{") + 1 : key.rindex(":0}")] for key in found)
