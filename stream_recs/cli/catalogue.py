"""The commands for the catalogue and for placements. Each one's docstring is its line in `--help`."""

import tomllib
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from stream_recs.api import replies
from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.errors import InputError, SettingsError
from stream_recs.api.items import Entry
from stream_recs.api.mapping import read_options
from stream_recs.api.placements import Placement
from stream_recs.cli.commands import opened, settings_of
from stream_recs.cli.flags import mapping_of
from stream_recs.cli.output import Status, note, printable, show, table
from stream_recs.cli.progress import Progress
from stream_recs.write.catalogue import Sync, plan_sync, put_entries
from stream_recs.write.placements import checked_placements, put_placements

_SHOWN_ENTRIES = 3


def items(arguments: Namespace) -> Status:
    """Load a catalogue: titles, categories, attributes, availability and dates."""
    from stream_recs.files.catalogue.reader import read_catalogue

    options = read_options(CatalogueOptions, settings_of(arguments).catalogue, mapping_of(arguments))
    with Progress("Loading") as progress:
        entries, rejected, named = read_catalogue(arguments.files, options, progress)
    sync = _planned_sync(arguments, named) if arguments.sync else Sync([], [], 0)
    reply: dict[str, Any] = {"accepted": len(entries), "rejected": rejected}
    text = f"{len(entries):,} accepted, {rejected:,} rejected"
    if arguments.sync:
        reply["made_unavailable"] = len(sync.dropped)
        text += f", {len(sync.dropped):,} made unavailable"

    if arguments.dry_run:
        reply["dry_run"] = True
        text = "\n".join([*map(_as_json, entries[:_SHOWN_ENTRIES]), f"{text}. Nothing was stored."])
    elif 2 * len(sync.dropped) > sync.available and not arguments.yes:
        share = f"{len(sync.dropped):,} of the {sync.available:,} available items"
        raise InputError(f"--sync would make {share} unavailable, so nothing was stored: pass --yes to go on")
    else:
        with opened(arguments, create=True) as recs:
            put_entries(recs.namespace(), [*sync.returned, *entries, *sync.dropped])
    show(reply, text, as_json=arguments.json)
    return Status.SOME_REJECTED if rejected else Status.DONE


def _planned_sync(arguments: Namespace, named: set[str]) -> Sync:
    with opened(arguments, create=not arguments.dry_run) as recs:
        return plan_sync(recs.namespace(), named)


def _as_json(entry: Entry) -> str:
    item, fields = entry
    return printable(msgspec.json.encode({"item": item, **fields}).decode()[:400])


def item(arguments: Namespace) -> Status:
    """Show items' entries in the catalogue, or delete them."""
    with opened(arguments) as recs:
        if arguments.delete:
            found = recs.delete_items(arguments.items)
            text = "Deleted." if found else "The store did not know of it. It will stay off every list."
            return show(replies.Deletion(found=found), text, as_json=arguments.json)
        reply = recs.items(arguments.items)
    lines = msgspec.json.format(msgspec.json.encode(reply.items)).decode().splitlines()
    return show(reply, "\n".join(map(printable, lines)) if reply.items else "No such item.", as_json=arguments.json)


def placements(arguments: Namespace) -> Status:
    """List the placements, save those in a file, or delete one."""
    if arguments.file:
        return _save_placements(arguments)
    if arguments.sync or arguments.dry_run:
        raise InputError("--sync and --dry-run need a FILE")
    with opened(arguments) as recs:
        if arguments.delete:
            found = recs.delete_placement(arguments.delete)
            text = "Deleted." if found else "There is no placement of that name."
            return show(replies.Deletion(found=found), text, as_json=arguments.json)
        reply = recs.placements()
    for warning in reply.warnings:
        note(warning)
    rows = [(one.name, ", ".join(one.variants), msgspec.json.encode(one.options).decode()) for one in reply.placements]
    return show(
        reply, table(("name", "variants", "options"), rows) if rows else "There are none.", as_json=arguments.json
    )


def _save_placements(arguments: Namespace) -> Status:
    records = _placements_in(arguments.file)
    with opened(arguments, create=not arguments.dry_run) as recs:
        given = checked_placements(recs.reader(), records)
        changes = _changes(recs.placements().placements, given, delete_others=arguments.sync)
        if not arguments.dry_run:
            put_placements(recs.namespace(), given, recs.settings.currency, delete_others=arguments.sync)
    text = table((), changes.items()) or "The file has no placements."
    reply = {"placements": changes, "dry_run": arguments.dry_run}
    return show(reply, f"{text}\nNothing was stored." if arguments.dry_run else text, as_json=arguments.json)


def _placements_in(path: Path) -> list[object]:
    """TOML with a table for each name, or JSON as `placements --json` prints it."""
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix.lower() != ".json":
            tables = msgspec.convert(tomllib.loads(text), dict[str, dict[str, Any]])
            return [{"name": name} | fields for name, fields in tables.items()]
        found = msgspec.json.decode(text, type=list[object] | dict[str, Any])
        return found if isinstance(found, list) else msgspec.convert(found.get("placements", [found]), list[object])
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise SettingsError(f"{path}: {error}") from None


def _changes(stored: Sequence[Placement], given: Sequence[Placement], *, delete_others: bool) -> dict[str, str]:
    """By name, what becomes of each placement."""
    old = {placement.name: placement for placement in stored}
    changes = dict.fromkeys(old, "deleted") if delete_others else {}
    for placement in given:
        if placement.name not in old:
            changes[placement.name] = "added"
        elif placement.variants != old[placement.name].variants and old[placement.name].variants:
            changes[placement.name] = "changed, which ends its experiment"
        else:
            changes[placement.name] = "unchanged" if placement == old[placement.name] else "changed"
    return dict(sorted(changes.items()))
