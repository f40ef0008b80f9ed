"""Erasing users: an edit of their profiles, on the same write path as events."""

from collections.abc import Sequence

from stream_recs.api import times
from stream_recs.model.erasures import Erasure, erased
from stream_recs.model.ledger import Ledger
from stream_recs.model.profiles import key_of_user
from stream_recs.store import announcements
from stream_recs.store.announcements import Announcement
from stream_recs.store.schema.ledgers import Reach
from stream_recs.store.shard import USERS_PER_READ
from stream_recs.store.upkeep.compaction import compact_so_far
from stream_recs.write.accounts import chain_of, guests_of, one_at_a_time, person_of, shard_writer_of
from stream_recs.write.retiring import retire, retirement_time
from stream_recs.write.transaction import ShardWriter
from stream_recs.write.writer import Writer


def forget(writer: Writer, user: str, *, has_topic: bool) -> bool:
    """Erases the user's account and every guest in it, then takes their share out of the journal and the rows.

    Says whether anything was held on them. Either way, their older events are ignored from now on.
    """
    namespace = writer.namespace
    with one_at_a_time(writer), namespace.connection.erasing():
        chain = chain_of(writer, user)
        found = bool(person_of(writer, user).name)
        # The way from the user to the others goes last, so that an erasure that was cut short can be repeated.
        others = [name for name in guests_of(writer, chain[-1]) if name not in chain]
        names = [*others, *reversed(chain)]
        keys = [key_of_user(name) for name in names]
        shards = [shard_writer_of(writer, name).shard for name in names]
        for shard in set(shards):
            compact_so_far(shard)  # first, so that only the user's own rows have to be rewritten
        profiles = [shard.load([key], Reach.whole(1)).profiles for shard, key in zip(shards, keys, strict=True)]
        now = max(times.now(), *(own.people[0].erased + 1 for own in profiles))
        erasure = Erasure.of_ledger(Ledger.join([own.ledger for own in profiles]), now)
        if has_topic or announcements.has_read_a_topic(namespace.home):
            announcements.add(namespace.home, Announcement(namespace.name, keys, erasure))
        horizon = retirement_time(namespace)
        for name, key in zip(names, keys, strict=True):
            retire(shard_writer_of(writer, name), [key], horizon)  # so that older days keep their totals
            _erase(shard_writer_of(writer, name), {key: erasure})
        for shard in set(shards):
            compact_so_far(shard)
    return found


def repeat_erasures(writer: Writer, announced: Sequence[Announcement]) -> None:
    """Applies erasures that were made in another copy of the store."""
    erasures: dict[str, Erasure] = {}
    for announcement in sorted(announced, key=lambda one: one.erasure.time):
        for key in announcement.keys:
            erasures[key] = announcement.erasure.after(erasures.get(key, Erasure(0)))
    if not erasures:
        return
    with one_at_a_time(writer), writer.namespace.connection.erasing():
        for shard_writer in writer.shard_writers:
            keys = [key for key in erasures if writer.namespace.shard_index_of(key) == shard_writer.shard.index]
            for at in range(0, len(keys), USERS_PER_READ):
                _erase(shard_writer, {key: erasures[key] for key in keys[at : at + USERS_PER_READ]})
            compact_so_far(shard_writer.shard)


def _erase(shard_writer: ShardWriter, erasures: dict[str, Erasure]) -> None:
    with shard_writer.transaction() as transaction:
        while not transaction.is_committed:
            old = transaction.load(list(erasures)).profiles
            transaction.commit(erased(old, erasures), {"removals": 1})
    shard_writer.shard.await_replica()
