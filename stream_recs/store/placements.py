"""The placements in Redis: one hash, and a token in `meta` that changes with it."""

import secrets
from collections.abc import Callable, Iterable, Mapping

from msgspec import json

from stream_recs.api.placements import SavedPlacement
from stream_recs.store.shard import Shard

ByName = Mapping[str, SavedPlacement]


def read(home: Shard) -> ByName:
    stored = home.connection.fields(home.keys.placements)
    return {name: json.decode(stored[name], type=SavedPlacement) for name in sorted(stored)}


def edit(home: Shard, edited: Callable[[ByName], ByName]) -> ByName:
    """Replaces the placements with what `edited` makes of them, and returns the old ones."""
    while True:
        token = home.state().placements
        old = read(home)
        new = edited(old)
        changes = [(name, "") for name in old.keys() - new.keys()]
        changes += [
            (name, json.encode(one).decode())
            for name, one in new.items()
            if json.encode(one) != json.encode(old.get(name))
        ]
        arguments: list[str | bytes] = [token, secrets.token_hex(8), json.encode(changes)]
        if not changes or home.connection.script("put_placements", [home.keys.meta, home.keys.placements], arguments):
            return old


def put(home: Shard, saved: Iterable[SavedPlacement]) -> None:
    """Stores placements from a copy, as they are."""
    by_name = {placement.name: placement for placement in saved}
    edit(home, lambda old: {**old, **by_name})
