"""The format of a backup. Its parts are MessagePack or JSON, and ZIP gives each a checksum."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, msgpack

from stream_recs.api.errors import BackupError
from stream_recs.api.items import Entry
from stream_recs.api.placements import SavedPlacement
from stream_recs.api.rule import Rule
from stream_recs.arrays import Records
from stream_recs.model.first_times import never
from stream_recs.model.profiles import Profiles
from stream_recs.model.results.terms import Count
from stream_recs.store.schema.keys import FORMAT, READABLE_FORMATS
from stream_recs.store.schema.profiles import (
    VERSION_BYTES,
    decode_profiles,
    pack_profiles,
    unpack_ledger,
    unpack_profiles,
)

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, msgspec.MsgspecError)
T = TypeVar("T")


class ShardCopy(Struct):
    items: list[str]  # the profiles name an item by its index here
    first_times: list[int]
    sources: dict[str, str]
    counters: dict[str, int]
    weights: bytes
    certainty: bytes  # the weights' precision
    profile_parts: int
    first_users: list[int] = []  # format 1 has none of these
    second_times: list[int] = []
    fixed_results: list[tuple[Count, str]] = []  # the amounts are text, since they may be of any size

    @property
    def times(self) -> Records:
        """The `FIRST_TIMES` of the items."""
        times = never(len(self.items))
        times["first"] = self.first_times
        times["user"] = self.first_users or 0
        times["second"] = self.second_times or self.first_times
        return times


class Manifest(Struct):
    made: str
    rule: Rule | None
    users: int
    shards: list[ShardCopy]
    catalogue_parts: int
    placements: list[SavedPlacement] = []


class BackupFile:
    """Reads and writes the parts of a backup, which is a zip file."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file

    def write_manifest(self, manifest: Manifest) -> None:
        self._file.writestr("format", str(FORMAT))
        self._write("manifest", manifest)

    def write_profiles(self, shard: int, part: int, profiles: Profiles) -> None:
        self._write(f"profiles/{shard}/{part}", (profiles.keys, pack_profiles(profiles, bytes(VERSION_BYTES))))

    def write_catalogue(self, part: int, entries: list[Entry]) -> None:
        self._file.writestr(f"catalogue/{part}", msgspec.json.encode(entries))

    def format(self) -> str:
        return self._file.read("format").decode()

    def manifest(self) -> Manifest:
        found = self.format()
        if found not in map(str, READABLE_FORMATS):
            raise BackupError(
                f"{self._file.filename}: has format {found[:20]}, and this version reads up to format {FORMAT}"
            )
        return self._read("manifest", Manifest)

    def profiles(self, manifest: Manifest) -> Iterator[tuple[ShardCopy, Profiles]]:
        for index, shard in enumerate(manifest.shards):
            for part in range(shard.profile_parts):
                keys, stored = self._read(f"profiles/{index}/{part}", tuple[list[str], list[bytes]])
                packed = decode_profiles(stored)
                profiles = unpack_profiles(keys, packed)
                if profiles.items.max(initial=-1) >= len(shard.items):
                    raise ValueError("a profile names an unknown item")
                yield shard, replace(profiles, ledger=unpack_ledger(packed, profiles.facts, shard.items))

    def catalogue(self, manifest: Manifest) -> Iterator[list[Entry]]:
        for part in range(manifest.catalogue_parts):
            yield msgspec.json.decode(self._file.read(f"catalogue/{part}"), type=list[Entry])

    def check(self, manifest: Manifest) -> None:
        """Reads every part, which raises if one is damaged."""
        for _ in self.profiles(manifest):
            pass
        for _ in self.catalogue(manifest):
            pass

    def _write(self, name: str, value: Any) -> None:
        self._file.writestr(name, msgpack.encode(value))

    def _read(self, name: str, kind: type[T]) -> T:
        return msgpack.decode(self._file.read(name), type=kind)


@contextmanager
def checked_archive(path: Path) -> Iterator[tuple[BackupFile, Manifest]]:
    """Opens a backup and reads it through, so that a damaged one is refused before anything is changed."""
    with ExitStack() as stack:
        try:
            archive = BackupFile(stack.enter_context(zipfile.ZipFile(path)))
            manifest = archive.manifest()
            archive.check(manifest)
        except (OSError, *_DAMAGE) as error:
            cause = getattr(error, "strerror", None) or f"is damaged, or is not a backup ({error})"
            raise BackupError(f"{path}: {cause}. Nothing was changed") from None
        yield archive, manifest
