"""The catalogue in Redis: a hash for each field, and the items in the order of their last change."""

import secrets
from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import Any

from msgspec import json

from stream_recs.api.items import ITEM_FIELDS, Entry
from stream_recs.store.shard import Shard

FIELDS = tuple(ITEM_FIELDS)
_ITEMS_PER_CALL = 1000


def put(home: Shard, entries: Sequence[Entry]) -> None:
    home.items.catch_up()
    keys = [home.keys.meta, *(home.keys.catalogue + name for name in ("changes", "tokens", *FIELDS))]
    for at in range(0, len(entries), _ITEMS_PER_CALL):
        some = entries[at : at + _ITEMS_PER_CALL]
        home.items.number(list(dict.fromkeys(item for item, _ in some)))
        changes = [(item, list(starmap(_encoded, fields.items()))) for item, fields in some]
        home.connection.script("put_items", keys, [secrets.token_hex(8), json.encode(changes)])


def _encoded(field: str, value: object) -> tuple[int, str]:
    return FIELDS.index(field), "" if value is None else json.encode(value).decode()


def changed(home: Shard, after: int = 0, fields: Sequence[str] = FIELDS) -> Iterator[list[Entry]]:
    """The items whose last change has a later number, a page at a time."""

    def page() -> Any:
        key = home.keys.catalogue + "changes"
        return home.connection.call(
            lambda client: client.zrangebyscore(key, f"({after}", "+inf", 0, _ITEMS_PER_CALL, True)
        )

    while found := page():
        after = int(found[-1][1])
        items = [item.decode() for item, _ in found]
        yield list(zip(items, values(home, fields, items), strict=True))


def values(home: Shard, fields: Sequence[str], items: Sequence[str]) -> list[dict[str, Any]]:
    """Some fields of each item, with None for those that it lacks."""
    keys = [home.keys.catalogue + field for field in fields]
    return [
        {field: value and json.decode(value) for field, value in zip(fields, own, strict=True)}
        for at in range(0, len(items), _ITEMS_PER_CALL)
        for own in zip(*home.connection.script("read_fields", keys, items[at : at + _ITEMS_PER_CALL]), strict=True)
    ]


def has_seen(home: Shard, token: str) -> bool:
    """False if the call with this token is long ago, or was lost when the store turned back."""
    return home.connection.command("ZSCORE", home.keys.catalogue + "tokens", token) is not None


def titles(home: Shard) -> dict[str, str]:
    return {item: json.decode(title) for item, title in home.connection.fields(home.keys.catalogue + "title").items()}
