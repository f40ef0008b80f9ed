"""Accounts and the guests merged into them: the look-ups and the lock that merging and erasing share."""

from collections.abc import Iterator
from contextlib import contextmanager

from stream_recs.model.profiles import Person, key_of_user
from stream_recs.write.transaction import ShardWriter
from stream_recs.write.writer import Writer


@contextmanager
def one_at_a_time(writer: Writer) -> Iterator[None]:
    """Keeps every other merge and erasure in the namespace waiting until the block ends.

    Two merges at once could make a cycle, and one beside an erasure could escape it.
    """
    writer.namespace.lay_out()
    writer.rule()
    with writer.namespace.home.lease(writer.namespace.home.keys.identities, wait=True):
        yield


def chain_of(writer: Writer, user: str) -> list[str]:
    """The user, the account that they were merged into, and so on."""
    chain = [user]
    into = person_of(writer, user).into
    while into and into not in chain:
        chain.append(into)
        into = person_of(writer, into).into
    return chain


def guests_of(writer: Writer, account: str) -> list[str]:
    """All who were merged into the account, directly or not, each before their own account."""
    found = [account]
    for parent in found:
        for name in person_of(writer, parent).guests:
            if person_of(writer, name).into == parent and name != account:
                found.append(name)
    return list(reversed(found[1:]))


def shard_writer_of(writer: Writer, user: str) -> ShardWriter:
    return writer.shard_writers[writer.namespace.shard_index_of(key_of_user(user))]


def person_of(writer: Writer, user: str) -> Person:
    return shard_writer_of(writer, user).shard.person(key_of_user(user))
