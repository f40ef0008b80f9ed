"""A body that was put to /v1/items, stored and answered."""

import msgspec

from stream_recs.answers import Reader
from stream_recs.catalogue.loading import put_items
from stream_recs.events.decoding import decode_body
from stream_recs.recommender import Recommender
from stream_recs.replies import ItemsRefusal
from stream_recs.store.namespace import Namespace
from stream_recs.web.posts import Unreadable


def put_body(body: bytes, namespace: Namespace) -> tuple[int, bytes]:
    """Stores the body's entries. Returns the status, and the reply as JSON."""
    try:
        records = decode_body(body)
    except ValueError as error:
        status, cause = Unreadable.of(error)
        return status, msgspec.json.encode({"error": cause})
    receipt = put_items(namespace, records)
    if receipt.rejected and not receipt.accepted:
        return 422, msgspec.json.encode(ItemsRefusal(0, receipt.rejected, receipt.rejected[0].error))
    return 200, msgspec.json.encode(receipt)


def put_large_body(body: bytes, recs: Recommender, _: Reader) -> tuple[int, bytes]:
    """The same, as a job for the process of costly calls."""
    return put_body(body, recs.namespace())
