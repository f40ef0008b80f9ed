"""Merging, erasing and expiring: each is an edit of some profiles, on the same write path as events."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import numpy as np
from msgspec.structs import replace as changed

from stream_recs.errors import InputError
from stream_recs.events import times
from stream_recs.ingest import Writer
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import merged
from stream_recs.model.profiles import Person, Profiles, key_of_user
from stream_recs.model.rule import Rule
from stream_recs.rewriting import Rewriter
from stream_recs.store.settling import settle_so_far

MAX_GUESTS = 10_000
Progress = Callable[[int, int], object]  # is told how much is done, of how much


def merge(writer: Writer, guest: str, into: str) -> None:
    """The two may be in different shards, so it takes four commits. Repeating it finishes one that was cut short."""
    with _one_at_a_time(writer):
        accounts, current = _chain(writer, into), _chain(writer, guest)
        if guest in accounts[1:]:
            raise InputError("into: is itself merged into the user in `from`")
        if len(current) > 1 and current[-1] != accounts[-1]:
            raise InputError("from: is already merged into another user")
        if guest == into:
            return
        for pair in pairwise(current if len(current) > 1 else [guest, accounts[-1]]):
            _hand_over(writer, *pair)


def _hand_over(writer: Writer, guest: str, account: str) -> None:
    theirs, ours = _rewriter(writer, guest), _rewriter(writer, account)

    def expect(old: Profiles) -> Profiles:
        (person,) = old.people
        if len(person.guests) >= MAX_GUESTS:
            raise InputError(f"into: has reached the limit of {MAX_GUESTS:,} merged guests")
        person = changed(person, name=account, guests=(*person.guests, guest), awaited=(*person.awaited, guest))
        return replace(old, people=[person])

    def receive(old: Profiles) -> Profiles:
        (person,), given = old.people, theirs.shard.load([key_of_user(guest)]).profiles
        if guest not in person.awaited:
            return old
        facts = given.facts[(given.facts.time > person.erased) | (not person.erased)]
        facts = ours.shard.items.adopted(facts, theirs.shard.items.names)
        person = changed(person, awaited=tuple(name for name in person.awaited if name != guest))
        return Profiles(old.keys, [person], merged(old.facts, facts), old.event_ids.joined(given.event_ids)[0])

    for name in _person(writer, guest).awaited:
        if _person(writer, name).into == guest:
            _hand_over(writer, name, guest)
    host = _person(writer, account)
    if is_new := guest not in host.guests:
        _edit(ours, account, expect)
    if is_new or guest in host.awaited:
        _edit(theirs, guest, lambda old: replace(old, people=[changed(old.people[0], name=guest, into=account)]))
        _edit(ours, account, receive)
    _edit(theirs, guest, lambda old: old.emptied(np.ones(1, bool)))


def forget(writer: Writer, user: str) -> bool:
    """Erases the user's account and every guest in it, then takes their share out of the journal and the rows.

    Says whether anything was held on them. Either way, their older events are ignored from now on.
    """

    def erase(old: Profiles) -> Profiles:
        return replace(old.emptied(np.ones(1, bool)), people=[Person(erased=times.now())])

    with _one_at_a_time(writer):
        chain, found = _chain(writer, user), bool(_person(writer, user).name)
        # The way from the user to the others goes last, so that an erasure that was cut short can be repeated.
        names = [*(name for name in _guests(writer, chain[-1]) if name not in chain), *reversed(chain)]
        shards = {_rewriter(writer, name).shard for name in names}
        for shard in shards:
            settle_so_far(shard)  # first, so that only the user's own rows have to be rewritten
        for name in names:
            _edit(_rewriter(writer, name), name, erase, removals=1)
    for shard in shards:
        settle_so_far(shard)
    return found


def expire(writer: Writer, before: int, progress: Progress) -> int:
    """Removes, whole, each (user, item) whose latest event is before this time. Returns how many there were."""
    removed = done = found = 0

    def edit(old: Profiles, _: Rule) -> tuple[Profiles, Counter[str]]:
        nonlocal found
        stale = (evidence := Evidence(old.facts)).time < before
        facts, found = old.facts[~stale[evidence.entry_of_fact]], int(np.count_nonzero(stale))
        kept = np.bincount(facts.owner, minlength=len(old.keys)).tolist()
        people = [
            one if left or one.into or one.guests else changed(one, name="")
            for one, left in zip(old.people, kept, strict=True)
        ]
        return Profiles(old.keys, people, facts, old.event_ids.recent(times.now())), Counter(removals=1)

    keys = [rewriter.shard.profile_keys() for rewriter in writer.rewriters]
    for rewriter, own in zip(writer.rewriters, keys, strict=True):
        for profiles in rewriter.shard.all_profiles(own):
            evidence, found = Evidence(profiles.facts), 0
            if len(owners := np.unique(evidence.owner[evidence.time < before])):
                rewriter.rewrite([profiles.keys[owner] for owner in owners], edit)
            removed, done = removed + found, done + len(profiles.keys)
            progress(done, sum(map(len, keys)))
        settle_so_far(rewriter.shard)
    return removed


@contextmanager
def _one_at_a_time(writer: Writer) -> Iterator[None]:
    """Two merges at once could make a cycle, and one beside an erasure could escape it."""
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


def _rewriter(writer: Writer, user: str) -> Rewriter:
    return writer.rewriters[writer.namespace.place_of(key_of_user(user))]


def _person(writer: Writer, user: str) -> Person:
    return _rewriter(writer, user).shard.peek([key_of_user(user)]).people[0]


def _edit(rewriter: Rewriter, user: str, edit: Callable[[Profiles], Profiles], **counts: int) -> None:
    rewriter.rewrite([key_of_user(user)], lambda old, _: (edit(old), Counter(counts)))
    rewriter.shard.await_replica()
