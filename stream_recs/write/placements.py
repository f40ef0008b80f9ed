"""Saving and deleting placements."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from stream_recs.api import times
from stream_recs.api.errors import InputError
from stream_recs.api.list_ids import Arm
from stream_recs.api.placements import MAX_PLACEMENTS, Placement, SavedPlacement, read_placements
from stream_recs.read.experiments import experiment_of
from stream_recs.read.reader import Reader
from stream_recs.read.reports import main_currency, results_of
from stream_recs.store import placements
from stream_recs.store.namespace import Namespace

_PAST_EXPERIMENTS = 100
_EXPERIMENT_DIGESTS = (1 << 24) - 1


def checked_placements(reader: Reader, records: Sequence[object]) -> list[Placement]:
    checked = read_placements(records)
    reader.check_placements(checked)
    return checked


def put_placements(
    namespace: Namespace, given: Sequence[Placement], currency: str | None, *, delete_others: bool = False
) -> None:
    """Saves all of them or none. Each replaces the one of its name. `currency` is that of the settings."""

    def edited(old: placements.ByName) -> placements.ByName:
        new = {} if delete_others else dict(old)
        for placement in given:
            before = old.get(placement.name) or SavedPlacement(placement.name)
            new[placement.name] = _replaced(namespace, before, placement, currency)
        if len(new) > MAX_PLACEMENTS:
            raise InputError(f"placements: a namespace can have at most {MAX_PLACEMENTS:,}")
        if len({Arm.of(name) for name in ("", *new)}) <= len(new):
            raise InputError("name: has the same digest as another placement's, so choose another")
        return new

    namespace.lay_out()
    placements.edit(namespace.home, edited)
    namespace.connection.await_replica(namespace.home.keys.meta)


def _replaced(namespace: Namespace, old: SavedPlacement, given: Placement, currency: str | None) -> SavedPlacement:
    """Any change to the variants ends the experiment, whose result is kept as it stands, and starts another."""
    new = replace(old, options=given.options, variants=given.variants, goal=given.goal)
    if new.variants == old.variants:
        return new
    now = times.write_time(times.now())
    results = results_of(namespace, old.arm_of(None).placement)
    past = old.past
    if old.variants:
        ended = experiment_of(old, results, main_currency(results, currency), ended=now)
        past = [ended, *past][:_PAST_EXPERIMENTS]
    digest = xxh3_64_intdigest(msgspec.json.encode(given.variants, order="sorted"), seed=old.experiment)
    taken = {Arm(count.arm).experiment for count in results}  # also by a deleted placement of this name
    while 1 + digest % _EXPERIMENT_DIGESTS in taken:
        digest += 1
    return replace(new, experiment=1 + digest % _EXPERIMENT_DIGESTS, started=now, past=past)


def delete_placement(namespace: Namespace, name: str) -> bool:
    """Says whether there was one of that name."""
    old = placements.edit(namespace.home, lambda stored: {own: one for own, one in stored.items() if own != name})
    namespace.connection.await_replica(namespace.home.keys.meta)
    return name in old
