"""Merging a guest into an account: an edit of their two profiles, on the same write path as events."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from msgspec.structs import replace as changed

from stream_recs.api import readers
from stream_recs.api.errors import InputError
from stream_recs.model.facts import merged
from stream_recs.model.ledger import Ledger
from stream_recs.model.profiles import Profiles, key_of_user
from stream_recs.store.schema.ledgers import Reach
from stream_recs.write.accounts import chain_of, one_at_a_time, person_of, shard_writer_of
from stream_recs.write.writer import Writer

MAX_GUESTS = 10_000


def merge(writer: Writer, guest: str, into: str) -> None:
    """Moves the guest's evidence to the account that `into` belongs to, where their later events go too.

    The two may be in different shards, so it takes four commits. Repeating it finishes one that was cut short.
    """
    for option, user in (("from", guest), ("into", into)):
        try:
            readers.read_user(writer.placeholders, user)
        except ValueError as cause:
            raise InputError(readers.complaint(option, user, cause)) from None
    with one_at_a_time(writer):
        accounts = chain_of(writer, into)
        current = chain_of(writer, guest)
        if guest in accounts[1:]:
            raise InputError("into: is itself merged into the user in `from`")
        if len(current) > 1 and current[-1] != accounts[-1]:
            raise InputError("from: is already merged into another user")
        if guest == into:
            return
        path = current if len(current) > 1 else [guest, accounts[-1]]
        for giver, receiver in pairwise(path):
            _hand_over(writer, giver, receiver)


def _hand_over(writer: Writer, guest: str, account: str) -> None:
    """Makes the four commits of one merge.

    The account lists the guest, the guest points to the account, the account gains the evidence, and the guest
    loses it. Unfinished merges into the guest are finished first.
    """
    for name in person_of(writer, guest).awaited:
        if person_of(writer, name).into == guest:
            _hand_over(writer, name, guest)
    host = person_of(writer, account)
    is_new = guest not in host.guests
    if is_new:
        if len(host.guests) >= MAX_GUESTS:
            raise InputError(f"into: has reached the limit of {MAX_GUESTS:,} merged guests")
        _set(writer, account, name=account, guests=(*host.guests, guest), awaited=(*host.awaited, guest))
    if is_new or guest in host.awaited:
        _set(writer, guest, name=guest, into=account)
        _receive(writer, guest, account)
    _empty(writer, guest)


def _empty(writer: Writer, user: str) -> None:
    """Removes the user's evidence, and keeps their `Person`."""
    shard_writer = shard_writer_of(writer, user)
    with shard_writer.transaction() as transaction:
        while not transaction.is_committed:
            old = transaction.load([key_of_user(user)]).profiles
            transaction.commit(old.emptied(np.ones(1, bool)))
    shard_writer.shard.await_replica()


def _set(writer: Writer, user: str, **changes: object) -> None:
    """Changes some fields of the user's `Person`."""
    shard_writer = shard_writer_of(writer, user)
    with shard_writer.transaction() as transaction:
        while not transaction.is_committed:
            old = transaction.load([key_of_user(user)], Reach.recent(1)).profiles
            transaction.commit(replace(old, people=[changed(old.people[0], **changes)]))
    shard_writer.shard.await_replica()


def _receive(writer: Writer, guest: str, account: str) -> None:
    """Adds the guest's evidence to the account's, less what is from before an erasure of the account."""
    guest_shard = shard_writer_of(writer, guest).shard
    account_writer = shard_writer_of(writer, account)
    with account_writer.transaction() as transaction:
        while not transaction.is_committed:
            given = guest_shard.load([key_of_user(guest)], Reach.whole(1)).profiles
            item_names = guest_shard.items.names
            old = transaction.load([key_of_user(account)], Reach.recent(1)).profiles
            (person,) = old.people
            if person.erased:
                later_facts = given.facts[given.facts.time > person.erased]
                given = replace(given, facts=later_facts, trails=given.trails.since(person.erased + 1))
            given = account_writer.shard.items.adopted(given, item_names)
            forgotten_until = max(person.forgotten_until, given.people[0].forgotten_until)
            still_awaited = tuple(name for name in person.awaited if name != guest)
            event_ids, _ = old.event_ids.joined(given.event_ids)
            new = Profiles(
                keys=old.keys,
                people=[changed(person, awaited=still_awaited, forgotten_until=forgotten_until)],
                facts=merged(old.facts, given.facts),
                event_ids=event_ids,
                ledger=Ledger.join([old.ledger, given.ledger.sent_by(guest)]),
                trails=old.trails.plus(given.trails),
            )
            transaction.commit(new if guest in person.awaited else old)
    account_writer.shard.await_replica()
