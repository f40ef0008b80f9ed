"""A commit, and the keys and arguments by which `store/lua/commit.lua` stores it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any

import msgspec
import numpy as np

from stream_recs.api.rule import Rule
from stream_recs.model.blend import Blend
from stream_recs.model.profiles import UNNUMBERED, Profiles
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import Delta
from stream_recs.model.tables.trends import WITNESSES
from stream_recs.store.schema.blends import pack_blend
from stream_recs.store.schema.keys import FORMAT, Keys
from stream_recs.store.schema.ledgers import Archives, split
from stream_recs.store.schema.patches import patch_of
from stream_recs.store.schema.profiles import (
    pack_profiles,
    versions_of,
)
from stream_recs.store.schema.results import StoredResults, increments
from stream_recs.store.schema.state import State
from stream_recs.store.tables import journal

_ENTRY_OVERHEAD = 1000  # in bytes: a reader pays for each journal entry, however small


class Move(msgspec.Struct, frozen=True):
    """A source's position before a commit ("" for none) and after it."""

    source: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Loaded:
    """The state and some profiles, as of one moment."""

    state: State
    profiles: Profiles
    stored: Sequence[bytes]  # the profiles as Redis has them
    archives: Archives


@dataclass(frozen=True, slots=True)
class Commit:
    token: bytes  # 8 random bytes, which become the profiles' version
    rule: Rule
    loaded: Loaded
    profiles: Profiles  # what replaces the loaded ones
    deltas: Mapping[Table, Delta] = field(default_factory=dict)
    moves: Sequence[Move] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    latest: Mapping[str, int] = field(default_factory=dict)  # the times of the latest users, in seconds, by their keys
    blend: Blend | None = None  # if it has learned from these events
    results: StoredResults = field(default_factory=lambda: StoredResults({}, {}))  # what is added to them


def keys_of(commit: Commit, keys: Keys) -> list[str]:
    shared = [keys.meta, keys.journal, keys.items, keys.commits, keys.sources, keys.pause, keys.latest]
    shared += [keys.precision, keys.users, keys.ledgers, keys.results, keys.trails]
    return [*shared, *map(keys.profile, commit.profiles.keys)]


def arguments_of(commit: Commit, of_writer: Mapping[str, object]) -> list[bytes]:
    """`of_writer` has the fields of the header that say who commits, and what they know of the shard."""
    profiles, chunks = _pack_profiles_and_chunks(commit)
    patches = list(starmap(patch_of, zip(commit.loaded.stored, profiles, strict=True)))
    values = [*(patch.text for patch in patches), *chunks.values()]
    entry, entry_size = journal.packed(commit.deltas)
    weights, precision = pack_blend(commit.blend) if commit.blend else (b"", b"")
    state = commit.loaded.state
    counts = {**commit.counts, "backlog": entry_size + _ENTRY_OVERHEAD}
    header = {
        **of_writer,
        "token": commit.token.hex(),
        "format": FORMAT,
        # The script compares texts, and a version with other fields would encode the same rule differently.
        "rule": state.rule or msgspec.json.encode(commit.rule).decode(),
        "numbering": state.numbering,
        "identity": state.identity,
        "chunks": list(chunks),
        "sizes": [len(value) for value in values],
        "patches": {
            str(index): {"pieces": patch.pieces, "is_in_place": patch.is_in_place}
            for index, patch in enumerate(patches, 1)
            if patch.pieces
        },
        "moves": commit.moves,
        **_user_number_changes(commit),
        **_trail_changes(commit),
        "results": list(increments(commit.results)),
        "latest": {key: str(time) for key, time in commit.latest.items()},
        "latest_kept": WITNESSES,
        "weights": weights,
        "counts": {counter: str(amount) for counter, amount in counts.items() if amount},
    }
    return [msgspec.json.encode(header), entry, versions_of(commit.loaded.stored), precision, b"".join(values)]


def _pack_profiles_and_chunks(commit: Commit) -> tuple[list[bytes], dict[str, bytes]]:
    """The profiles with their ledgers' recent entries, and by name the chunks of older entries that change."""
    ledger = split(commit.profiles.ledger, commit.profiles.keys, commit.loaded.archives)
    profiles = replace(commit.profiles, ledger=ledger.recent)
    return pack_profiles(profiles, commit.token, ledger.archives, commit.loaded.state.numbering), ledger.chunks


def _user_number_changes(commit: Commit) -> dict[str, Any]:
    """The fields of a commit's header that say which user numbers it takes and which it frees."""
    taken: list[str] = []  # numbers and profiles' keys in turn, as HSET takes them
    freed: dict[str, str] = {}  # profiles' keys by number
    highest = UNNUMBERED
    for key, old, new in zip(commit.profiles.keys, commit.loaded.profiles.people, commit.profiles.people, strict=True):
        if old.number == new.number:
            continue
        if new.number != UNNUMBERED:
            taken += [str(new.number), key]
            highest = max(highest, new.number)
        if old.number != UNNUMBERED:
            freed[str(old.number)] = key
    return {"numbered": taken, "highest_number": highest, "unnumbered": freed}


def _trail_changes(commit: Commit) -> dict[str, Any]:
    """The fields of a commit's header that say whose trails now start on another day, and whose are gone."""
    old = commit.loaded.profiles.trails
    new = commit.profiles.trails
    keys = commit.profiles.keys
    trailed: list[str] = []  # times and profiles' keys in turn, as ZADD takes them
    untrailed: list[str] = []
    if new is not old and (old.has_lists or new.has_lists):
        earliest = new.earliest(len(keys))
        for owner in np.flatnonzero(earliest != old.earliest(len(keys))).tolist():
            if earliest[owner]:
                trailed += [str(earliest[owner]), keys[owner]]
            else:
                untrailed.append(keys[owner])
    return {"trailed": trailed, "untrailed": untrailed}
