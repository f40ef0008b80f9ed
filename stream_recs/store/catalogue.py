"""The catalogue in Redis: a hash for each field, and the items in the order of their last change."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import json

from stream_recs.api.attributes import is_stock
from stream_recs.api.items import ITEM_FIELDS, Entry
from stream_recs.store.shard import Shard

# `deleted` keeps an item off every list until it is put again. `dropped` says that `--sync` made it unavailable.
FIELDS = (*ITEM_FIELDS, "deleted", "dropped")
_ITEMS_PER_CALL = 1000
_Change = tuple[int, str | list[tuple[str, str]]]  # as `store/lua/put_items.lua` takes it


def put(home: Shard, entries: Sequence[Entry], *, merge_attributes: bool = True) -> None:
    """Sets the entries' fields, and gives each new item a number."""
    home.items.catch_up()
    keys = [home.keys.meta, *(home.keys.catalogue + name for name in ("changes", "tokens", *FIELDS))]
    for at in range(0, len(entries), _ITEMS_PER_CALL):
        some = entries[at : at + _ITEMS_PER_CALL]
        home.items.number(list(dict.fromkeys(item for item, _ in some)))
        changes = [(item, _changes(fields, merge_attributes)) for item, fields in some]
        describes = not all(_is_only_stock(fields) for _, fields in some)
        home.connection.script("put_items", keys, [secrets.token_hex(8), int(describes), json.encode(changes)])


def _changes(given: Mapping[str, Any], merge_attributes: bool) -> list[_Change]:
    fields = {"deleted": None, **given}
    if "available" in fields:
        fields.setdefault("dropped", None)
    changes: list[_Change] = []
    for field, value in fields.items():
        index = FIELDS.index(field)
        if field != "attributes" or value is None:
            changes.append((index, _text(value)))
            continue
        if not merge_attributes:
            changes.append((index, ""))
        changes.append((index, [(_text(name), _text(one)) for name, one in value.items()]))
    return changes


def _text(value: object) -> str:
    return "" if value is None else json.encode(value).decode()


def _is_only_stock(fields: Mapping[str, Any]) -> bool:
    return fields.keys() == {"attributes"} and bool(fields["attributes"]) and all(map(is_stock, fields["attributes"]))


def changed(home: Shard, after: int = 0, fields: Sequence[str] = FIELDS) -> Iterator[list[Entry]]:
    """The items whose last change has a number above `after`, a page at a time."""
    keys = [home.keys.catalogue + name for name in ("changes", *fields)]
    while page := home.connection.script("read_changes", keys, [after, _ITEMS_PER_CALL]):
        last_change, items, *by_field = page
        yield list(zip(map(bytes.decode, items), _decoded(fields, by_field), strict=True))
        if len(items) < _ITEMS_PER_CALL:
            return
        after = int(float(last_change))


def values(home: Shard, fields: Sequence[str], items: Sequence[str]) -> list[dict[str, Any]]:
    """Some fields of each item, with None for those that it lacks."""
    keys = [home.keys.catalogue + field for field in fields]
    found = []
    for at in range(0, len(items), _ITEMS_PER_CALL):
        found += _decoded(fields, home.connection.script("read_fields", keys, items[at : at + _ITEMS_PER_CALL]))
    return found


def _decoded(fields: Sequence[str], by_field: Sequence[Sequence[bytes | None]]) -> list[dict[str, Any]]:
    columns = [json.decode(b"[%b]" % b",".join([text or b"null" for text in texts])) for texts in by_field]
    return [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]


def has_seen(home: Shard, token: str) -> bool:
    """Whether the store remembers the `put` with this token. It forgets old ones, and a failover may lose some."""
    return home.connection.command("ZSCORE", home.keys.catalogue + "tokens", token) is not None


def titles(home: Shard) -> dict[str, str]:
    return {item: json.decode(title) for item, title in home.connection.fields(home.keys.catalogue + "title").items()}
