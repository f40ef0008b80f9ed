"""Putting entries into the catalogue."""

from collections.abc import Sequence

from stream_recs.api.items import Entry, check_entries
from stream_recs.api.replies import ItemsReceipt, Rejection
from stream_recs.store import catalogue
from stream_recs.store.namespace import Namespace


def put_items(namespace: Namespace, records: Sequence[object]) -> ItemsReceipt:
    entries, rejected = check_entries(records)
    put_entries(namespace, entries)
    return ItemsReceipt(len(entries), [Rejection(*one) for one in rejected.items()])


def put_entries(namespace: Namespace, entries: Sequence[Entry]) -> None:
    namespace.lay_out()
    namespace.home.state()  # which refuses a store of an unknown format, or one that is being restored
    catalogue.put(namespace.home, entries)
    namespace.connection.await_replica(namespace.home.keys.meta)
