"""Restoring a backup: its profiles go through the write path into an emptied namespace, which gives the tables."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from stream_recs.admin.backups.archive import Manifest, checked_archive
from stream_recs.admin.backups.backup import are_level
from stream_recs.api import times
from stream_recs.api.errors import BackupError
from stream_recs.api.progress import Progress
from stream_recs.model.erasures import Erasure, erased
from stream_recs.model.profiles import UNNUMBERED, Person, Profiles
from stream_recs.store import catalogue, placements
from stream_recs.store.commits import Move
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.profiles import PackedProfile, unpack_profiles
from stream_recs.store.schema.state import COUNTERS
from stream_recs.store.shard import USERS_PER_READ
from stream_recs.store.sources import OF_THE_FIRST_SHARD, UPGRADED
from stream_recs.store.upkeep import replacing
from stream_recs.store.upkeep.compaction import compact_so_far
from stream_recs.write.merging import merge
from stream_recs.write.transaction import BULK_JOURNAL_BYTES, ShardWriter
from stream_recs.write.writer import Writer


def restore(
    namespace: Namespace,
    path: Path,
    progress: Progress,
    *,
    overwrite: bool,
    shards: int | None,
    carry_from: Namespace | None,
) -> Manifest:
    """Replaces the namespace with a backup.

    Users who were erased here, or in `carry_from`, stay erased. That namespace's merges, catalogue and
    placements come too.
    """
    with checked_archive(path) as (archive, manifest):
        _check(namespace, manifest, overwrite, shards, carry_from)
        carried = list(_people(carry_from)) if carry_from else []
        own = replacing.claimed(namespace, shards)
        people = sorted([*carried, *_people(own)], key=lambda entry: entry[1].erased)
        erasures = replacing.keep_erasures(own.home, {key: Erasure.of_person(one) for key, one in people if one.erased})
        own = replacing.emptied(own)
        writer = Writer(own, msgspec.to_builtins(manifest.rule) or {}, placeholders=())

        done = 0
        absent = set(erasures)
        for copy, profiles in archive.profiles(manifest):
            _put(writer, copy.items, erased(profiles, erasures))
            absent.difference_update(profiles.keys)
            done = min(done + len(profiles.keys), manifest.users)
            progress(done, manifest.users)
        keys = list(absent)
        for at in range(0, len(keys), USERS_PER_READ):
            some = keys[at : at + USERS_PER_READ]
            _put(writer, [], erased(unpack_profiles(some, [PackedProfile()] * len(some)), erasures))
        for entries in archive.catalogue(manifest):
            catalogue.put(own.home, entries)
        if archive.format() == "1":
            own.home.first_positions([UPGRADED], str(times.read_time(manifest.made)))
    placements.put(own.home, manifest.placements)
    for shard_writer in writer.shard_writers:
        _put_state(shard_writer, manifest, len(own.shards))
    if carry_from:
        for entries in catalogue.changed(carry_from.home):
            catalogue.put(own.home, entries, merge_attributes=False)
        placements.put(own.home, placements.read(carry_from.home).values())
        for _, person in carried:
            if person.into:
                merge(writer, person.name, person.into)
    for shard in own.shards:
        compact_so_far(shard)
    replacing.release(own)
    return manifest


def _check(
    namespace: Namespace, manifest: Manifest, overwrite: bool, shards: int | None, carry_from: Namespace | None
) -> None:
    states = [shard.state(whatever_is_under_way=True) for shard in namespace.shards]
    holds_data = any(state.events or state.users or state.catalogue or state.placements for state in states)
    if holds_data and not overwrite and not states[0].replacing:
        raise BackupError(
            f"the namespace {namespace.name} holds data: pass --overwrite to replace it, or another --namespace"
        )
    if carry_from and carry_from.name == namespace.name:
        raise BackupError("carry_from: must be another namespace than the one that is restored into")
    wanted = len(Namespace(namespace.connection, namespace.name, shards).proposed_layout().split()) or 1
    if wanted != len(manifest.shards) and not are_level([copy.sources for copy in manifest.shards]):
        raise BackupError(
            "the backup was made when some shards were further in a file or topic than others, so their number cannot "
            f"change: pass --shards {len(manifest.shards)}, or finish that replay or run a worker, and back up again"
        )


def _people(namespace: Namespace) -> Iterator[tuple[str, Person]]:
    """The key and `Person` of each user who was erased or merged."""
    for shard in namespace.shards:
        for profiles in shard.all_profiles(shard.profile_keys()):
            for key, person in zip(profiles.keys, profiles.people, strict=True):
                if person.erased or person.into:
                    yield key, person


def _put(writer: Writer, items: list[str], profiles: Profiles) -> None:
    """Commits profiles, whose facts number their items as in `items`, each to its user's shard."""
    people = [msgspec.structs.replace(person, number=UNNUMBERED) for person in profiles.people]
    indexes = np.array([writer.namespace.shard_index_of(key) for key in profiles.keys])
    for index, shard_writer in enumerate(writer.shard_writers):
        own = replace(profiles, people=people)[indexes == index]
        numbers = shard_writer.shard.items
        if len(numbers) < len(items):
            numbers.number(items)  # in their old order, which tells the new ones
        with shard_writer.transaction(BULK_JOURNAL_BYTES) as transaction:
            while not transaction.is_committed:
                transaction.load(own.keys)
                transaction.commit(numbers.adopted(own, items))


def _put_state(shard_writer: ShardWriter, manifest: Manifest, shards: int) -> None:
    """Gives one of this many shards its items' first times, its sources' positions, its counters and its weights."""
    shard = shard_writer.shard
    copies = manifest.shards
    for copy in copies:
        shard.first_times.note(shard.items.number(copy.items), copy.times)
    is_same_layout = shards == len(copies)
    copy = copies[shard.index if is_same_layout else 0]
    if manifest.rule:
        moves = [
            Move(source, "", position)
            for source, position in copy.sources.items()
            if not (shard.index and source.startswith(OF_THE_FIRST_SHARD))
        ]
        with shard_writer.transaction() as transaction:
            while not transaction.is_committed:
                transaction.commit(transaction.load([]).profiles, moves=moves)
    if is_same_layout:
        counted = [copy]
    elif shard.index == 0:
        counted = copies
    else:
        counted = []
    for one in counted:
        shard_writer.add_results({count: int(amount) for count, amount in one.fixed_results}, are_fixed=True)
    fields: dict[str, str | int] = {name: sum(one.counters.get(name, 0) for one in counted) for name in COUNTERS}
    trained = copy if is_same_layout else max(copies, key=lambda one: one.counters["lessons"])
    replacing.set_state(shard, fields | {"weights": b64encode(trained.weights).decode()}, trained.certainty)
