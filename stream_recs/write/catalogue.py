"""Changes to the catalogue."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from stream_recs.api.errors import InputError
from stream_recs.api.items import Entry, check_entries
from stream_recs.api.replies import ItemsReceipt, Rejection
from stream_recs.store import catalogue
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.items import Items


def put_items(namespace: Namespace, records: Sequence[object]) -> ItemsReceipt:
    entries, rejected = check_entries(records)
    put_entries(namespace, entries)
    return ItemsReceipt(len(entries), [Rejection(*one) for one in rejected.items()])


def put_entries(namespace: Namespace, entries: Sequence[Entry]) -> None:
    namespace.lay_out()
    namespace.home.state()  # which refuses a store of an unknown format, or one that is being restored
    catalogue.put(namespace.home, entries)
    namespace.connection.await_replica(namespace.home.keys.meta)


def delete_items(namespace: Namespace, ids: Sequence[str]) -> bool:
    """Removes the entries, and keeps the items off every list until they are put again. Says whether any was known."""
    if not ids:
        raise InputError("item: is missing")
    found = any(item in items.numbers for items in _item_lists(namespace) for item in ids)
    put_entries(namespace, [(item, {**dict.fromkeys(catalogue.FIELDS), "deleted": True}) for item in ids])
    return found


class Sync(NamedTuple):
    """What it takes to offer exactly the items of a file."""

    dropped: list[Entry]  # the available items that the file lacks
    returned: list[Entry]  # those of its items that an earlier sync dropped
    available: int  # how many items are available now


def plan_sync(namespace: Namespace, wanted: Collection[str]) -> Sync:
    """Items that only events have named are dropped too."""
    available = {item for items in _item_lists(namespace) for item in items.names}
    returned: list[Entry] = []
    for page in catalogue.changed(namespace.home, fields=("available", "deleted", "dropped")):
        for item, fields in page:
            if fields["available"] is False or fields["deleted"]:
                available.discard(item)
            if fields["dropped"] and item in wanted:
                returned.append((item, {"available": None}))
    lacking = sorted(item for item in available if item not in wanted)
    return Sync([(item, {"available": False, "dropped": True}) for item in lacking], returned, len(available))


def _item_lists(namespace: Namespace) -> list[Items]:
    for shard in namespace.shards:
        shard.items.catch_up()
    return [shard.items for shard in namespace.shards]
