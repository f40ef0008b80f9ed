"""The Python API. The command line and the server are thin layers over the same parts."""

import math
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack, cast

from msgspec.structs import replace

from stream_recs.admin import rebuild, verify
from stream_recs.api import queries, readers, replies, times
from stream_recs.api.errors import BackupError, BrokerError, InputError, StoreError
from stream_recs.api.mapping import MappingOptions, ReadingKeywords, read_options
from stream_recs.api.options import read_query
from stream_recs.api.outcomes import Tally
from stream_recs.api.placements import Placements
from stream_recs.api.progress import Progress
from stream_recs.api.queries import Id
from stream_recs.api.reports import Report
from stream_recs.api.rule import Rule
from stream_recs.api.settings import Settings, load_settings
from stream_recs.client.calls import Call, Calls, Frame, as_records, fallback_reply, is_table
from stream_recs.files.logs.watcher import Watcher
from stream_recs.read.options import checked_query
from stream_recs.read.reader import Reader
from stream_recs.read.reports import report
from stream_recs.store.connection.client import Connection
from stream_recs.store.connection.embedded import EmbeddedServer
from stream_recs.store.guard import LossDetector
from stream_recs.store.namespace import Namespace, namespaces_in
from stream_recs.store.upkeep import replacing
from stream_recs.write import erasing, expiring, merging
from stream_recs.write.catalogue import delete_items, put_items
from stream_recs.write.placements import checked_placements, delete_placement, put_placements
from stream_recs.write.writer import Writer

T = TypeVar("T")


def _quietly(done: int, total: int) -> None:
    pass


def _time_before(older_than: str) -> int:
    try:
        return times.now() - times.read_span(older_than)
    except ValueError as cause:
        raise InputError(readers.complaint("older_than", older_than, cause)) from None


def connect(settings: Settings, *, create: bool) -> Connection:
    """Connects to the Redis at the settings' URL, or else to the embedded store, whose folder only `create` makes."""
    if settings.redis:
        return Connection.to_url(settings.redis)
    return Connection.to_embedded(EmbeddedServer(Path(settings.data).expanduser(), create=create))


class Recommender(Calls):
    """One namespace of one store. Threads may share it; a forked process must open its own."""

    def __init__(self, settings: Settings, connection: Connection) -> None:
        self.settings = settings
        self._connection = connection
        self.guard: LossDetector | None = None  # a server's, for the read and write paths that are made from now on
        self._writer = self.writer()
        self._writing = threading.Lock()
        self._reader = self.reader()
        self._reading = threading.Lock()

    @classmethod
    def open(
        cls, *, redis: str | None = None, data: str | Path | None = None, namespace: str | None = None, **settings: Any
    ) -> Self:
        """Opens the Redis at a URL, or else the embedded store in a folder. Keywords beat all other settings."""
        return cls.from_settings(load_settings(redis=redis, data=data, namespace=namespace, **settings))

    @classmethod
    def from_settings(cls, settings: Settings, *, create: bool = True) -> Self:
        """Opens the settings' store. Without `create`, it fails if the store or the namespace is missing."""
        recs = cls(settings, connect(settings, create=create))
        if not create:
            try:
                recs._check_namespace()
            except BaseException:
                recs.close()
                raise
        return recs

    def _check_namespace(self) -> None:
        if not self.namespace().exists():
            known = ", ".join(self.namespaces()[:20]) or "none"
            raise StoreError(f"{self._connection.name} has no namespace {self.settings.namespace}; it has {known}")

    def close(self) -> None:
        """Closes the connection and lets go of the caches."""
        self._connection.close()
        self._drop_caches()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, call: Call[Any, T], given: dict[str, Any]) -> T:
        """A query goes to the reader's method of its name, and any other call to the method here with `_` before it."""
        answer = getattr(self, f"_{call.name}", None) or partial(self._ask, call)
        try:
            result: T = answer(**{name: value for name, value in given.items() if name != "fallback"})
        except StoreError:
            if given.get("fallback") is None:
                raise
            return call.result(fallback_reply(call, given))
        return result

    def _ask(self, call: Call[Any, Any], /, **options: Any) -> Any:
        query = checked_query(self.settings, cast(type[queries.Query], call.options), options)
        with self._reading:
            return getattr(self._reader, call.name)(query)

    def _ingest(self, events: Any, mapping: Mapping[str, Any] | None = None) -> replies.Receipt:
        with self._writing:
            if not is_table(events):
                return self._writer.ingest(as_records(events, mapping)).receipt_or_raise()
            from stream_recs.files.frames import events_in

            options = read_options(MappingOptions, self.settings.mapping, mapping or {}).given
            checked = events_in(events, options, self._writer.rule().event_types, self.settings.placeholder_users)
            return self._writer.ingest_checked(checked).receipt_or_raise()

    def replay(self, *logs: str | Path | Frame, as_new: bool = False, **options: Unpack[ReadingKeywords]) -> Tally:
        """Applies whatever the log files or data frames hold that has not been applied yet."""
        from stream_recs.files.formats.files import sources_of
        from stream_recs.files.logs.reader import Reading
        from stream_recs.files.logs.replay import replay

        return replay(self.writer(), sources_of(logs), Reading.of(self.settings, options), Watcher(), as_new=as_new)

    def _merge(self, guest: Id = None, into: Id = None) -> None:
        query = read_query(queries.MergeQuery, {"from": guest, "into": into})
        with self._writing:
            merging.merge(self._writer, query.guest, query.into)

    def _forget(self, **given: Any) -> bool:
        query = read_query(queries.UserQuery, given)
        with self._writing:
            return self.forget_through(self._writer, query.user)

    def forget_through(self, writer: Writer, user: str) -> bool:
        """Erases the user as `forget` does, through a write path of the caller's own."""
        found = erasing.forget(writer, user, has_topic=bool(self.settings.kafka))
        if self.settings.kafka:
            from stream_recs.kafka.erasures import announce_erasures

            with suppress(BrokerError):  # a worker will do it
                announce_erasures(self.settings, writer.namespace)
        return found

    def expire(self, older_than: str, progress: Progress = _quietly, *, dry_run: bool = False) -> int:
        """Removes each (user, item) whose latest event is older than a span such as "2y", and counts them."""
        if dry_run:
            expired, _ = self.count_expired(older_than, progress)
            return expired
        return expiring.expire(self.writer(), _time_before(older_than), progress)

    def count_expired(self, older_than: str, progress: Progress = _quietly) -> tuple[int, int]:
        """How many pairs of a user and an item `expire` would remove, and how many there are in all."""
        return expiring.count_expired(self.namespace(), _time_before(older_than), progress)

    def _put_items(self, entries: Any, mapping: Mapping[str, Any] | None = None) -> replies.ItemsReceipt:
        with self._writing:
            if not is_table(entries):
                return put_items(self._writer.namespace, as_records(entries, mapping))
            from stream_recs.files.frames import entries_in

            records, rejected = entries_in(entries, self.settings.catalogue | dict(mapping or {}))
            return replace(put_items(self._writer.namespace, records), rejected=rejected)

    def _items(self, **given: Any) -> replies.CatalogueItems:
        with self._reading:
            return self._reader.items(read_query(queries.ItemsQuery, given))

    def _delete_items(self, **given: Any) -> bool:
        with self._writing:
            return delete_items(self._writer.namespace, read_query(queries.ItemsQuery, given).item)

    def _put_placements(self, placements: Any) -> None:
        with self._writing, self._reading:
            checked = checked_placements(self._reader, as_records(placements))
            put_placements(self._writer.namespace, checked, self.settings.currency)

    def _placements(self) -> Placements:
        with self._reading:
            return self._reader.placements()

    def _delete_placement(self, **given: Any) -> bool:
        with self._writing:
            return delete_placement(self._writer.namespace, read_query(queries.PlacementQuery, given).name)

    def _report(self, **given: Any) -> Report:
        return report(self.namespace(), read_query(queries.ReportQuery, given), self.settings.currency)

    def _stats(self) -> replies.Stats:
        with self._reading:
            counts = self._reader.stats()
        return self.with_lag(counts)

    def with_lag(self, counts: replies.Stats) -> replies.Stats:
        """Adds how far workers are behind, if there is a topic. That takes a call to Kafka."""
        if not self.settings.kafka:
            return counts
        from stream_recs.kafka.lag import lag_of

        try:
            return replace(counts, lag=lag_of(self.settings, self.namespace()))
        except BrokerError as error:
            return replace(counts, lag_error=str(error))

    def verify(self, progress: Progress = _quietly) -> replies.Verification:
        """Checks every sum and count against the profiles."""
        return verify.verify(self.namespace(), progress)

    def rebuild(self, progress: Progress = _quietly) -> None:
        """Recomputes the tables from the profiles, under this process's `ratings` settings."""
        rebuild.rebuild(self.namespace(), self.settings.ratings, progress)

    def backup(self, path: str | Path, progress: Progress = _quietly) -> None:
        """Copies all that cannot be recomputed to a file."""
        from stream_recs.admin.backups.backup import backup

        self._check_namespace()
        backup(self.namespace(), Path(path), progress)

    def restore(
        self, path: str | Path, progress: Progress = _quietly, *, overwrite: bool = False, carry_from: str | None = None
    ) -> None:
        """Fills the namespace from a backup, with the erasures, merges and catalogue of `carry_from` on top."""
        from stream_recs.admin.backups.restore import restore

        if carry_from and carry_from not in self.namespaces():
            raise BackupError(f"carry_from: there is no namespace {carry_from!r}")
        other = self.namespace(carry_from) if carry_from else None
        with self._writing, self._reading, self._connection.erasing():
            restore(
                self.namespace(),
                Path(path),
                progress,
                overwrite=overwrite,
                shards=self.settings.shards,
                carry_from=other,
            )
            self._drop_caches()

    def namespaces(self) -> list[str]:
        """The names of all that the store holds."""
        return namespaces_in(self._connection)

    def drop(self) -> None:
        """Deletes this namespace, whole."""
        with self._writing, self._reading, self._connection.erasing():
            replacing.drop(self.namespace())
            self._drop_caches()

    def _drop_caches(self) -> None:
        """Replaces the write and read paths with new ones, which hold nothing until they are used."""
        self._writer = self.writer()
        self._reader = self.reader()

    def writer(self, patience: float = math.inf) -> Writer:
        """A write path of its own, for an edge that does its own batching."""
        return Writer(self.namespace(), self.settings.ratings, patience, self.settings.placeholder_users)

    def reader(self) -> Reader:
        """A read path of its own, with its own cache."""
        return Reader(self.namespace(), Rule().changed(self.settings.ratings))

    def namespace(self, name: str | None = None) -> Namespace:
        return Namespace(self._connection, name or self.settings.namespace, self.settings.shards, guard=self.guard)
