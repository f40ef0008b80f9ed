"""A body that was put to /v1/items: checked whole, and then stored in slices."""

import pickle
from typing import NamedTuple

import msgspec

from stream_recs.api.decoding import decode_body
from stream_recs.api.items import check_entries
from stream_recs.api.replies import ItemsReceipt, ItemsRefusal, Rejection
from stream_recs.api.settings import Settings
from stream_recs.read.reader import Reader
from stream_recs.server.posts import Unreadable
from stream_recs.store.namespace import Namespace
from stream_recs.write.catalogue import put_entries

_ENTRIES_PER_SLICE = 1000


class CheckedItems(NamedTuple):
    """A checked body and its answer. They are kept as bytes, which pass quickly from one process to another."""

    slices: list[bytes]  # the good entries, as pickled lists
    status: int
    reply: bytes  # the JSON to answer with once they are stored


def check_body(body: bytes) -> CheckedItems:
    try:
        records = decode_body(body)
    except ValueError as error:
        status, cause = Unreadable.of(error)
        return CheckedItems([], status, msgspec.json.encode({"error": cause}))
    entries, causes = check_entries(records)
    rejected = [Rejection(index, cause) for index, cause in causes.items()]
    if rejected and not entries:
        refusal = ItemsRefusal(accepted=0, rejected=rejected, error=rejected[0].error)
        return CheckedItems([], 422, msgspec.json.encode(refusal))
    slices = [pickle.dumps(entries[at : at + _ENTRIES_PER_SLICE]) for at in range(0, len(entries), _ENTRIES_PER_SLICE)]
    return CheckedItems(slices, 200, msgspec.json.encode(ItemsReceipt(len(entries), rejected)))


def check_large_body(body: bytes, _settings: Settings, _reader: Reader) -> CheckedItems:
    """`check_body` as a job for the process that answers costly calls."""
    return check_body(body)


def put_slice(namespace: Namespace, entries: bytes) -> None:
    put_entries(namespace, pickle.loads(entries))
