"""The Python API. The command line and the server are thin layers over the same parts."""

import math
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack

from stream_recs import maintenance, queries, replies
from stream_recs.answers import Reader
from stream_recs.ingest import Writer
from stream_recs.keywords import ListKeywords, NeighbourKeywords, ReadingKeywords, RecommendKeywords
from stream_recs.logs.watcher import Watcher
from stream_recs.model.rule import Rule
from stream_recs.outcomes import Tally
from stream_recs.queries import Id
from stream_recs.settings import Settings, load_settings
from stream_recs.store.connection import Connection
from stream_recs.store.embedded import EmbeddedServer
from stream_recs.store.shard import Shard
from stream_recs.store.view import View

T = TypeVar("T")


class Recommender:
    """One namespace of one store. Threads may share it; a forked process must open its own."""

    def __init__(self, settings: Settings, connection: Connection) -> None:
        self.settings, self._connection = settings, connection
        self._writer, self._writing = self.writer(), threading.Lock()
        self._reader, self._reading = self.reader(), threading.Lock()

    @classmethod
    def open(
        cls, *, redis: str | None = None, data: str | Path | None = None, namespace: str | None = None, **settings: Any
    ) -> Self:
        """Opens the Redis at a URL, or else the embedded store in a folder. Keywords beat all other settings."""
        return cls.from_settings(load_settings(redis=redis, data=data, namespace=namespace, **settings))

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        if settings.redis:
            return cls(settings, Connection.to_url(settings.redis))
        return cls(settings, Connection.to_embedded(EmbeddedServer(Path(settings.data).expanduser())))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ingest(self, events: Iterable[Mapping[str, Any]] | Mapping[str, Any]) -> replies.Receipt:
        """Stores live events. Bad ones are listed in the receipt, and their neighbours go in."""
        records = [events] if isinstance(events, Mapping) else list(events)
        with self._writing:
            outcomes = self._writer.ingest(records)
        return outcomes.receipt_or_raise()

    def replay(self, *paths: str | Path, as_new: bool = False, **options: Unpack[ReadingKeywords]) -> Tally:
        """Applies whatever the log files hold that has not been applied yet."""
        from stream_recs.logs.reader import Reading
        from stream_recs.logs.replay import replay

        reading = Reading.of(self.settings.mapping, options)
        return replay(self.writer(), list(map(Path, paths)), reading, Watcher(), as_new=as_new)

    def recommend(self, user: Id | None = None, **options: Unpack[RecommendKeywords]) -> replies.Recommendations:
        return self._ask(self._reader.recommend, queries.GuestQuery, user=user, **options)

    def similar(self, item: Id, *, by: str | None = None, **options: Unpack[ListKeywords]) -> replies.SimilarItems:
        return self._ask(self._reader.similar, queries.SimilarQuery, item=item, by=by, **options)

    def neighbours(self, user: Id, *, n: int | None = None, **options: Unpack[NeighbourKeywords]) -> replies.Neighbours:
        return self._ask(self._reader.neighbours, queries.NeighboursQuery, user=user, n=n, **options)

    def predict(
        self, user: Id, item: Id, *, strategy: str | None = None, **options: Unpack[NeighbourKeywords]
    ) -> replies.Prediction:
        return self._ask(self._reader.predict, queries.PredictQuery, user=user, item=item, strategy=strategy, **options)

    def pair(self, item: Id, other: Id) -> replies.Pair:
        return self._ask(self._reader.pair, queries.PairQuery, item=item, other=other)

    def user(self, user: Id) -> replies.Profile:
        """The user's ratings, each with the evidence behind it."""
        return self._ask(self._reader.user, queries.UserQuery, user=user)

    def _ask(self, answer: Callable[[queries.Q], T], kind: type[queries.Q], /, **options: object) -> T:
        query = self.settings.query(kind, options)
        with self._reading:
            return answer(query)

    def stats(self) -> replies.Stats:
        with self._reading:
            counts = self._reader.stats()
        return self.with_lag(counts)

    def with_lag(self, counts: replies.Stats) -> replies.Stats:
        """Adds how far workers are behind, if there is a topic. That takes a call to Kafka."""
        if not self.settings.kafka:
            return counts
        from stream_recs.kafka.lag import with_lag

        return with_lag(counts, self.settings, self._shard())

    def verify(self) -> replies.Verification:
        """Checks every sum and count against the profiles."""
        return maintenance.verify(self._shard())

    def rebuild(self) -> None:
        """Recomputes the tables from the profiles, under this process's `ratings` settings."""
        maintenance.rebuild(self._shard(), self.settings.ratings)

    def writer(self, patience: float = math.inf) -> Writer:
        """A write path of its own, for an edge that does its own batching."""
        return Writer(self._shard(), self.settings.ratings, patience)

    def reader(self) -> Reader:
        """A read path of its own, with its own cache."""
        return Reader(View(self._shard(), Rule().changed(self.settings.ratings)))

    def _shard(self) -> Shard:
        return Shard(self._connection, self.settings.namespace)
