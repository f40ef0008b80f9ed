"""The commands that look after a store. Each one's docstring is its line in `--help`."""

import json
from argparse import Namespace
from contextlib import closing

import msgspec
from msgspec.structs import astuple

from stream_recs.api import replies
from stream_recs.api.errors import InputError
from stream_recs.cli.commands import opened, settings_of
from stream_recs.cli.output import Status, show, table
from stream_recs.cli.progress import Progress
from stream_recs.client.recommender import connect
from stream_recs.store.namespace import namespaces_in


def merge(arguments: Namespace) -> Status:
    """Merge a guest into a user."""
    with opened(arguments) as recs:
        recs.merge(arguments.guest, arguments.user)
    return show(replies.Done(), "Merged.", as_json=arguments.json)


def forget(arguments: Namespace) -> Status:
    """Erase a user, their merged guests and their share of every table."""
    with opened(arguments) as recs:
        found = recs.forget(arguments.user)
    text = (
        "Erased."
        if found
        else f"Nothing was erased: the namespace {recs.settings.namespace} holds nothing on this user."
    )
    return show(replies.Erasure(found=found), text, as_json=arguments.json)


def export(arguments: Namespace) -> Status:
    """Print all that is held on a user, as JSON."""
    with opened(arguments) as recs:
        reply = recs.export(arguments.user)
    return show(reply, json.dumps(msgspec.to_builtins(reply), indent=2), as_json=arguments.json)


def expire(arguments: Namespace) -> Status:
    """Remove each (user, item) whose latest event is too old."""
    with opened(arguments) as recs, Progress("Expiring", " users") as progress:
        if arguments.dry_run or not arguments.yes:
            expired, total = recs.count_expired(arguments.older_than, progress.step)
            share = f"{expired:,} of the {total:,} pairs of a user and an item"
            if arguments.dry_run:
                text = f"This would remove {share}. Nothing was removed."
                return show({"removed": expired, "of": total, "dry_run": True}, text, as_json=arguments.json)
            if 2 * expired > total:
                raise InputError(f"this would remove {share}, which is more than half: pass --yes to go on")
        removed = recs.expire(arguments.older_than, progress.step)
    return show({"removed": removed}, f"Removed {removed:,} pairs of a user and an item.", as_json=arguments.json)


def verify(arguments: Namespace) -> Status:
    """Check every sum and count against the profiles."""
    with opened(arguments) as recs, Progress("Counting", " users") as progress:
        reply = recs.verify(progress.step)
    text = f"All {reply.cells:,} cells match the profiles of {reply.users:,} users."
    if not reply.ok:
        examples = table(("table", "row", "item", "count off by", "hundredths off by"), map(astuple, reply.examples))
        text = f"{examples}\nCells that differ: {reply.differences:,}. `stream-recs rebuild` recomputes the tables."
    show(reply, text, as_json=arguments.json)
    return Status.DONE if reply.ok else Status.FAILED


def rebuild(arguments: Namespace) -> Status:
    """Recompute the tables from the profiles, as after a change to the [ratings] settings."""
    with opened(arguments) as recs, Progress("Rebuilding", " users") as progress:
        recs.rebuild(progress.step)
        reply = recs.stats()
    return show(reply, f"Rebuilt the tables from the profiles of {reply.users:,} users.", as_json=arguments.json)


def backup(arguments: Namespace) -> Status:
    """Copy all that cannot be recomputed to a file."""
    with opened(arguments) as recs, Progress("Copying", " users") as progress:
        recs.backup(arguments.file, progress.step)
        reply = recs.stats()
    return show(reply, f"Backed up {reply.users:,} users.", as_json=arguments.json)


def restore(arguments: Namespace) -> Status:
    """Fill a namespace from a backup."""
    with opened(arguments, create=True) as recs, Progress("Restoring", " users") as progress:
        recs.restore(arguments.file, progress.step, overwrite=arguments.overwrite, carry_from=arguments.carry_from)
        reply = recs.stats()
    return show(reply, f"Restored {reply.users:,} users.", as_json=arguments.json)


def namespaces(arguments: Namespace) -> Status:
    """List the namespaces in the store."""
    with closing(connect(settings_of(arguments), create=False)) as connection:
        names = namespaces_in(connection)
    text = table((), [[name] for name in names]) or "There are none."
    return show({"namespaces": names}, text, as_json=arguments.json)


def drop(arguments: Namespace) -> Status:
    """Delete a namespace, whole and for good."""
    if not arguments.yes:
        raise InputError(f"this deletes all of the namespace {arguments.namespace}: pass --yes to go on")
    with opened(arguments) as recs:
        recs.drop()
    return show(replies.Done(), "Dropped.", as_json=arguments.json)
