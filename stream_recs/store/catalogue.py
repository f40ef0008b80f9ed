"""The catalogue in Redis: a hash for each field, and the items in the order of their last change."""

import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import json

from stream_recs.api.items import ITEM_FIELDS, Entry
from stream_recs.store.shard import Shard

FIELDS = tuple(ITEM_FIELDS)
_ITEMS_PER_CALL = 1000


def put(home: Shard, entries: Sequence[Entry]) -> None:
    """Sets the entries' fields, and gives each new item a number."""
    home.items.catch_up()
    keys = [home.keys.meta, *(home.keys.catalogue + name for name in ("changes", "tokens", *FIELDS))]
    for at in range(0, len(entries), _ITEMS_PER_CALL):
        some = entries[at : at + _ITEMS_PER_CALL]
        home.items.number(list(dict.fromkeys(item for item, _ in some)))
        changes = [(item, [_encoded(field, value) for field, value in fields.items()]) for item, fields in some]
        home.connection.script("put_items", keys, [secrets.token_hex(8), json.encode(changes)])


def _encoded(field: str, value: object) -> tuple[int, str]:
    """A change as `store/lua/put_items.lua` takes it: the field's index, and its JSON or "" to remove it."""
    return FIELDS.index(field), "" if value is None else json.encode(value).decode()


def changed(home: Shard, after: int = 0, fields: Sequence[str] = FIELDS) -> Iterator[list[Entry]]:
    """The items whose last change has a number above `after`, a page at a time."""
    while page := _page_of_changes(home, after):
        items = [item.decode() for item, _ in page]
        yield list(zip(items, values(home, fields, items), strict=True))
        _, last_change = page[-1]
        after = int(last_change)


def _page_of_changes(home: Shard, after: int) -> Any:
    """The next items to have changed, each with the number of its last change."""
    key = home.keys.catalogue + "changes"
    return home.connection.call(
        lambda client: client.zrangebyscore(key, f"({after}", "+inf", start=0, num=_ITEMS_PER_CALL, withscores=True)
    )


def values(home: Shard, fields: Sequence[str], items: Sequence[str]) -> list[dict[str, Any]]:
    """Some fields of each item, with None for those that it lacks."""
    keys = [home.keys.catalogue + field for field in fields]
    found = []
    for at in range(0, len(items), _ITEMS_PER_CALL):
        by_field = home.connection.script("read_fields", keys, items[at : at + _ITEMS_PER_CALL])
        for texts in zip(*by_field, strict=True):
            found.append({field: text and json.decode(text) for field, text in zip(fields, texts, strict=True)})
    return found


def has_seen(home: Shard, token: str) -> bool:
    """Whether the store remembers the `put` with this token. It forgets old ones, and a failover may lose some."""
    return home.connection.command("ZSCORE", home.keys.catalogue + "tokens", token) is not None


def titles(home: Shard) -> dict[str, str]:
    return {item: json.decode(title) for item, title in home.connection.fields(home.keys.catalogue + "title").items()}
