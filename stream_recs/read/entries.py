"""The catalogue's entries, as they are read back."""

from collections.abc import Sequence

from stream_recs.api.items import ITEM_FIELDS
from stream_recs.api.replies import CatalogueItem
from stream_recs.api.times import write_time
from stream_recs.store import catalogue
from stream_recs.store.views.view import View


def catalogue_items(view: View, ids: Sequence[str]) -> list[CatalogueItem]:
    """In the order given, less the items that are unknown or deleted."""
    known = [item for item in dict.fromkeys(ids) if item in view.items.numbers]
    found = []
    for item, fields in zip(known, catalogue.values(view.home, (*ITEM_FIELDS, "deleted"), known), strict=True):
        for name in ("published", "expires"):
            fields[name] = fields[name] and write_time(fields[name])
        if not fields.pop("deleted"):
            found.append(CatalogueItem(item, **fields))
    return found
