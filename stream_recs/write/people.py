"""Merging, erasing and expiring: each is an edit of some profiles, on the same write path as events."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import numpy as np
from msgspec.structs import replace as changed

from stream_recs.api.errors import InputError
from stream_recs.api.events import readers, times
from stream_recs.model.erasures import Erasure, erased
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import merged
from stream_recs.model.ledger import Ledger
from stream_recs.model.profiles import Person, Profiles, key_of_user
from stream_recs.store import announcements
from stream_recs.store.announcements import Announcement
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.ledgers import Reach
from stream_recs.store.shard import USERS_PER_READ, Shard
from stream_recs.store.upkeep.compaction import compact_so_far
from stream_recs.write.transaction import ShardWriter
from stream_recs.write.writer import Writer

MAX_GUESTS = 10_000
Progress = Callable[[int, int], object]  # is told how much is done, of how much


def merge(writer: Writer, guest: str, into: str) -> None:
    """The two may be in different shards, so it takes four commits. Repeating it finishes one that was cut short."""
    for option, user in (("from", guest), ("into", into)):
        try:
            readers.read_user(writer.placeholders, user)
        except ValueError as cause:
            raise InputError(readers.complaint(option, user, cause)) from None
    with _one_at_a_time(writer):
        accounts = _chain(writer, into)
        current = _chain(writer, guest)
        if guest in accounts[1:]:
            raise InputError("into: is itself merged into the user in `from`")
        if len(current) > 1 and current[-1] != accounts[-1]:
            raise InputError("from: is already merged into another user")
        if guest == into:
            return
        for pair in pairwise(current if len(current) > 1 else [guest, accounts[-1]]):
            _hand_over(writer, *pair)


def _hand_over(writer: Writer, guest: str, account: str) -> None:
    for name in _person(writer, guest).awaited:
        if _person(writer, name).into == guest:
            _hand_over(writer, name, guest)
    host = _person(writer, account)
    is_new = guest not in host.guests
    if is_new:
        if len(host.guests) >= MAX_GUESTS:
            raise InputError(f"into: has reached the limit of {MAX_GUESTS:,} merged guests")
        _set(writer, account, name=account, guests=(*host.guests, guest), awaited=(*host.awaited, guest))
    if is_new or guest in host.awaited:
        _set(writer, guest, name=guest, into=account)
        _receive(writer, guest, account)
    with _shard_writer(writer, guest).transaction() as transaction:
        while not transaction.is_committed:
            transaction.commit(transaction.load([key_of_user(guest)]).profiles.emptied(np.ones(1, bool)))
    _shard_writer(writer, guest).shard.await_replica()


def _set(writer: Writer, user: str, **changes: object) -> None:
    """Changes some fields of the user's `Person`."""
    with _shard_writer(writer, user).transaction() as transaction:
        while not transaction.is_committed:
            old = transaction.load([key_of_user(user)], Reach.recent(1)).profiles
            transaction.commit(replace(old, people=[changed(old.people[0], **changes)]))
    _shard_writer(writer, user).shard.await_replica()


def _receive(writer: Writer, guest: str, account: str) -> None:
    """Adds the guest's evidence to the account's, less what is from before an erasure of the account."""
    theirs = _shard_writer(writer, guest).shard
    ours = _shard_writer(writer, account)
    with ours.transaction() as transaction:
        while not transaction.is_committed:
            given = theirs.load([key_of_user(guest)], Reach.whole(1)).profiles
            item_names = theirs.items.names
            old = transaction.load([key_of_user(account)], Reach.recent(1)).profiles
            (person,) = old.people
            facts = given.facts[(given.facts.time > person.erased) | (not person.erased)]
            new = Profiles(
                old.keys,
                [changed(person, awaited=tuple(name for name in person.awaited if name != guest))],
                merged(old.facts, ours.shard.items.adopted(facts, item_names)),
                old.event_ids.joined(given.event_ids)[0],
                Ledger.join([old.ledger, given.ledger.sent_by(guest)]),
            )
            transaction.commit(new if guest in person.awaited else old)
    ours.shard.await_replica()


def forget(writer: Writer, user: str, *, has_topic: bool) -> bool:
    """Erases the user's account and every guest in it, then takes their share out of the journal and the rows.

    Says whether anything was held on them. Either way, their older events are ignored from now on.
    """
    namespace = writer.namespace
    with _one_at_a_time(writer), namespace.connection.erasing():
        chain = _chain(writer, user)
        found = bool(_person(writer, user).name)
        # The way from the user to the others goes last, so that an erasure that was cut short can be repeated.
        names = [*(name for name in _guests(writer, chain[-1]) if name not in chain), *reversed(chain)]
        keys = list(map(key_of_user, names))
        shards = [_shard_writer(writer, name).shard for name in names]
        for shard in set(shards):
            compact_so_far(shard)  # first, so that only the user's own rows have to be rewritten
        profiles = [shard.load([key], Reach.whole(1)).profiles for shard, key in zip(shards, keys, strict=True)]
        now = max(times.now(), *(own.people[0].erased + 1 for own in profiles))
        erasure = Erasure.of_ledger(Ledger.join([own.ledger for own in profiles]), now)
        if has_topic or announcements.has_read_a_topic(namespace.home):
            announcements.add(namespace.home, Announcement(namespace.name, keys, erasure))
        for name, key in zip(names, keys, strict=True):
            _erase(_shard_writer(writer, name), {key: erasure})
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
    with _one_at_a_time(writer), writer.namespace.connection.erasing():
        for shard_writer in writer.shard_writers:
            keys = [key for key in erasures if writer.namespace.shard_index_of(key) == shard_writer.shard.index]
            for at in range(0, len(keys), USERS_PER_READ):
                _erase(shard_writer, {key: erasures[key] for key in keys[at : at + USERS_PER_READ]})
            compact_so_far(shard_writer.shard)


def _erase(shard_writer: ShardWriter, erasures: dict[str, Erasure]) -> None:
    with shard_writer.transaction() as transaction:
        while not transaction.is_committed:
            transaction.commit(erased(transaction.load(list(erasures)).profiles, erasures), {"removals": 1})
    shard_writer.shard.await_replica()


def count_expired(namespace: Namespace, before: int, progress: Progress) -> tuple[int, int]:
    """How many pairs of a user and an item have their latest event before this time, and how many there are in all."""
    expired = total = 0
    for _, profiles in _every_profile(namespace, progress):
        latest = Evidence(profiles.facts).time
        expired += int(np.count_nonzero(latest < before))
        total += len(latest)
    return expired, total


def expire(writer: Writer, before: int, progress: Progress) -> int:
    """Removes, whole, each (user, item) whose latest event is before this time. Returns how many there were."""
    removed = 0
    with writer.namespace.connection.erasing():
        for shard, profiles in _every_profile(writer.namespace, progress):
            evidence = Evidence(profiles.facts)
            owners = np.unique(evidence.owner[evidence.time < before])
            if len(owners):
                removed += _expire(
                    writer.shard_writers[shard.index], [profiles.keys[owner] for owner in owners], before
                )
        for shard in writer.namespace.shards:
            compact_so_far(shard)
    return removed


def _expire(shard_writer: ShardWriter, keys: list[str], before: int) -> int:
    with shard_writer.transaction() as transaction:
        while not transaction.is_committed:
            old = transaction.load(keys).profiles
            evidence = Evidence(old.facts)
            is_old = evidence.time < before
            facts = old.facts[~is_old[evidence.entry_of_fact]]
            item_names = [shard_writer.shard.items.names[item] for item in evidence.item[is_old].tolist()]
            ledger = old.ledger.without_items(evidence.owner[is_old], item_names)
            facts_left = np.bincount(facts.owner, minlength=len(keys)).tolist()
            people = [
                person if left or person.into or person.guests else changed(person, name="")
                for person, left in zip(old.people, facts_left, strict=True)
            ]
            transaction.commit(
                Profiles(keys, people, facts, old.event_ids.recent(times.now()), ledger), {"removals": 1}
            )
    shard_writer.shard.await_replica()
    return int(np.count_nonzero(is_old))


def _every_profile(namespace: Namespace, progress: Progress) -> Iterator[tuple[Shard, Profiles]]:
    keys = [shard.profile_keys() for shard in namespace.shards]
    done = 0
    for shard, own in zip(namespace.shards, keys, strict=True):
        for profiles in shard.all_profiles(own):
            yield shard, profiles
            done += len(profiles.keys)
            progress(done, sum(map(len, keys)))


@contextmanager
def _one_at_a_time(writer: Writer) -> Iterator[None]:
    """Two merges at once could make a cycle, and one beside an erasure could escape it."""
    writer.namespace.lay_out()
    writer.rule()
    with writer.namespace.home.lease(writer.namespace.home.keys.identities, wait=True):
        yield


def _chain(writer: Writer, user: str) -> list[str]:
    """The user, the account that they were merged into, and so on."""
    chain = [user]
    while (into := _person(writer, chain[-1]).into) and into not in chain:
        chain.append(into)
    return chain


def _guests(writer: Writer, account: str) -> Sequence[str]:
    """All who were merged into it, each before their own account."""
    found = [account]
    for parent in found:
        found += [
            name for name in _person(writer, parent).guests if _person(writer, name).into == parent and name != account
        ]
    return found[:0:-1]


def _shard_writer(writer: Writer, user: str) -> ShardWriter:
    return writer.shard_writers[writer.namespace.shard_index_of(key_of_user(user))]


def _person(writer: Writer, user: str) -> Person:
    return _shard_writer(writer, user).shard.person(key_of_user(user))
