"""Frees the numbers of items that no profile and no catalogue entry names, since each costs every query some time.

The new list is staged, and takes over in the same step as the tables that were rebuilt for it. A profile says which
numbering it has, so those that have not been rewritten yet are read through a map from old numbers to new ones.
"""

from dataclasses import dataclass

import numpy as np

from stream_recs.arrays import ItemNumbers
from stream_recs.store import catalogue
from stream_recs.store.schema import first_times
from stream_recs.store.schema.items import renumbered_entries, token_of
from stream_recs.store.shard import Shard

_UNUSED_SHARE = 0.05  # fewer are not worth rewriting every profile for


@dataclass(frozen=True, slots=True)
class Renumbering:
    names: list[str]
    new_numbers: ItemNumbers  # by old number


def plan(shard: Shard, in_profiles: ItemNumbers) -> Renumbering | None:
    """A renumbering that keeps the items `in_profiles` and in the catalogue, or None if it would free too few."""
    listed = _catalogue_items(shard)
    names = shard.items.names
    numbers = shard.items.numbers
    is_used = np.zeros(len(names), bool)
    is_used[in_profiles] = True
    is_used[[numbers[name] for name in listed if name in numbers]] = True
    if np.count_nonzero(~is_used) <= _UNUSED_SHARE * len(names):
        return None
    kept = [names[number] for number in np.flatnonzero(is_used).tolist()]
    return Renumbering(kept, np.where(is_used, is_used.cumsum() - 1, -1))


def staged_keys(shard: Shard) -> list[str]:
    """For `switch.lua`: each key that a renumbering replaces, after the one in which its new value waits."""
    keys = shard.keys
    replaced = (keys.items, keys.first_events, keys.second_events, keys.renumbered)
    return [name for key in replaced for name in (f"{key}:staged", key)]


def stage(shard: Shard, renumbering: Renumbering) -> list[str]:
    """Writes the staged keys. Returns the token of the numbering, and that of the list's last entry."""
    items, *others = staged_keys(shard)[::2]
    entries = renumbered_entries(renumbering.names)
    shard.connection.command("UNLINK", items)
    for length, entry in enumerate(entries, 1):
        if shard.connection.command("RPUSH", items, entry) > length:  # its first reply was lost, so it ran twice
            shard.connection.command("LTRIM", items, 0, length - 1)
    times = shard.first_times.read()[np.flatnonzero(renumbering.new_numbers >= 0)]
    values = [*first_times.packed(times), renumbering.new_numbers.astype("<i4").tobytes()]
    for key, value in zip(others, values, strict=True):
        shard.connection.command("SET", key, value)
    return [token_of(entries[0]), token_of(entries[-1])]


def is_unfinished(shard: Shard) -> bool:
    return bool(shard.connection.command("EXISTS", shard.keys.renumbered))


def finish(shard: Shard) -> None:
    """Drops the map from old numbers to new ones. Every profile must have been rewritten first."""
    shard.items.catch_up()
    shard.items.number(_catalogue_items(shard))  # some may have been put since the list was staged
    shard.connection.command("DEL", shard.keys.renumbered)


def _catalogue_items(shard: Shard) -> list[str]:
    return list(
        dict.fromkeys(item for entries in catalogue.changed(shard, fields=["available"]) for item, _ in entries)
    )
