"""Saving and deleting placements."""

from collections.abc import Sequence

from stream_recs.api.errors import InputError
from stream_recs.api.placements import MAX_PLACEMENTS, Placement, read_placements
from stream_recs.read.reader import Reader
from stream_recs.store import placements
from stream_recs.store.namespace import Namespace


def checked_placements(reader: Reader, records: Sequence[object]) -> list[Placement]:
    checked = read_placements(records)
    reader.check_placements(checked)
    return checked


def put_placements(namespace: Namespace, given: Sequence[Placement], *, delete_others: bool = False) -> None:
    """Saves all of them or none. Each replaces the one of its name."""

    def edited(old: placements.ByName) -> placements.ByName:
        new = {} if delete_others else dict(old)
        new.update((placement.name, placement) for placement in given)
        if len(new) > MAX_PLACEMENTS:
            raise InputError(f"placements: a namespace can have at most {MAX_PLACEMENTS:,}")
        return new

    namespace.lay_out()
    placements.edit(namespace.home, edited)
    namespace.connection.await_replica(namespace.home.keys.meta)


def delete_placement(namespace: Namespace, name: str) -> bool:
    """Says whether there was one of that name."""
    old = placements.edit(namespace.home, lambda stored: {own: one for own, one in stored.items() if own != name})
    namespace.connection.await_replica(namespace.home.keys.meta)
    return name in old
